#include "graph/run_checks.h"

#include "core/layout.h"
#include "graph/number_ranges.h"

namespace normfuse::graph {
namespace {

std::string output_title(const Program& program, std::size_t index) {
  return concat("output ", index, ", from ", program.producer(program.outputs[index]).title());
}

template <class Title>
void check_address(const void* data, const TensorDesc& desc, const Title& title) {
  if (count_elements(desc.shape) == 0) return;
  if (data == nullptr) fail(ErrorCode::missing_argument, title(), ": its data is null");
  if ((reinterpret_cast<std::uintptr_t>(data) & (size_of(desc.dtype) - 1)) != 0)
    fail(ErrorCode::invalid_layout, title(), ": its address must be aligned to its elements");
}

struct Bytes {
  Bytes(const void* data, ByteSpan span)
      : first(reinterpret_cast<std::uintptr_t>(data) + span.first),
        last(reinterpret_cast<std::uintptr_t>(data) + span.last) {}
  Bytes(const void* data, const TensorDesc& desc) : Bytes(data, checked_span(desc, {})) {}

  bool overlap(const Bytes& other) const {
    return std::max(first, other.first) < std::min(last, other.last);
  }

  std::uintptr_t first;
  std::uintptr_t last;
};

}  // namespace

void check_feeds(const Program& program, std::span<const ConstTensorView> feeds) {
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const Node& input = program.producer(program.inputs[i]);
    check_address(feeds[i].data, feeds[i].desc, [&] { return input.title(); });
    if (!input.range) continue;
    if (const std::optional<std::int64_t> outlier = find_outlier(feeds[i], *input.range)) {
      fail(ErrorCode::invalid_argument, input.title(), ": the feed holds ", *outlier,
           ", but its declared range is ", text_of_range(*input.range));
    }
  }
}

void check_outputs(const Program& program, std::span<const TensorView> outputs) {
  if (outputs.size() != program.outputs.size()) {
    fail(outputs.size() < program.outputs.size() ? ErrorCode::missing_argument
                                                 : ErrorCode::invalid_argument,
         "Graph: got ", outputs.size(), " outputs, but must get ", program.outputs.size());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto title = [&] { return output_title(program, i); };
    const auto expect = [&](ErrorCode code, const char* what, const auto& came,
                            const auto& needed) {
      if (came != needed)
        fail(code, title(), ": it has ", what, " ", came, ", but must have ", needed);
    };
    const TensorDesc& given = outputs[i].desc;
    const TensorDesc& needed = program.desc(program.outputs[i]);
    expect(ErrorCode::invalid_dtype, "dtype", given.dtype, needed.dtype);
    expect(ErrorCode::invalid_format, "format", given.format, needed.format);
    expect(ErrorCode::invalid_shape, "shape", given.shape, needed.shape);
    if (given.device != needed.device) check_device(given.device, {title(), "it"});
    if (!given.strides.empty() &&
        (given.strides.size() != given.shape.size() ||
         (!is_dense(given, given.shape.size()) && count_elements(given.shape) > 0))) {
      fail(ErrorCode::invalid_layout, title(), ": it has strides ", given.strides,
           ", but must be contiguous");
    }
    check_address(outputs[i].data, given, title);
  }
}

void check_overlaps(const Program& program, const Memory& memory) {
  const auto keep_apart = [&](const Bytes& written, std::size_t earlier_outputs,
                              const auto& title) {
    const auto refuse = [&](const std::string& other) {
      fail(ErrorCode::overlap, title(), ": it overlaps ", other, ", but must lie apart from it");
    };
    for (std::size_t i = 0; i < memory.feeds.size(); ++i) {
      if (written.overlap({memory.feeds[i].data, memory.feeds[i].desc}))
        refuse(program.producer(program.inputs[i]).title());
    }
    for (std::size_t i = 0; i < earlier_outputs; ++i) {
      if (written.overlap({memory.given[i].data, memory.given[i].desc}))
        refuse(concat("output ", i));
    }
  };
  for (std::size_t i = 0; i < memory.given.size(); ++i) {
    keep_apart({memory.given[i].data, memory.given[i].desc}, i,
               [&] { return output_title(program, i); });
  }
  if (memory.workspace.empty()) return;
  keep_apart({memory.workspace.data(), ByteSpan{0, std::ssize(memory.workspace)}},
             memory.given.size(), [] { return "the workspace"; });
}

}  // namespace normfuse::graph
