// Schedules and profiles as plain text.
#include "graph/printing.h"
#include "support/allocating.h"

namespace normfuse {
namespace {

using namespace graph;

std::string text_of_source(const Source& source) {
  if (source.node.empty()) return "none";
  return source.output.empty() || source.output == "y" ? source.node
                                                       : concat(source.node, ".", source.output);
}

std::string list_of(const std::vector<Source>& sources) {
  std::vector<std::string> texts(sources.size());
  std::ranges::transform(sources, texts.begin(), text_of_source);
  return join(texts, ", ");
}

std::string line_of(const ScheduledNode& node) {
  std::vector<std::string> outputs;
  for (const auto& [name, desc] : node.outputs) {
    if (desc.dtype != DType::none)
      outputs.push_back(concat(node.outputs.size() > 1 ? name + " " : "", text_of_desc(desc)));
  }
  return concat(node.name, " = ", node.op, "(", list_of(node.inputs), ") -> ", join(outputs, ", "),
                node.absorbed.empty() ? "" : concat("; also ", join(node.absorbed, ", ")),
                node.seconds > 0 ? concat("; ", text_of_seconds(node.seconds)) : "");
}

std::string lines_of(const Schedule& schedule, std::string_view indent) {
  std::string text;
  const auto add = [&](const std::string& line) { text += concat(indent, printable(line), "\n"); };
  for (const ScheduledNode& node : schedule.nodes) add(line_of(node));
  add(concat("outputs: ", list_of(schedule.outputs)));
  for (const Rewrite& rewrite : schedule.rewrites) {
    add(concat(rewrite.is_applied ? "applied " : "refused ", rewrite.pass, " on ",
               join(rewrite.nodes, ", "), ": ", rewrite.text));
  }
  return text;
}

}  // namespace

std::string to_string(const Schedule& schedule) {
  return allocating("to_string", [&] { return lines_of(schedule, ""); });
}

std::string to_string(const Profile& profile) {
  return allocating("to_string", [&] {
    std::string text =
        concat("As written: ", summary_of(profile.before), "\n", lines_of(profile.before, "  "),
               "Optimised: ", summary_of(profile.after), "\n", lines_of(profile.after, "  "));
    for (const std::string& line : profile.advice) text += printable(line) + "\n";
    return text;
  });
}

}  // namespace normfuse
