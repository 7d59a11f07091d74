// normfuse check.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "call.h"
#include "files/mapped_file.h"
#include "files/safetensors.h"
#include "reference/operators.h"
#include "verdict.h"

namespace normfuse::cli {
namespace {

// Where --outputs has that output, if anywhere.
std::optional<std::string> find_in(const std::string& place, const std::string& name) {
  namespace fs = std::filesystem;
  if (!fs::is_directory(place)) {
    const Names names =
        concerning(place, [&] { return Safetensors(MappedFile(place).bytes()).names(); });
    return std::ranges::count(names, name) == 1 ? std::optional(concat(place, ":", name))
                                                : std::nullopt;
  }
  const fs::path npy = fs::path(place) / (name + ".npy");
  const fs::path raw = fs::path(place) / (name + ".bin");
  if (fs::exists(npy) && fs::exists(raw))
    refuse(place, " has both ", name, ".npy and ", name, ".bin; pick one with ", name, "=FILE");
  return fs::exists(npy)   ? npy.string()
         : fs::exists(raw) ? std::optional(raw.string())
                           : std::nullopt;
}

Dims without_ones(const Dims& shape) {
  Dims kept;
  for (const std::int64_t length : shape) {
    if (length != 1) kept.push_back(length);
  }
  return kept;
}

Operand read_output(Call& call, const std::string& name, const std::string& source,
                    const TensorDesc& needed) {
  Operand output = call.convert(load(source, {.name = name, .raw_desc = needed}), needed.dtype);
  const TensorDesc& desc = output.view.desc;
  if (desc.dtype != needed.dtype || without_ones(desc.shape) != without_ones(needed.shape)) {
    refuse(source, " is ", text_of_desc(desc), ", but must be ", text_of_desc(needed),
           desc.dtype == DType::float64 && needed.dtype != DType::float64 ? kFloat64Hint : "");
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
    } else if (call.find(name + ".tolerance") != nullptr) {
      refuse(name, ".tolerance is given, but ", name, " is not");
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

// Empty for an operator that has none.
std::string rounding_asked(const Call& call) {
  const Attributes attributes = with_defaults(call);
  const auto rounding = std::ranges::find(attributes, "rounding", &Attribute::name);
  return rounding != attributes.end() ? *rounding->value.get_if<std::string>() : "";
}

// Fills in the findings. Returns how each rounding matches, best first, if the operator has any.
std::vector<RoundingMatch> compare(const Call& call, std::vector<Output>& outputs) {
  Attributes attributes = with_defaults(call);
  const auto rounding = std::ranges::find(attributes, "rounding", &Attribute::name);
  const bool has_rounding = rounding != attributes.end();
  const std::string asked = rounding_asked(call);
  const std::int64_t rows = call.plan().tiling().rows;
  const auto scales = std::ranges::find(outputs, "scale", &Output::name);
  std::vector<RoundingMatch> matches;
  for (const std::string& choice :
       has_rounding ? call.op.find_attribute("rounding")->choices : Names{asked}) {
    if (has_rounding) rounding->value = choice;
    const std::vector<reference::Expected> expected = reference::evaluate_call(
        call.op.name, call.input_views(), call.plan().outputs(), attributes,
        scales != outputs.end() ? scales->data.view : ConstTensorView());
    RoundingMatch& match = matches.emplace_back(RoundingMatch{.rounding = choice});
    for (Output& output : outputs) {
      const Finding strict = judge(output.data.view, expected[output.port], {}, rows);
      match.beyond_tolerance += strict.beyond_tolerance;
      match.unequal += strict.unequal;
      if (choice != asked) continue;
      const bool is_strict =
          output.tolerance.kind == Tolerance::Kind::promise && output.tolerance.absolute == 0;
      output.finding = is_strict
                           ? strict
                           : judge(output.data.view, expected[output.port], output.tolerance, rows);
    }
  }
  std::ranges::stable_sort(matches, {}, &RoundingMatch::score);
  return has_rounding ? matches : std::vector<RoundingMatch>();
}

}  // namespace

ExitStatus check(const Request& request) {
  Call call(request, only_case(request), Call::Purpose::checking);
  std::vector<Output> outputs = read_outputs(request, call);
  call.check_conversion_was_used();
  // The reference trusts its arguments, and some are judged only by a run.
  {
    std::vector<Tensor> own = call.make_outputs();
    call.runner(own)();
  }
  const std::vector<RoundingMatch> matches = compare(call, outputs);
  Names unchecked;
  for (std::size_t port = 0; port < call.op.outputs.size(); ++port) {
    if (call.plan().outputs()[port].dtype != DType::none &&
        std::ranges::count(outputs, port, &Output::port) == 0)
      unchecked.push_back(call.op.outputs[port].name);
  }
  const bool passes = std::ranges::all_of(outputs, &Finding::passes, &Output::finding);
  const Verdict verdict{call.op.name, outputs, rounding_asked(call), matches, unchecked, passes};
  request.json ? print_as_json(verdict) : print_as_text(verdict);
  return passes ? kSuccess : kMismatch;
}

}  // namespace normfuse::cli
