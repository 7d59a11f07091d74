#include "workload.h"

#include <map>
#include <random>
#include <utility>

namespace normfuse::measure {
namespace {

template <class T>
void fill(Tensor& tensor, std::uint32_t seed, float centre) {
  std::minstd_rand random(seed);
  std::uniform_real_distribution<float> uniform(centre - 1, centre + 1);
  // Large tensors repeat, since drawing them would take longer than timing them.
  constexpr std::size_t kPeriod = 100003;
  const std::span<T> values = tensor.values<T>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = i < kPeriod ? T(uniform(random)) : values[i - kPeriod];
  }
}

// A letter per input: an activation, weights, a statistic, or nothing.
std::string_view input_kinds(const std::string& op) {
  static const std::map<std::string, std::string_view> kinds{
      {"AddRmsNormCast", "aaw"},     {"AddRmsNorm", "aaw"},          {"RmsNorm", "aw"},
      {"LayerNorm", "aww"},          {"AddLayerNorm", "aaww-"},      {"RmsNormGrad", "aasw-"},
      {"LayerNormGrad", "aassw-"},   {"GatedRmsNorm", "aaw"},        {"GatedRmsNormGrad", "aaasw"},
      {"GatedActivation", "aa"},     {"GatedActivationGrad", "aaa"}, {"Rope", "aww"},
      {"RopeGrad", "aww"},           {"RmsNormRope", "awww"},        {"Quantize", "a"},
      {"RmsNormQuant", "aw"},        {"AddRmsNormQuant", "aaw"},     {"LayerNormQuant", "aww"},
      {"GatedActivationQuant", "aa"}};
  return kinds.at(op);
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

Workload::Workload(std::string op, DType dtype, std::int64_t rows, std::int64_t cols)
    : op_(std::move(op)) {
  std::uint32_t seed = 1;
  for (const char kind : input_kinds(op_)) {
    seed *= 17;
    if (kind == 'a') inputs.push_back(random_tensor(dtype, {rows, cols}, seed));
    if (kind == 'w') inputs.push_back(random_tensor(dtype, {cols}, seed, 1));
    if (kind == 's') inputs.push_back(random_tensor(DType::float32, {rows, 1}, seed, 2));
    if (kind == '-') inputs.emplace_back();
  }
  const Plan inferred = plan();
  for (const TensorDesc& desc : inferred.outputs()) outputs.emplace_back(desc.dtype, desc.shape);
}

Plan Workload::plan(const Attributes& attributes, const PlanOptions& options) const {
  std::vector<TensorDesc> descs;
  descs.reserve(inputs.size());
  for (const Tensor& tensor : inputs) descs.push_back(tensor.desc());
  return {op_, descs, {}, attributes, options};
}

std::function<void()> Workload::runner(const Plan& plan) {
  std::vector<const void*> in;
  std::vector<void*> out;
  in.reserve(inputs.size());
  out.reserve(outputs.size());
  for (const Tensor& tensor : inputs) in.push_back(tensor.data());
  for (Tensor& tensor : outputs) out.push_back(tensor.data());
  return [=, workspace = std::vector<std::byte>(plan.workspace_size())]() mutable {
    plan.run(in, out, {.workspace = workspace});
  };
}

Limit Workload::limit() {
  const Dims& shape = inputs[0].shape();
  return limit_of({inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}, shape[0],
                  shape[1], get_num_threads());
}

}  // namespace normfuse::measure
