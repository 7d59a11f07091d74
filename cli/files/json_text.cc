#include "files/json_text.h"

namespace normfuse::cli {
namespace {

constexpr int kMostDepth = 8;

// The parser has no such limit, and spends some hundred bytes on each bracket.
void check_depth(std::string_view what, std::string_view text) {
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') is_in_string = !is_in_string;
    if (is_in_string && text[i] == '\\') ++i;
    if (is_in_string) continue;
    depth += text[i] == '[' || text[i] == '{' ? 1 : text[i] == ']' || text[i] == '}' ? -1 : 0;
    if (depth > kMostDepth) refuse(what, " is nested more than ", kMostDepth, " deep");
  }
}

}  // namespace

nlohmann::json parse_object(std::string_view what, std::string_view text) {
  check_depth(what, text);
  nlohmann::json object = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) refuse(what, " is damaged: it is not a JSON object");
  return object;
}

}  // namespace normfuse::cli
