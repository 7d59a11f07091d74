// Short pieces of work to repeat. Each returns whether all went right, and may run on any thread.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "aclnnop/aclnn_add_rms_norm.h"
#include "cann/client.h"

namespace normfuse::test {

/// Creates, runs and destroys everything, from the stream to the executor.
inline bool aclnn_round(std::int64_t cols = 8) {
  constexpr std::size_t kMostCols = 32;
  aclrtStream stream = nullptr;
  void* memory = nullptr;
  bool is_right =
      aclrtSetDevice(0) == 0 && aclrtCreateStream(&stream) == 0 &&
      aclrtMalloc(&memory, 6 * kMostCols * sizeof(float), ACL_MEM_MALLOC_HUGE_FIRST) == 0;
  std::array<aclTensor*, 6> t{};
  enum : std::size_t { kX1, kX2, kGamma, kY, kRstd, kX };
  auto* const values = static_cast<float*>(memory);
  for (std::size_t i = 0; is_right && i < t.size(); ++i) {
    const std::int64_t length = i == kRstd ? 1 : cols;
    std::fill_n(values + i * kMostCols, kMostCols, i == kGamma ? 3 : 2);
    t[i] = aclCreateTensor(&length, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &length, 1,
                           values + i * kMostCols);
  }
  std::uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  is_right = is_right &&
             aclnnAddRmsNormGetWorkspaceSize(t[kX1], t[kX2], t[kGamma], 0, t[kY], t[kRstd], t[kX],
                                             &size, &executor) == 0 &&
             aclnnAddRmsNorm(nullptr, size, executor, stream) == 0 &&
             aclrtSynchronizeStream(stream) == 0 && values[kRstd * kMostCols] == 0.25 &&
             std::count(values + kY * kMostCols, values + kRstd * kMostCols, 3) == cols;
  for (aclTensor* tensor : t) is_right = aclDestroyTensor(tensor) == 0 && is_right;
  is_right = aclrtFree(memory) == 0 && is_right;
  return aclrtDestroyStream(stream) == 0 && is_right;
}

/// Needs a workspace, and keeps so few plans that it often replaces one.
inline CompiledGraph compile_scaled_norm() {
  Graph graph;
  graph.input("x", {DType::float32, {kUnknownLength, kUnknownLength}});
  graph.node("norm", "RmsNorm", {"x"}, {{"epsilon", 0}}).node("y", "Mul", {"norm", "x"});
  return CompiledGraph(graph.output("y"), {.max_plans = 2});
}

/// Rows of a power of two come out of that graph as they went in.
inline bool graph_round(const CompiledGraph& graph, std::int64_t rows, std::int64_t cols) {
  const std::vector<float> x(rows * cols, float(1 << rows % 8));
  const std::vector<Tensor> y = graph.run({{x.data(), {DType::float32, {rows, cols}}}});
  return std::ranges::equal(y[0].values<float>(), x);
}

}  // namespace normfuse::test
