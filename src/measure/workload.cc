#include "measure/workload.h"

#include <random>

namespace normfuse::measure {
namespace {

template <class T>
void fill(Tensor& tensor, std::uint32_t seed, float centre) {
  std::minstd_rand random(seed);
  std::uniform_real_distribution<float> uniform(centre - 1, centre + 1);
  for (T& value : tensor.values<T>()) value = T(uniform(random));
}

}  // namespace

Tensor random_tensor(DType dtype, const Dims& shape, std::uint32_t seed, float centre) {
  Tensor tensor(dtype, shape);
  if (dtype == DType::float16) {
    fill<Float16>(tensor, seed, centre);
  } else if (dtype == DType::bfloat16) {
    fill<BFloat16>(tensor, seed, centre);
  } else {
    fill<float>(tensor, seed, centre);
  }
  return tensor;
}

Workload::Workload(DType dtype, std::int64_t rows, std::int64_t cols) {
  inputs.push_back(random_tensor(dtype, {rows, cols}, 1));
  inputs.push_back(random_tensor(dtype, {rows, cols}, 20));
  inputs.push_back(random_tensor(dtype, {cols}, 300, 1));
  const Plan inferred = plan();
  for (const TensorDesc& desc : inferred.outputs()) outputs.emplace_back(desc.dtype, desc.shape);
}

Plan Workload::plan(const AddRmsNormOptions& attributes, const PlanOptions& options) const {
  return {"AddRmsNormCast",
          {inputs[0].desc(), inputs[1].desc(), inputs[2].desc()},
          {},
          attributes,
          options};
}

std::function<void()> Workload::runner(const Plan& plan) {
  std::vector<const void*> in;
  std::vector<void*> out;
  for (const Tensor& tensor : inputs) in.push_back(tensor.data());
  for (Tensor& tensor : outputs) out.push_back(tensor.data());
  return [=, workspace = std::vector<std::byte>(plan.workspace_size())]() mutable {
    plan.run(in, out, {.workspace = workspace});
  };
}

Traffic Workload::traffic() {
  return {inputs[0].data(),  inputs[1].data(),  inputs[2].data(),     outputs[0].data(),
          outputs[1].data(), outputs[3].data(), inputs[0].shape()[0], inputs[0].shape()[1]};
}

}  // namespace normfuse::measure
