// normfuse check.
#include <algorithm>
#include <cmath>

#include "call.h"
#include "check/diagnosis.h"
#include "check/plot.h"
#include "check/verdict.h"
#include "files/whole_files.h"
#include "normfuse/elementwise.h"

namespace normfuse::cli {
namespace {

Dims without_ones(const Dims& shape) {
  Dims kept;
  for (const std::int64_t length : shape) {
    if (length != 1) kept.push_back(length);
  }
  return kept;
}

std::string_view layout_hint(const Dims& given, const Dims& needed) {
  const Dims has = without_ones(given);
  const Dims wants = without_ones(needed);
  if (has == wants || has.size() != wants.size()) return "";
  if (std::ranges::is_permutation(has, wants)) return "; it may be transposed";
  return std::equal(has.begin(), has.end() - 1, wants.begin()) &&
                 has[has.size() - 1] > wants[wants.size() - 1]
             ? "; its rows may be padded"
             : "";
}

Operand read_output(Call& call, const std::string& name, const std::string& source,
                    const TensorDesc& needed) {
  Operand output =
      call.convert(call.load(source, {.name = name, .raw_desc = needed}), needed.dtype);
  const TensorDesc& desc = output.view.desc;
  if (desc.dtype != needed.dtype || without_ones(desc.shape) != without_ones(needed.shape)) {
    refuse(source, " is ", text_of_desc(desc), ", but must be ", text_of_desc(needed),
           desc.dtype == DType::float64 && needed.dtype != DType::float64
               ? kFloat64Hint
               : layout_hint(desc.shape, needed.shape));
  }
  return output;
}

Tolerance tolerance_of(const Request& request, const Call& call, const std::string& name) {
  const std::string* own = call.find(name + ".tolerance");
  Tolerance tolerance = concerning(
      "--tolerance", [&] { return Tolerance::read(request.tolerance.value_or("promise")); });
  if (own != nullptr)
    tolerance = concerning(name + ".tolerance", [&] { return Tolerance::read(*own); });
  tolerance.absolute =
      concerning("--absolute", [&] { return read_number(request.absolute.value_or("0")); });
  if (!std::isfinite(tolerance.absolute) || tolerance.absolute < 0)
    refuse("--absolute is ", tolerance.absolute, ", but must be finite and at least 0");
  return tolerance;
}

std::vector<Output> read_outputs(const Request& request, Call& call) {
  std::vector<Output> outputs;
  bool has_found_any = false;
  for (std::size_t port = 0; port < call.op.outputs.size(); ++port) {
    const std::string& name = call.op.outputs[port].name;
    std::optional<std::string> source;
    if (const std::string* typed = call.find(name)) {
      source = *typed;
    } else if (request.outputs) {
      source = find_in(*request.outputs, name);
      has_found_any = has_found_any || source;
    }
    if (source) {
      if (call.plan().outputs()[port].dtype == DType::none)
        refuse(name, " is given, as ", *source, ", but this call has none");
      const auto read = [&] {
        return read_output(call, name, *source, call.plan().outputs()[port]);
      };
      outputs.push_back({port, name, concerning(name, read), tolerance_of(request, call, name)});
    }
    for (const char* property : {".tolerance", ".pitch", ".offset"}) {
      if (!source && call.find(name + property) != nullptr)
        refuse(name, property, " is given, but ", name, " is not");
    }
  }
  const std::string& first = call.op.outputs[0].name;
  if (request.outputs && !has_found_any)
    refuse(*request.outputs, ": it has no output of ", call.op.name,
           " to add; they go by names such as ", first);
  if (outputs.empty()) refuse("there is nothing to check; give ", first, "=FILE or --outputs");
  return outputs;
}

// The reference knows no defaults.
Attributes with_defaults(const Call& call) {
  Attributes all = call.attributes;
  for (const Manifest::Attribute& attribute : call.op.attributes) {
    // Giving `axes` changes what weights mean, so its default is left to the reference.
    if (attribute.default_text && call.find(attribute.name) == nullptr && attribute.name != "axes")
      all.emplace_back(attribute.name, attribute.read(*attribute.default_text));
  }
  return all;
}

Trial trial_of(const Call& call, const std::vector<Output>& outputs) {
  const auto descs = call.plan().outputs();
  Trial trial{&call.op,
              call.inputs,
              with_defaults(call),
              {descs.begin(), descs.end()},
              std::vector<Operand>(descs.size()),
              call.op.has_rows ? call.plan().tiling().cols : 0};
  for (const Output& output : outputs) {
    Operand& placed = trial.outputs[output.port];
    placed = output.data.view.desc.strides.empty() ? output.data : Operand(output.data.copy());
    placed.view.desc = descs[output.port];
  }
  return trial;
}

// Best first. Empty for an operator that has no roundings.
std::vector<RoundingMatch> match_roundings(Trial trial, const Outcome& as_asked) {
  const Manifest::Attribute* attribute = trial.op->find_attribute("rounding");
  if (attribute == nullptr) return {};
  const AttributeValue asked = *trial.attribute("rounding");
  std::vector<RoundingMatch> matches;
  for (const std::string& choice : attribute->choices) {
    trial.set_attribute("rounding", choice);
    const Outcome outcome = asked == AttributeValue(choice) ? as_asked : trial.outcome();
    RoundingMatch& match = matches.emplace_back(RoundingMatch{0, 0, choice, outcome.passes});
    for (const Judgement& output : outcome.outputs) {
      match.beyond_tolerance += output.beyond_tolerance;
      match.unequal += output.unequal;
    }
  }
  std::ranges::stable_sort(matches, {}, &RoundingMatch::score);
  return matches;
}

}  // namespace

ExitStatus check(const Request& request) {
  if (request.plot && !lower(*request.plot).ends_with(".svg"))
    refuse("--plot is ", excerpt(*request.plot), ", but must name an .svg file");
  Call call(request, only_case(request), Call::Purpose::checking);
  Verdict verdict{.op = call.op.name, .outputs = read_outputs(request, call)};
  call.check_conversion_was_used();
  // The reference trusts its arguments, and some are judged only by a run.
  {
    std::vector<Tensor> own = call.make_outputs();
    call.runner(own)();
  }
  const Trial trial = trial_of(call, verdict.outputs);
  Outcome outcome;
  {
    const std::vector<reference::Expected> expected = trial.evaluate();
    outcome = trial.judge_all(expected);
    for (Output& output : verdict.outputs) {
      const bool is_strict =
          output.tolerance.kind == Tolerance::Kind::promise && output.tolerance.absolute == 0;
      output.judgement = is_strict ? outcome.outputs[output.port]
                                   : judge(output.data.view, expected[output.port],
                                           output.tolerance, trial.cols_of(output.port));
      verdict.passes &= output.judgement.passes();
    }
    verdict.findings = diagnose(trial, expected, outcome);
  }
  verdict.matches = match_roundings(trial, outcome);
  if (!verdict.matches.empty())
    verdict.rounding_asked = *trial.attribute("rounding")->get_if<std::string>();
  for (std::size_t port = 0; port < trial.outputs.size(); ++port) {
    if (trial.output_descs[port].dtype != DType::none && !trial.outputs[port].is_given())
      verdict.unchecked.push_back(call.op.outputs[port].name);
  }
  if (request.plot) write_whole_files({{*request.plot, plot_errors(trial, outcome), {}}});
  request.json ? print_as_json(verdict) : print_as_text(verdict);
  return verdict.passes ? kSuccess : kMismatch;
}

}  // namespace normfuse::cli
