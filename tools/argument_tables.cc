// Writes or checks the "Arguments" section of each operator's page, from its manifest.
#include <cctype>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "normfuse/registry.h"
#include "support/fail.h"

namespace normfuse {
namespace {

using Json = nlohmann::json;
using Row = std::vector<std::string>;

constexpr std::string_view kHeading = "## Arguments\n";

// Leaves out a column in which no row says anything.
std::string table(const Row& header, const std::vector<Row>& rows) {
  if (rows.empty()) return "";
  std::vector<std::string> lines(rows.size() + 2, "|");
  for (std::size_t column = 0; column < header.size(); ++column) {
    const auto is_blank = [&](const Row& row) {
      return row[column].empty() || row[column] == "ND";
    };
    if (std::ranges::all_of(rows, is_blank)) continue;
    lines[0] += concat(" ", header[column], " |");
    lines[1] += "---|";
    for (std::size_t i = 0; i < rows.size(); ++i) {
      lines[i + 2] += rows[i][column].empty() ? " |" : concat(" ", rows[i][column], " |");
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text + "\n";
}

Row tensor_row(const Json& port, bool is_output) {
  return {concat(port.at("name").get<std::string>(), port.at("optional") ? "?" : "",
                 is_output ? " (out)" : ""),
          port.at("dtype"),
          port.at("format"),
          concat(port.at("shape").get<std::string>(),
                 port.value("contiguous", false) ? "; contiguous" : ""),
          join(port.value("may_overwrite", Row())),
          port.at("description")};
}

std::string show(const Json& value) {
  if (value.is_string()) return concat("`", value.get<std::string>(), "`");
  return value.is_number_float() ? text_of(value.get<double>()) : value.dump();
}

Row attribute_row(const Json& attribute) {
  Row values;
  for (const Json& choice : attribute.value("choices", Json::array()))
    values.push_back(show(choice));
  if (values.empty()) values.push_back(attribute.at("kind"));
  for (std::string bound : {"at_least", "above", "at_most", "below"}) {
    if (!attribute.contains(bound)) continue;
    const std::string number = show(attribute.at(bound));
    std::ranges::replace(bound, '_', ' ');
    values.push_back(concat(bound, " ", number));
  }
  return {show(attribute.at("name")),
          attribute.contains("default") ? show(attribute.at("default"))
          : attribute.at("required")    ? "required"
                                        : "optional",
          join(values, ", "), attribute.at("description")};
}

std::string section_of(std::string_view op) {
  const Json json = Json::parse(manifest(op));
  std::vector<Row> tensors;
  std::vector<Row> attributes;
  for (const Json& port : json.at("inputs")) tensors.push_back(tensor_row(port, false));
  for (const Json& port : json.at("outputs")) tensors.push_back(tensor_row(port, true));
  for (const Json& attribute : json.at("attributes"))
    attributes.push_back(attribute_row(attribute));
  return concat(kHeading, "\n<!-- Written by scripts/docs. -->\n\n",
                table({"Tensor", "dtype", "Format", "Shape", "May be exactly", "Meaning"}, tensors),
                table({"Attribute", "Default", "Values", "Meaning"}, attributes));
}

std::string page_name(std::string_view op) {
  std::string name;
  for (const char letter : op) {
    if (std::isupper(letter) != 0 && !name.empty()) name += '_';
    name += static_cast<char>(std::tolower(letter));
  }
  return name + ".md";
}

// Returns whether the page is now current.
bool update(const std::filesystem::path& path, std::string_view op, bool writes) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  const std::string page = content.str();
  const std::size_t first = page.find(kHeading);
  const std::size_t last = page.find("\n## ", first);
  if (last == std::string::npos) {
    std::fprintf(stderr, "%s needs an Arguments section, and one after it\n", path.c_str());
    return false;
  }
  const std::string current = concat(page.substr(0, first), section_of(op), page.substr(last + 1));
  if (current == page) return true;
  if (writes) return static_cast<bool>(std::ofstream(path) << current << std::flush);
  std::fprintf(stderr, "%s is stale; run scripts/docs\n", path.c_str());
  return false;
}

}  // namespace
}  // namespace normfuse

int main(int argc, char** argv) {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  if (mode != "--write" && mode != "--check") {
    std::fputs("usage: normfuse_argument_tables --write|--check FOLDER\n", stderr);
    return 2;
  }
  try {
    bool are_current = true;
    for (const std::string_view op : normfuse::operators()) {
      are_current &= normfuse::update(std::filesystem::path(argv[2]) / normfuse::page_name(op), op,
                                      mode == "--write");
    }
    return are_current ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
