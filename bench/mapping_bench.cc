// The operators that are not norms, against the limit.
#include <algorithm>

#include "core/machine.h"
#include "harness.h"
#include "support/fail.h"
#include "workload.h"

namespace normfuse::bench {
namespace {

using enum DType;

struct Case {
  std::string op;
  std::string name;
  /// The leading axis of those that have the first's rank is scaled to the size wanted.
  std::vector<TensorDesc> inputs;
  Attributes attributes{};
};

Tensor random_input(const TensorDesc& desc) {
  Tensor values = measure::random_tensor(desc.dtype == int8 ? float16 : desc.dtype, desc.shape, 1);
  return desc.dtype == int8 ? cast(values, int8) : std::move(values);
}

void against_limit(benchmark::State& state, Case work, std::int64_t elements) {
  const TensorDesc first = work.inputs[0];
  const std::int64_t each = count_elements(first.shape);
  const std::int64_t batch = (elements + each - 1) / each;

  std::vector<Tensor> inputs;
  std::vector<const void*> addresses;
  for (TensorDesc& desc : work.inputs) {
    if (desc.shape == first.shape) desc.shape[0] = batch;
    addresses.push_back(inputs.emplace_back(random_input(desc)).data());
  }
  const Plan plan(work.op, work.inputs, {}, work.attributes);
  Tensor output(plan.outputs()[0].dtype, plan.outputs()[0].shape);
  const measure::Limit limit =
      measure::limit_of({inputs.begin(), inputs.end()}, {output}, plan.tiling().rows,
                        plan.tiling().cols, get_num_threads());

  measure::Race race([&] { plan.run(addresses, {output.data()}); }, limit.loops);
  run_race(state, race);
  state.counters["GB/s"] = limit.bytes / race.subject_seconds() / 1e9;
  state.counters["limit_%"] = 100 * race.ratio();
}

void add_casts(std::vector<Case>& cases) {
  for (const DType from : {float32, float16, bfloat16}) {
    for (const DType to : {float32, float16, bfloat16, int32, int8}) {
      for (const CastMode mode :
           {CastMode::none, CastMode::floor, CastMode::round, CastMode::odd}) {
        const bool applies = mode == CastMode::none ||
                             (to != float32 && (mode != CastMode::odd || size_of(to) == 2));
        if (from == to || !applies) continue;
        cases.push_back({"Cast",
                         concat(from, ">", to, ":", mode),
                         {{from, {1, 4096}}},
                         {{"dtype", to}, {"mode", mode}}});
      }
    }
  }
}

void add_layouts(std::vector<Case>& cases, DType dtype) {
  constexpr std::int64_t kChannels = 128;
  constexpr std::int64_t kSide = 56;
  const std::int64_t c0 = dtype == int8 ? 32 : 16;
  const std::vector<TensorDesc> images{
      {dtype, {1, kChannels, kSide, kSide}, {}, Format::nchw},
      {dtype, {1, kSide, kSide, kChannels}, {}, Format::nhwc},
      {dtype, {1, kChannels / c0, kSide, kSide, c0}, {}, Format::nc1hwc0}};
  for (const TensorDesc& from : images) {
    for (const TensorDesc& to : images) {
      if (from == to) continue;
      cases.push_back({"TransData",
                       concat(dtype, ":", from.format, ">", to.format),
                       {from},
                       {{"format", to.format}, {"channels", kChannels}}});
    }
  }
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  add_casts(cases);
  for (const DType dtype : {float32, float16, int8}) add_layouts(cases, dtype);
  for (const DType dtype : {float32, float16, bfloat16}) {
    const TensorDesc rows{dtype, {1, 4096}};
    for (const char* op : {"Add", "Sub", "Mul"})
      cases.push_back({op, text_of(dtype), {rows, rows}});
    cases.push_back({"Add", concat(dtype, "+bias"), {rows, {float32, {4096}}}, {{"dtype", dtype}}});
    const TensorDesc angles{dtype, {1, 1, 512, 64}};
    cases.push_back({"InterleaveRope", text_of(dtype), {{dtype, {1, 8, 512, 64}}, angles, angles}});
  }
  return cases;
}

}  // namespace

void add_mapping_benchmarks() {
  for (const int threads : thread_counts()) {
    for (const Case& work : all_cases()) {
      // With its output, a case moves about four times the last level, or more.
      const std::int64_t beyond = std::max<std::int64_t>(3 * caches().last_level, 96 << 20) /
                                  std::int64_t(size_of(work.inputs[0].dtype));
      for (const std::int64_t elements : {std::int64_t{1} << 17, beyond}) {
        add(concat("limit/", work.op, "/", work.name, elements == beyond ? "/beyond" : "/cached"),
            threads, [=](benchmark::State& state) { against_limit(state, work, elements); });
      }
    }
  }
}

}  // namespace normfuse::bench
