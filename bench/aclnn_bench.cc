// What the two aclnn phases add to a planned call.
#include <array>

#include "acl/acl.h"
#include "aclnnop/aclnn_add_rms_norm_cast.h"
#include "harness.h"
#include "workload.h"

namespace normfuse::bench {
namespace {

// A copy in memory from aclrtMalloc, since finding its block is part of the cost.
class DeviceCopy {
 public:
  explicit DeviceCopy(const Tensor& of) {
    aclrtMalloc(&memory_, of.size_bytes(), ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(memory_, of.size_bytes(), of.data(), of.size_bytes(), ACL_MEMCPY_HOST_TO_DEVICE);
    const Dims& shape = of.shape();
    tensor_ = aclCreateTensor(shape.begin(), shape.size(),
                              of.dtype() == DType::float32 ? ACL_FLOAT : ACL_BF16, nullptr, 0,
                              ACL_FORMAT_ND, shape.begin(), shape.size(), memory_);
  }
  DeviceCopy(const DeviceCopy&) = delete;
  ~DeviceCopy() {
    aclDestroyTensor(tensor_);
    aclrtFree(memory_);
  }

  operator const aclTensor*() const { return tensor_; }

 private:
  void* memory_ = nullptr;
  aclTensor* tensor_ = nullptr;
};

void both_phases(benchmark::State& state, Shape shape, bool repeats) {
  measure::Workload work("AddRmsNormCast", DType::bfloat16, shape.rows, shape.cols);
  const std::array in{DeviceCopy(work.inputs[0]), DeviceCopy(work.inputs[1]),
                      DeviceCopy(work.inputs[2])};
  const std::array out{DeviceCopy(work.outputs[0]), DeviceCopy(work.outputs[1]),
                       DeviceCopy(work.outputs[2]), DeviceCopy(work.outputs[3])};
  aclrtStream stream = nullptr;
  int failures = aclrtCreateStream(&stream);
  double epsilon = 1e-6;
  const auto through_aclnn = [&] {
    // A call that has not been seen before needs a new plan.
    if (!repeats) epsilon += 1e-12;
    std::uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    failures |= aclnnAddRmsNormCastGetWorkspaceSize(in[0], in[1], in[2], epsilon, out[0], out[1],
                                                    out[2], out[3], &size, &executor);
    failures |= aclnnAddRmsNormCast(nullptr, size, executor, stream);
  };
  measure::Race race(through_aclnn, {work.runner(work.plan())});
  run_race(state, race);
  state.counters["added_us"] = race.subject_seconds() * (1 - race.ratio()) * 1e6;
  if (failures != 0) state.SkipWithError(aclGetRecentErrMsg());
  aclrtDestroyStream(stream);
}

}  // namespace

void add_aclnn_benchmarks() {
  for (const bool repeats : {true, false}) {
    add(repeats ? "overhead/aclnn/repeated" : "overhead/aclnn/new", 1,
        [=](benchmark::State& state) {
          both_phases(state, {1, 4096}, repeats);
        });
  }
}

}  // namespace normfuse::bench
