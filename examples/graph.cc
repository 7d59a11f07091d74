// A plain graph of Add, RmsNorm and Cast runs as one fused kernel.
#include <normfuse/normfuse.h>

#include <algorithm>
#include <iostream>

namespace nf = normfuse;

nf::Tensor filled(const nf::Dims& shape, float value) {
  nf::Tensor tensor(nf::DType::bfloat16, shape);
  std::ranges::fill(tensor.values<nf::BFloat16>(), nf::BFloat16(value));
  return tensor;
}

int main() {
  const nf::Tensor x1 = filled({8, 4096}, 1);
  const nf::Tensor x2 = filled({8, 4096}, 3);
  const nf::Tensor gamma = filled({4096}, 1.5);

  nf::Graph graph;
  graph.input("x1", {nf::DType::bfloat16, {nf::kUnknownLength, 4096}})
      .input("x2", {nf::DType::bfloat16, {nf::kUnknownLength, 4096}})
      .constant("gamma", gamma)
      .node("sum", "Add", {"x1", "x2"})
      .node("norm", "RmsNorm", {"sum", "gamma"}, {{"epsilon", 1e-5}})
      .node("wide", "Cast", {"norm"}, {{"dtype", nf::DType::float32}})
      .output("wide")
      .output("sum");
  const nf::CompiledGraph compiled(graph);
  const std::vector<nf::Tensor> outputs = compiled.run({x1, x2});

  const nf::ScheduledNode fused = compiled.schedule().nodes.back();
  std::cout << fused.name << " = " << fused.op << "\nx = " << outputs[1].values<nf::BFloat16>()[0]
            << ", y = " << outputs[0].values<float>()[0] << "\n";
}
