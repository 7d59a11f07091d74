// What a client of GE does, for tests.
#pragma once

#include "all_ops.h"
#include "cann/client.h"
#include "ge/ge_api.h"

namespace ge::test {

using normfuse::Float16;
using normfuse::test::succeeded;
using Floats = std::vector<float>;
using Options = std::map<AscendString, AscendString>;

inline testing::AssertionResult ok(Status status) { return succeeded(static_cast<int>(status)); }

inline testing::AssertionResult refused(Status status, const std::string& text) {
  return normfuse::test::failed(static_cast<int>(status), -1, text);
}

template <class T>
Tensor tensor(DataType type, const Shape& shape, const std::vector<T>& values,
              Format format = FORMAT_ND) {
  return {TensorDesc(shape, format, type), reinterpret_cast<const uint8_t*>(values.data()),
          values.size() * sizeof(T)};
}

inline Tensor floats(const Floats& values) {
  return tensor(DT_FLOAT, Shape({std::ssize(values)}), values);
}

inline Tensor halves(const Shape& shape, const Floats& values) {
  return tensor(DT_FLOAT16, shape, std::vector<Float16>(values.begin(), values.end()));
}

template <class T = float>
std::vector<T> values_of(const Tensor& result) {
  const auto* first = reinterpret_cast<const T*>(result.GetData());
  return {first, first + result.GetSize() / sizeof(T)};
}

inline Floats widened(const Tensor& result) {
  const std::vector<Float16> values = values_of<Float16>(result);
  return {values.begin(), values.end()};
}

inline op::Data data(const char* name, const Shape& shape = Shape({-1}), DataType type = DT_FLOAT) {
  op::Data node(name);
  EXPECT_TRUE(ok(node.update_input_desc_x(TensorDesc(shape, FORMAT_ND, type))));
  return node;
}

inline op::Add add(const char* name, const Operator& a, const Operator& b) {
  return op::Add(name).set_input_x1(a).set_input_x2(b);
}

inline Graph graph_of(const std::vector<Operator>& inputs, const std::vector<Operator>& outputs) {
  return Graph().SetInputs(inputs).SetOutputs(outputs);
}

class Ge : public testing::Test {
 protected:
  Ge() { restart(); }
  ~Ge() override {
    unsetenv("NORMFUSE_SOC");
    unsetenv("NORMFUSE_ROUNDING");
    restart();
    GEFinalize();
  }

  void restart() {
    EXPECT_TRUE(ok(GEInitialize({{"ge.exec.deviceId", "0"}})));
    session_ = std::make_unique<Session>(Options());
    GEGetErrorMsg();
  }

  Status add_graph(const Graph& graph) { return session_->AddGraph(++id_, graph); }
  Status run(const std::vector<Tensor>& inputs) { return session_->RunGraph(id_, inputs, out_); }
  Status run(const Graph& graph, const std::vector<Tensor>& inputs) {
    const Status added = add_graph(graph);
    return added != SUCCESS ? added : run(inputs);
  }

  std::unique_ptr<Session> session_;
  uint32_t id_ = 0;
  std::vector<Tensor> out_;
};

}  // namespace ge::test
