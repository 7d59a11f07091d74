// GE's headers as the vendor's samples include them, and the habits of those samples.
#include <cstdio>
#include <string>

#include "all_ops.h"
#include "attr_value.h"
#include "ge_api.h"
#include "ge_api_types.h"
#include "ge_error_codes.h"
#include "graph.h"
#include "operator_reg.h"
#include "tensor.h"
#include "types.h"

#define SUCCESS 0
#define FAILED (-1)

// clang-format off
namespace ge {
REG_OP(Unserved)
    .INPUT(x, TensorType({DT_FLOAT, DT_INT8}))
    .OPTIONAL_INPUT(axis, TensorType::IndexNumberType())
    .DYNAMIC_INPUT(more, TensorType{DT_FLOAT})
    .OUTPUT(y, TensorType::BasicType())
    .DYNAMIC_OUTPUT(parts, TensorType::ALL())
    .ATTR(label, String, "")
    .ATTR(pads, ListInt, {0, 0})
    .REQUIRED_ATTR(type, Type)
    .GRAPH(body)
    .DYNAMIC_GRAPH(branches)
    .OP_END_FACTORY_REG(Unserved)
}  // namespace ge
// clang-format on

using namespace ge;

int main() {
  const std::map<std::string, std::string> options = {{"ge.graphRunMode", "1"}};
  if (GEInitialize(options) != SUCCESS) return FAILED;

  // clang-format off
  TensorDesc desc(Shape({1,}), FORMAT_ND);
  // clang-format on
  desc.SetRealDimCnt(desc.GetShape().GetDimNum());
  auto x = op::Data(std::string("x"));
  x.update_input_desc_x(desc);
  auto node = op::Unserved(AscendString("mine")).set_input_x(x, 0).set_attr_label("text");
  const std::vector<Operator> inputs{x};
  const std::vector<std::pair<Operator, std::string>> outputs = {{node, "y"}};
  Graph graph("sample");
  graph.SetInputs(inputs).SetOutputs(outputs);

  Session session(options);
  if (session.AddGraph(0, graph) == SUCCESS) return FAILED;
  const std::string message = GEGetErrorMsg();
  if (message.find("Unserved has no kernel") == std::string::npos) return FAILED;
  std::printf("%s is refused\n", node.get_attr_label() == "text" ? node.GetName().c_str() : "?");
  return GEFinalize();
}
