// Schedules and profiles in Graphviz's language.
#include <algorithm>
#include <unordered_map>

#include "graph/printing.h"
#include "support/allocating.h"

namespace normfuse {
namespace {

using namespace graph;

// A label in which no character has a meaning. Graphviz reads entities even in plain strings.
std::string label(const std::vector<std::string>& lines) {
  // Its reader refuses a string of over 16 KiB but joins several, and its layout a very wide line.
  constexpr std::size_t kLongestPiece = 4096;
  std::string text = "label=\"";
  std::size_t piece_start = 0;
  for (const std::string& line : lines) {
    if (&line != lines.data()) text += "\\n";
    for (const char character : printable(line)) {
      const bool starts_character = (character & 0xC0) != 0x80;
      if (starts_character && text.size() - piece_start > kLongestPiece) {
        text += R"(\n" + ")";
        piece_start = text.size();
      }
      if (character == '"' || character == '\\') text += '\\';
      text += character;
      if (character == '&') text += "amp;";
    }
  }
  return text + "\"";
}

std::string box_of(const ScheduledNode& node) {
  if (node.op == "Input" || node.op == "Constant")
    return concat(label({node.name}),
                  " shape=ellipse fillcolor=", node.op == "Input" ? "white" : "gray90");
  std::vector lines{concat(node.name, ": ", node.op)};
  if (!node.absorbed.empty()) lines.push_back(concat("also ", join(node.absorbed, ", ")));
  if (node.seconds > 0) lines.push_back(text_of_seconds(node.seconds));
  return concat(label(lines), " fillcolor=", node.op == "Cast" ? "moccasin" : "lightblue");
}

// Identifiers are made of `prefix` and numbers, so users' names appear only in labels.
std::string body_of(const Schedule& schedule, std::string_view prefix) {
  std::string text;
  std::unordered_map<std::string_view, std::size_t> indices;
  for (std::size_t i = 0; i < schedule.nodes.size(); ++i) {
    indices.emplace(schedule.nodes[i].name, i);
    text += concat("  ", prefix, i, " [", box_of(schedule.nodes[i]), "];\n");
  }
  const auto add_edge = [&](const Source& source, std::size_t reader) {
    const auto found = indices.find(source.node);
    if (found == indices.end()) return;
    const auto& outputs = schedule.nodes[found->second].outputs;
    const auto output = std::ranges::find(outputs, source.output, &ScheduledNode::Output::name);
    if (output == outputs.end()) return;
    const std::string name = outputs.size() > 1 ? output->name + " " : "";
    text += concat("  ", prefix, found->second, " -> ", prefix, reader, " [",
                   label({concat(" ", name, text_of_desc(output->desc))}), "];\n");
  };
  for (std::size_t i = 0; i < schedule.nodes.size(); ++i) {
    for (const Source& input : schedule.nodes[i].inputs) add_edge(input, i);
  }
  for (std::size_t i = 0; i < schedule.outputs.size(); ++i) {
    const std::size_t id = schedule.nodes.size() + i;
    text += concat("  ", prefix, id, " [", label({concat("output ", i)}),
                   " shape=ellipse fillcolor=white];\n");
    add_edge(schedule.outputs[i], id);
  }
  return text;
}

std::string digraph(const std::string& body) {
  return concat(
      "digraph {\n"
      "  graph [fontname=Helvetica];\n"
      "  node [shape=box style=filled fontname=Helvetica fontsize=12];\n"
      "  edge [fontname=Helvetica fontsize=10];\n",
      body, "}\n");
}

std::string cluster(const Schedule& schedule, std::string_view name, std::string title) {
  return concat("subgraph cluster_", name, " {\n  ",
                label({std::move(title), summary_of(schedule)}), ";\n", body_of(schedule, name),
                "}\n");
}

}  // namespace

std::string to_dot(const Schedule& schedule) {
  return allocating("to_dot", [&] { return digraph(body_of(schedule, "n")); });
}

std::string to_dot(const Profile& profile) {
  return allocating("to_dot", [&] {
    return digraph(cluster(profile.before, "before", "As written") +
                   cluster(profile.after, "after", "Optimised"));
  });
}

}  // namespace normfuse
