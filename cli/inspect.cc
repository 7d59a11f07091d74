// The subcommands that only tell: ops, describe, info and plan.
#include "call.h"
#include "core/machine.h"
#include "json.h"
#include "normfuse/registry.h"

namespace normfuse::cli {
namespace {

void print_ports(const std::string& side, const std::vector<Manifest::Port>& ports) {
  Table table{{side, "dtype", "format", "shape", ""}};
  for (const Manifest::Port& port : ports) {
    table.push_back({port.name + (port.is_optional ? " (optional)" : ""), port.dtype, port.format,
                     port.shape, port.description});
  }
  print_line();
  print_table(table);
}

void print_attributes(const std::vector<Manifest::Attribute>& attributes) {
  if (attributes.empty()) return;
  Table table{{"attribute", "values", "default", ""}};
  for (const Manifest::Attribute& attribute : attributes) {
    const std::string bounds =
        attribute.bounds.empty() ? "" : ", " + join(attribute.bounds, " and ");
    table.push_back({attribute.name,
                     attribute.choices.empty() ? attribute.kind + bounds : join(attribute.choices),
                     attribute.default_text.value_or(attribute.is_required ? "required" : "none"),
                     attribute.description});
  }
  print_line();
  print_table(table);
}

// An object's members, a row each.
void print_facts(const Json& facts) {
  Table table;
  for (auto fact = facts.begin(); fact != facts.end(); ++fact) {
    const std::string text = fact->is_array()    ? join(fact->get<Names>(), ", ")
                             : fact->is_string() ? fact->get<std::string>()
                                                 : fact->dump();
    table.push_back({fact.key(), text});
  }
  print_table(table);
}

}  // namespace

ExitStatus list_operators(const Request& request) {
  Table table;
  Json list = Json::array();
  for (const std::string_view name : operators()) {
    const Manifest op{std::string(name)};
    table.push_back({op.name, op.description});
    list.push_back({{"name", op.name}, {"description", op.description}});
  }
  request.json ? print_json(list) : print_table(table);
  return kSuccess;
}

ExitStatus describe(const Request& request) {
  const Manifest op(request.op);
  if (request.json) {
    print_line(manifest(op.name));
    return kSuccess;
  }
  print_line(concat(op.name, ": ", op.description));
  print_ports("input", op.inputs);
  print_ports("output", op.outputs);
  print_attributes(op.attributes);
  return kSuccess;
}

ExitStatus show_info(const Request& request) {
  const Json facts{
      {"version", NORMFUSE_VERSION_TEXT},      {"targets", targets()},
      {"threads", get_num_threads()},          {"level1_cache_bytes", caches().level1},
      {"level2_cache_bytes", caches().level2}, {"last_level_cache_bytes", caches().last_level}};
  request.json ? print_json(facts) : print_facts(facts);
  return kSuccess;
}

ExitStatus show_plan(const Request& request) {
  const Call call(request, only_case(request), Call::Purpose::planning);
  const Tiling& tiling = call.plan().tiling();
  Json facts{{"rows", tiling.rows},
             {"cols", tiling.cols},
             {"mode", name_of(tiling.mode)},
             {"reason", tiling.reason},
             {"tiling_key", tiling.key},
             {"threads", std::min(tiling.threads, get_num_threads())},
             {"streaming", tiling.streaming},
             {"target", tiling.target},
             {"workspace_bytes", call.plan().workspace_size()}};
  if (!tiling.form.empty()) {
    facts.update({{"group_rows", tiling.group_rows},
                  {"piece_cols", tiling.piece_cols},
                  {"prefetch", tiling.prefetch},
                  {"direction", tiling.direction},
                  {"form", tiling.form}});
  }
  Json json{{"op", call.op.name}};
  Table tensors;
  const auto add = [&](const std::string& side, const auto& ports,
                       std::span<const TensorDesc> descs) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (descs[i].dtype == DType::none) continue;
      json[side + "s"].push_back(json_of(ports[i].name, descs[i]));
      tensors.push_back({side, ports[i].name, text_of_desc(descs[i])});
    }
  };
  add("input", call.op.inputs, call.plan().inputs());
  add("output", call.op.outputs, call.plan().outputs());
  json.update(facts);
  if (request.json) {
    print_json(json);
  } else {
    print_table(tensors);
    print_line();
    print_facts(facts);
  }
  return kSuccess;
}

}  // namespace normfuse::cli
