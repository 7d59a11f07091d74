// A graph program as one would write it for an Ascend device: C++11, and no word of normfuse. The
// plain Add, RmsNorm and Cast run as one fused kernel.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "acl/acl.h"
#include "all_ops.h"
#include "ge/ge_api.h"
#include "graph/graph.h"

namespace {

void check(ge::Status status) {
  if (status == ge::SUCCESS) return;
  std::fputs(ge::GEGetErrorMsg().c_str(), stderr);
  std::exit(1);
}

ge::Tensor filled(const ge::Shape& shape, float value) {
  const std::vector<aclFloat16> data(shape.GetShapeSize(), aclFloatToFloat16(value));
  return {ge::TensorDesc(shape, ge::FORMAT_ND, ge::DT_FLOAT16),
          reinterpret_cast<const uint8_t*>(data.data()), data.size() * sizeof(aclFloat16)};
}

template <class T>
T first(const ge::Tensor& tensor) {
  T value;
  std::memcpy(&value, tensor.GetData(), sizeof value);
  return value;
}

ge::Graph build_graph() {
  const ge::TensorDesc rows(ge::Shape({ge::UNKNOWN_DIM, 4096}), ge::FORMAT_ND, ge::DT_FLOAT16);
  auto x1 = ge::op::Data("x1").set_attr_index(0);
  auto x2 = ge::op::Data("x2").set_attr_index(1);
  check(x1.update_input_desc_x(rows));
  check(x2.update_input_desc_x(rows));
  auto gamma = ge::op::Const("gamma").set_attr_value(filled(ge::Shape({4096}), 1.5));

  auto add = ge::op::Add("add").set_input_x1(x1).set_input_x2(x2);
  auto norm = ge::op::RmsNorm("norm").set_input_x(add).set_input_gamma(gamma);
  auto cast = ge::op::Cast("cast").set_input_x(norm, "y").set_attr_dst_type(ge::DT_FLOAT);

  ge::Graph graph("add_rms_norm_cast");
  graph.SetInputs({x1, x2}).SetOutputs({{add, "y"}, {norm, "rstd"}, {cast, "y"}});
  return graph;
}

void normalise() {
  const std::map<ge::AscendString, ge::AscendString> options;
  ge::Session session(options);
  check(session.AddGraph(0, build_graph()));

  const ge::Shape shape({8, 4096});
  std::vector<ge::Tensor> outputs;
  check(session.RunGraph(0, {filled(shape, 1), filled(shape, 3)}, outputs));
  std::printf("x = %g, rstd = %g, y = %g\n", aclFloat16ToFloat(first<aclFloat16>(outputs[0])),
              first<float>(outputs[1]), first<float>(outputs[2]));
}

}  // namespace

int main() {
  check(ge::GEInitialize({{"ge.exec.deviceId", "0"}, {"ge.graphRunMode", "0"}}));
  normalise();
  check(ge::GEFinalize());
}
