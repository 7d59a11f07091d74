#include "graph/inference.h"

#include <algorithm>

#include "core/layout.h"
#include "graph/number_ranges.h"
#include "prototype/shape_rules.h"

namespace normfuse::graph {
namespace {

void check_rank_of_format(const TensorDesc& desc, const Argument& argument) {
  const std::optional<std::size_t> rank = rank_of(desc.format);
  if (rank && !has_unknown_rank(desc.shape) && desc.shape.size() != *rank) {
    fail(ErrorCode::invalid_shape, argument.op, ": ", argument.name, " has shape ", desc.shape,
         ", but must have rank ", *rank, " for format ", desc.format);
  }
}

void check_feed(const Node& input, const TensorDesc& declared, const TensorDesc& feed) {
  const std::string title = input.title();
  const auto refuse = [&](ErrorCode code, const char* what, const auto& came, const auto& needed) {
    fail(code, title, ": the feed has ", what, " ", came, ", but must have ", needed);
  };
  if (feed.dtype != declared.dtype)
    refuse(ErrorCode::invalid_dtype, "dtype", feed.dtype, declared.dtype);
  if (feed.format != declared.format)
    refuse(ErrorCode::invalid_format, "format", feed.format, declared.format);
  const Argument argument{title, "the feed"};
  check_on_cpu(feed.device, argument);
  check_shape(feed, argument, /*allow_unknown=*/false);
  check_rank_of_format(feed, argument);
  checked_span(feed, argument);
  const auto fits = [](std::int64_t length, std::int64_t wanted) {
    return wanted == kUnknownLength || length == wanted;
  };
  if (!has_unknown_rank(declared.shape) && !std::ranges::equal(feed.shape, declared.shape, fits))
    refuse(ErrorCode::invalid_shape, "shape", feed.shape, declared.shape);
}

}  // namespace

void check_declaration(const Node& input, const TensorDesc& desc) {
  const std::string title = input.title();
  if (size_of(desc.dtype) == 0)
    fail(ErrorCode::invalid_dtype, title, ": the dtype is ", desc.dtype,
         ", but must have elements");
  if (desc.format > Format::nc1hwc0)
    fail(ErrorCode::invalid_format, title, ": there is no format ", static_cast<int>(desc.format));
  if (!desc.strides.empty())
    fail(ErrorCode::invalid_layout, title, ": it has strides, but each feed brings its own");
  const Argument argument{title, "it"};
  check_on_cpu(desc.device, argument);
  check_shape(desc, argument, /*allow_unknown=*/true);
  check_rank_of_format(desc, argument);
  if (!input.range) return;
  if (!is_integer(desc.dtype) || desc.dtype == DType::boolean) {
    fail(ErrorCode::invalid_dtype, title, ": it has a range and dtype ", desc.dtype,
         ", but a range needs an integer dtype");
  }
  if (input.range->least > input.range->most) {
    fail(ErrorCode::invalid_argument, title, ": its range is ", text_of_range(*input.range),
         ", but must not be empty");
  }
}

void infer_nodes(Program& program, Unknowns unknowns) {
  program.sweep([&](const Node& node) {
    if (!node.computes()) return;
    at_node(node, [&] {
      const CheckedCall call(*node.rules, program.descs(node.inputs), {}, node.attributes,
                             unknowns);
      for (std::size_t port = 0; port < node.outputs.size(); ++port) {
        Value& output = program.values[node.outputs[port]];
        output.desc = call.output_descs[port];
        if (!is_absent(output.desc) || output.readers == 0) continue;
        call.refuse(ErrorCode::invalid_graph,
                    concat(node.output_name(port), " is read, but there is none with ",
                           node.rules->outputs[port].displaced_by->name));
      }
    });
  });
}

Program specialise(Program declared, ListView<TensorDesc> feeds) {
  if (feeds.size() != declared.inputs.size()) {
    const bool are_too_few = feeds.size() < declared.inputs.size();
    fail(are_too_few ? ErrorCode::missing_argument : ErrorCode::invalid_argument, "Graph: got ",
         feeds.size(), " feeds, but must get ", declared.inputs.size(),
         are_too_few
             ? concat(": ", declared.producer(declared.inputs[feeds.size()]).title(), " has none")
             : "");
  }
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const ValueId input = declared.inputs[i];
    check_feed(declared.producer(input), declared.desc(input), feeds[i]);
    declared.values[input].desc = feeds[i];
  }
  infer_nodes(declared, Unknowns::refused);
  return declared;
}

}  // namespace normfuse::graph
