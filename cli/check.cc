// normfuse check.
#include <algorithm>
#include <filesystem>
#include <utility>

#include "call.h"
#include "files/mapped_file.h"
#include "files/safetensors.h"
#include "json.h"
#include "judge.h"
#include "reference/operators.h"

namespace normfuse::cli {
namespace {

struct Output {
  std::size_t port;
  std::string name;
  Operand data;
  Tolerance tolerance;
  Finding finding{};
};

/// Sums over all outputs, under the promise. The least is the best. Tolerances differ among the
/// roundings, so they only break ties.
struct RoundingMatch {
  std::int64_t beyond_tolerance = 0;
  std::int64_t unequal = 0;
  std::string rounding;

  auto score() const { return std::pair(unequal, beyond_tolerance); }
};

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

Operand read_output(const Call& call, const std::string& name, const std::string& source,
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

std::vector<Output> read_outputs(const Request& request, const Call& call) {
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
    if (attribute.default_text && call.find(attribute.name) == nullptr)
      all.emplace_back(attribute.name, attribute.read(*attribute.default_text));
  }
  return all;
}

// Empty for an operator that has none.
std::string rounding_asked(const Call& call) {
  const Attributes attributes = with_defaults(call);
  const auto rounding = std::ranges::find(attributes, "rounding", &Attribute::name);
  return rounding != attributes.end() ? std::get<std::string>(rounding->value) : "";
}

// Fills in the findings. Returns how each rounding matches, best first, if the operator has any.
std::vector<RoundingMatch> compare(const Call& call, std::vector<Output>& outputs) {
  Attributes attributes = with_defaults(call);
  const auto rounding = std::ranges::find(attributes, "rounding", &Attribute::name);
  const bool has_rounding = rounding != attributes.end();
  const std::string asked = rounding_asked(call);
  const std::int64_t rows = call.plan().tiling().rows;
  std::vector<RoundingMatch> matches;
  for (const std::string& choice :
       has_rounding ? call.op.find_attribute("rounding")->choices : Names{asked}) {
    if (has_rounding) rounding->value = choice;
    const std::vector<reference::Expected> expected = reference::evaluate_call(
        call.op.name, call.input_views(), call.plan().outputs(), attributes);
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

Names best_of(const std::vector<RoundingMatch>& matches) {
  Names best;
  for (const RoundingMatch& match : matches) {
    if (match.score() == matches.front().score()) best.push_back(match.rounding);
  }
  return best;
}

Dims position_of(const Output& output, std::int64_t index) {
  Dims position = output.data.view.desc.shape;
  for (std::size_t axis = position.size(); axis-- > 0;)
    index /= std::exchange(position[axis], index % position[axis]);
  return position;
}

Json json_of_value(const Output& output, long double value) {
  if (output.data.view.desc.dtype >= DType::int64) return static_cast<std::int64_t>(value);
  return json_of(static_cast<double>(value));
}

// `unit` is the key of its error, if that is to be shown.
Json json_of_element(const Output& output, const std::optional<Finding::Element>& element,
                     const char* unit = nullptr) {
  if (!element) return nullptr;
  Json json{{"at", json_of(position_of(output, element->index))},
            {"got", json_of_value(output, element->got)},
            {"wanted", json_of_value(output, element->wanted)}};
  if (unit != nullptr) json[unit] = json_of(element->error);
  return json;
}

std::string text_of_value(const Output& output, long double value) {
  const Json json = json_of_value(output, value);
  return json.is_string() ? json.get<std::string>() : json.dump();
}

void print_as_json(const Call& call, const std::vector<Output>& outputs,
                   const std::vector<RoundingMatch>& matches, const Names& unchecked, bool passes) {
  Json json{{"op", call.op.name}, {"passed", passes}};
  for (const Output& output : outputs) {
    const Finding& found = output.finding;
    json["outputs"].push_back(
        {{"name", output.name},
         {"passed", found.passes()},
         {"tolerance", output.tolerance.text()},
         {"absolute", output.tolerance.absolute},
         {"elements", found.elements},
         {"unequal", found.unequal},
         {"too_many_unequal", found.has_too_many_unequal},
         {"beyond_tolerance", found.beyond_tolerance},
         {"worst_ulp", json_of_element(output, found.worst_ulps, "ulps")},
         {"worst_relative", json_of_element(output, found.worst_relative, "relative")},
         {"first_beyond", json_of_element(output, found.first_beyond)}});
  }
  json["unchecked"] = unchecked;
  json["rounding"] = matches.empty() ? Json() : Json(rounding_asked(call));
  json["best_roundings"] = best_of(matches);
  json["roundings"] = Json::array();
  for (const auto& [beyond_tolerance, unequal, rounding] : matches)
    json["roundings"].push_back(
        {{"name", rounding}, {"beyond_tolerance", beyond_tolerance}, {"unequal", unequal}});
  print_json(json);
}

void print_as_text(const std::vector<Output>& outputs, const std::vector<RoundingMatch>& matches,
                   const Names& unchecked, bool passes) {
  Table table{{"output", "elements", "unequal", "beyond tolerance", "worst ulp", "worst relative",
               "tolerance"}};
  Names notes;
  for (const Output& output : outputs) {
    const Finding& found = output.finding;
    const auto cell = [&](const std::optional<Finding::Element>& worst) {
      return worst ? concat(rounded(worst->error), " at ", position_of(output, worst->index)) : "0";
    };
    table.push_back(
        {output.name, text_of(found.elements), text_of(found.unequal),
         text_of(found.beyond_tolerance), cell(found.worst_ulps), cell(found.worst_relative),
         output.tolerance.text() + (output.tolerance.absolute > 0
                                        ? concat(" or ", output.tolerance.absolute, " absolute")
                                        : "")});
    if (const auto& first = found.first_beyond) {
      notes.push_back(concat(output.name, position_of(output, first->index), " is ",
                             text_of_value(output, first->got), ", but should be ",
                             text_of_value(output, first->wanted), "."));
    }
    if (found.is_often_unequal) {
      notes.push_back(concat(
          output.name, " is unequal in more than the 0.1% that the promise allows",
          found.has_too_many_unequal ? "."
                                     : ", but that counts only from 256 rows and 10^6 elements."));
    }
  }
  if (!unchecked.empty())
    notes.push_back(concat("Not given, so not checked: ", join(unchecked, ", "), "."));
  if (!matches.empty()) {
    Names counts;
    for (const RoundingMatch& match : matches)
      counts.push_back(concat(match.rounding, " ", match.unequal));
    notes.push_back(concat("It matches rounding=", join(best_of(matches)),
                           " best. Unequal elements: ", join(counts, ", "), "."));
  }
  print_table(table);
  print_line();
  std::ranges::for_each(notes, print_line);
  print_line(passes ? "PASS" : "MISMATCH");
}

}  // namespace

ExitStatus check(const Request& request) {
  const Call call(request, only_case(request), Call::Purpose::checking);
  std::vector<Output> outputs = read_outputs(request, call);
  // The reference trusts its arguments, and some are judged only by a run.
  {
    std::vector<Tensor> own = call.make_outputs();
    call.runner(own)();
  }
  const std::vector<RoundingMatch> matches = compare(call, outputs);
  Names unchecked;
  for (const Manifest::Port& port : call.op.outputs) {
    if (std::ranges::count(outputs, port.name, &Output::name) == 0) unchecked.push_back(port.name);
  }
  const bool passes = std::ranges::all_of(outputs, &Finding::passes, &Output::finding);
  request.json ? print_as_json(call, outputs, matches, unchecked, passes)
               : print_as_text(outputs, matches, unchecked, passes);
  return passes ? kSuccess : kMismatch;
}

}  // namespace normfuse::cli
