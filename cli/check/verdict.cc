#include "check/verdict.h"

#include <algorithm>

#include "json.h"

namespace normfuse::cli {
namespace {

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
  if (is_integer(output.data.view.desc.dtype)) return static_cast<std::int64_t>(value);
  return json_of(static_cast<double>(value));
}

// `unit` is the key of its error, if that is to be shown.
Json json_of_element(const Output& output, const std::optional<Judgement::Element>& element,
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

}  // namespace

void print_as_json(const Verdict& verdict) {
  const auto& [op, outputs, rounding_asked, matches, unchecked, findings, passes] = verdict;
  Json json{{"op", op}, {"passed", passes}};
  for (const Output& output : outputs) {
    const Judgement& found = output.judgement;
    json["outputs"].push_back(
        {{"name", output.name},
         {"passed", found.passes()},
         {"tolerance", output.tolerance.text()},
         {"absolute", output.tolerance.absolute},
         {"elements", found.elements},
         {"unequal", found.unequal},
         {"unexplained", found.astray},
         {"too_many_unequal", found.has_too_many_astray},
         {"beyond_tolerance", found.beyond_tolerance},
         {"worst_ulp", json_of_element(output, found.worst_ulps, "ulps")},
         {"worst_relative", json_of_element(output, found.worst_relative, "relative")},
         {"first_beyond", json_of_element(output, found.first_beyond)}});
  }
  json["findings"] = Json::array();
  for (const auto& [kind, text, evidence] : findings)
    json["findings"].push_back({{"kind", kind}, {"text", text}, {"evidence", evidence}});
  json["unchecked"] = unchecked;
  json["rounding"] = matches.empty() ? Json() : Json(rounding_asked);
  json["best_roundings"] = best_of(matches);
  json["roundings"] = Json::array();
  for (const auto& [beyond_tolerance, unequal, rounding, fits] : matches)
    json["roundings"].push_back(
        {{"name", rounding}, {"beyond_tolerance", beyond_tolerance}, {"unequal", unequal}});
  print_json(json);
}

void print_as_text(const Verdict& verdict) {
  const auto& [op, outputs, rounding_asked, matches, unchecked, findings, passes] = verdict;
  Table table{{"output", "elements", "unequal", "beyond tolerance", "worst ulp", "worst relative",
               "tolerance"}};
  Names notes;
  for (const Output& output : outputs) {
    const Judgement& found = output.judgement;
    const auto cell = [&](const std::optional<Judgement::Element>& worst) {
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
    if (found.has_too_many_astray && !found.first_beyond) {
      notes.push_back(concat(output.name,
                             " is within its bounds, but no order of summation explains ",
                             found.astray, " of its unequal elements."));
    }
  }
  if (!unchecked.empty())
    notes.push_back(concat("Not given, so not checked: ", join(unchecked, ", "), "."));
  if (!matches.empty() && matches.front().passes) {
    Names counts;
    for (const RoundingMatch& match : matches)
      counts.push_back(concat(match.rounding, " ", match.unequal));
    notes.push_back(concat("It matches rounding=", join(best_of(matches)),
                           " best. Unequal elements: ", join(counts, ", "), "."));
  }
  for (const Finding& finding : findings) {
    notes.push_back(concat(&finding == findings.data() ? "Likeliest cause (" : "Also (",
                           finding.kind, "): ", finding.text));
  }
  print_table(table);
  print_line();
  std::ranges::for_each(notes, print_line);
  print_line(passes ? "PASS" : "MISMATCH");
}

}  // namespace normfuse::cli
