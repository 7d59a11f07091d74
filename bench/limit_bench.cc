// Each operator against the limit.
#include <algorithm>

#include "core/machine.h"
#include "harness.h"
#include "support/fail.h"
#include "workload.h"

namespace normfuse::bench {
namespace {

void against_limit(benchmark::State& state, const std::string& op, DType dtype, Shape shape,
                   const Attributes& attributes) {
  measure::Workload work(op, dtype, shape.rows, shape.cols);
  const Plan plan = work.plan(attributes);
  const measure::Limit limit = work.limit();
  measure::Race race(work.runner(plan), limit.loops);
  run_race(state, race);
  state.counters["GB/s"] = limit.bytes / race.subject_seconds() / 1e9;
  // No loop reads three tensors.
  if (!limit.loops.empty()) state.counters["limit_%"] = 100 * race.ratio();
  state.SetLabel(label_of(plan));
}

// q in a packed qkv tensor, against dense input of its size. With `heads` above 1 the leading axes
// do not collapse.
void strided_against_dense(benchmark::State& state, Shape shape, std::int64_t heads) {
  measure::Workload work("LayerNorm", DType::bfloat16, shape.rows, shape.cols);
  const Dims q{shape.rows / heads, heads, shape.cols};
  const Tensor qkv = measure::random_tensor(DType::bfloat16, {q[0], 3 * heads, shape.cols}, 1);
  const std::vector strides{int(3 * heads * shape.cols), int(shape.cols), 1};
  const int offset = 0;
  const TensorDesc weights{DType::bfloat16, {1, shape.cols}};
  const Plan plan(
      "LayerNormWithStride",
      {{DType::bfloat16, q}, weights, weights, {DType::int32, {3}}, {DType::int32, {1}}});
  const auto strided = [&] {
    plan.run({qkv.data(), work.inputs[1].data(), work.inputs[2].data(), strides.data(), &offset},
             {work.outputs[0].data()});
  };
  measure::Race race(strided, {work.runner(work.plan())});
  run_race(state, race);
  state.counters["vs_dense"] = race.ratio();
  state.SetLabel(label_of(plan));
}

// At least four times the last-level cache for an operator that moves 4 bytes per element.
Shape beyond_cache() { return {std::max<std::int64_t>(8192, caches().last_level / 4096), 4096}; }

void add_operator(const std::string& op, DType dtype, int threads) {
  for (const Shape shape : {Shape{1, 4096}, Shape{32, 4096}, Shape{512, 4096}, Shape{512, 4099},
                            Shape{16384, 128}, Shape{2, 1048576}, beyond_cache()}) {
    if (op.find("Rope") != std::string::npos && shape.cols % 2 != 0) continue;
    add(concat("limit/", op, "/", dtype, "/", shape.name()), threads,
        [=](benchmark::State& state) { against_limit(state, op, dtype, shape, {}); });
  }
}

void add_rounding(Rounding rounding, DType dtype, int threads) {
  for (const Shape shape : {Shape{32, 4096}, beyond_cache()}) {
    add(concat("limit/AddRmsNormCast:", rounding, "/", dtype, "/", shape.name()), threads,
        [=](benchmark::State& state) {
          against_limit(state, "AddRmsNormCast", dtype, shape, {{"rounding", rounding}});
        });
  }
}

}  // namespace

void add_limit_benchmarks() {
  for (const int threads : thread_counts()) {
    for (const DType dtype : {DType::bfloat16, DType::float16}) {
      add_operator("AddRmsNormCast", dtype, threads);
      add_rounding(Rounding::llama, dtype, threads);
      add_rounding(Rounding::once, dtype, threads);
    }
    for (const char* op :
         {"AddRmsNorm", "RmsNorm", "LayerNorm", "AddLayerNorm", "RmsNormGrad", "LayerNormGrad",
          "GatedRmsNorm", "GatedRmsNormGrad", "GatedActivation", "GatedActivationGrad", "Rope",
          "RopeGrad", "RmsNormRope", "Quantize", "RmsNormQuant", "AddRmsNormQuant",
          "LayerNormQuant", "GatedActivationQuant"}) {
      for (const DType dtype : {DType::bfloat16, DType::float16, DType::float32}) {
        add_operator(op, dtype, threads);
      }
    }
    for (const Shape shape :
         {Shape{512, 1024}, Shape{512, 4096}, Shape{32768, 1024}, beyond_cache()}) {
      for (const std::int64_t heads : {1, 4}) {
        add(concat("strided/", shape.name(), "/heads:", heads), threads,
            [=](benchmark::State& state) { strided_against_dense(state, shape, heads); });
      }
    }
  }
}

}  // namespace normfuse::bench
