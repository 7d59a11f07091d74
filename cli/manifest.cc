#include "manifest.h"

#include <algorithm>

#include "json.h"
#include "normfuse/registry.h"

namespace normfuse::cli {
namespace {

// As it would be typed.
std::string text_of_json(const Json& value) {
  if (!value.is_array()) return value.is_string() ? value.get<std::string>() : value.dump();
  std::string text;
  for (const Json& item : value) text += (text.empty() ? "" : ",") + text_of_json(item);
  return text;
}

std::vector<Manifest::Port> ports_of(const Json& manifest, const char* side) {
  std::vector<Manifest::Port> ports;
  for (const Json& port : manifest.at(side)) {
    ports.push_back({port.at("name"), port.at("description"), port.at("optional"), port.at("dtype"),
                     port.at("format"), port.at("shape"), port.at("shape_rule")});
  }
  for (const Json& entries : manifest.at("products")) {
    for (const Json& entry : entries) {
      for (std::size_t i = 0; i < ports.size(); ++i) {
        for (const Json& dtype : entry.at(side).at(i).at("dtypes"))
          ports[i].dtypes.push_back(read_dtype(text_of_json(dtype)));
      }
    }
  }
  return ports;
}

Manifest::Attribute attribute_of(const Json& json) {
  Manifest::Attribute attribute{json.at("name"), json.at("description"), json.at("kind"),
                                json.at("required")};
  if (json.contains("default")) attribute.default_text = text_of_json(json.at("default"));
  for (const Json& choice : json.value("choices", Json::array()))
    attribute.choices.push_back(text_of_json(choice));
  for (std::string bound : {"at_least", "above", "at_most", "below"}) {
    if (!json.contains(bound)) continue;
    const std::string value = text_of_json(json.at(bound));
    std::ranges::replace(bound, '_', ' ');
    attribute.bounds.push_back(concat(bound, " ", value));
  }
  return attribute;
}

template <class Number>
std::vector<Number> read_list(std::string_view typed, Number (*read_item)(std::string_view)) {
  const std::vector<std::string_view> items = split(typed, ",");
  std::vector<Number> list(items.size());
  std::ranges::transform(items, list.begin(), read_item);
  return list;
}

}  // namespace

AttributeValue Manifest::Attribute::read(std::string_view typed) const {
  if (kind == "int") return read_integer(typed);
  if (kind == "float") return read_number(typed);
  if (kind == "bool") return read_choice(typed, {"false", "true", "0", "1"}) % 2 == 1;
  if (kind == "list of int") return read_list(typed, read_integer);
  if (kind == "list of float") return read_list(typed, read_number);
  if (kind != "string") refuse("a ", kind, " cannot be given on the command line");
  if (choices.empty()) return typed;
  const std::optional<DType> dtype = name == "dtype" ? find_dtype(typed) : std::nullopt;
  return choices[read_choice(dtype ? name_of(*dtype) : typed, choices)];
}

Manifest::Manifest(const std::string& op) : name(op) {
  const std::vector<std::string_view> all = operators();
  if (std::ranges::count(all, op) == 0)
    refuse("there is no operator ", excerpt(op), suggest(op, Names(all.begin(), all.end())));
  const Json json = Json::parse(manifest(op));
  description = json.at("description");
  has_rows = !json.at("rows_input").is_null();
  inputs = ports_of(json, "inputs");
  outputs = ports_of(json, "outputs");
  for (const Json& attribute : json.at("attributes")) attributes.push_back(attribute_of(attribute));
}

const Manifest::Attribute* Manifest::find_attribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

}  // namespace normfuse::cli
