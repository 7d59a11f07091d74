// What is CUDA's own: the borders between its modes, and what it refuses.
#include <cmath>

#include "reference/numbers.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

const std::vector<std::string> kForwardNorms{"AddRmsNormCast", "RmsNorm", "LayerNorm",
                                             "AddLayerNorm"};

TensorDesc on_gpu(DType dtype, const Dims& shape) {
  return {dtype, shape, {}, Format::nd, device_under_test()};
}

void for_each_norm(const std::function<void(const std::string&, DType)>& body) {
  for (const std::string& op : kForwardNorms) {
    for (const DType dtype : kFloatTypes) {
      if (dtype != DType::float32 || op != "AddRmsNormCast") body(op, dtype);
    }
  }
}

TEST(CudaSchedules, TheWidthAlonePicksTheMode) {
  const auto key = [](DType dtype, std::int64_t rows, std::int64_t cols) {
    return Plan("RmsNorm", {on_gpu(dtype, {rows, cols}), {}}).tiling().key;
  };
  for (const std::int64_t rows : {1, 100000}) {
    EXPECT_EQ(key(DType::float16, rows, 128), 12);
    EXPECT_EQ(key(DType::bfloat16, rows, 4096), 30);
    EXPECT_EQ(key(DType::float32, rows, 1 << 20), 21);
  }
}

TEST(CudaSchedules, AtEveryBorderAlignmentChangesNoBit) {
  for_each_norm([](const std::string& op, DType dtype) {
    for (std::int64_t border = 8; border <= (is_long_run() ? 65536 : 16384); border *= 2) {
      for (const std::int64_t cols : {border, border + 8}) {
        const Problem aligned = random_problem(op, dtype, {2, cols});
        Problem moved = aligned;
        moved.inputs[0] = aligned.inputs[0].copy({cols + 1, 1});
        EXPECT_TRUE(same_bits(bits_of(check_everywhere(aligned)), bits_of(moved.run()))) << cols;
      }
    }
  });
}

TEST(CudaSchedules, TheBatchChangesNoBit) {
  for_each_norm([](const std::string& op, DType dtype) {
    for (const auto& [most, cols] :
         {std::pair{257, 64}, {is_long_run() ? 257 : 9, 4096}, {is_long_run() ? 25 : 4, 40000}}) {
      const Problem whole = random_problem(op, dtype, {most, cols});
      const Bits all = bits_of(whole.run());
      for (const std::int64_t rows : {1, most - 2, most - 1}) {
        Problem batch = whole;
        for (GuardedTensor& input : batch.inputs) {
          if (input.desc().shape.size() == 2)
            input = GuardedTensor({dtype, {rows, cols}}).fill_raw(input.raw());
        }
        Bits wanted = all;
        for (std::vector<std::uint32_t>& output : wanted)
          output.resize(output.size() / most * rows);
        EXPECT_TRUE(same_bits(bits_of(batch.run()), wanted)) << batch.name();
      }
    }
  });
}

TEST(CudaSchedules, SplitRowsThatAreSpecialOrInPlace) {
  constexpr std::size_t kCols = 40001;
  for_each_norm([](const std::string& op, DType dtype) {
    Problem problem = random_problem(op, dtype, {7, kCols}, {.epsilon = 0});
    std::vector<double> x = problem.inputs[0].values();
    x[kCols + 9000] = HUGE_VAL;
    x[3 * kCols - 1] = std::nan("");
    for (std::size_t i = 0; i < kCols; ++i) {
      x[3 * kCols + i] *= dtype == DType::float16 ? 1e4 : 1e30;
      x[4 * kCols + i] *= dtype == DType::float16 ? 1e-4 : 1e-30;
      x[5 * kCols + i] += i < 20000 ? 100 : -3;
      x[6 * kCols + i] *= i < 20000 ? 0 : 1;
    }
    problem.inputs[0].fill(x);
    const Bits wanted = bits_of(check_everywhere(problem));
    Tensors outputs = problem.new_outputs();
    outputs[op == "AddRmsNormCast" ? 1 : 0] = problem.inputs[0];
    if (op.starts_with("Add")) outputs.back() = problem.inputs[1];
    problem.run_into(outputs);
    EXPECT_TRUE(same_bits(bits_of(outputs), wanted)) << problem.name();
  });
}

TEST(CudaSchedules, PartsOfSeveralTiles) {
  for (const char* op : {"RmsNorm", "LayerNorm"}) {
    Problem problem = random_problem(op, DType::float32, {1, 2200004});
    std::vector<double> x = problem.inputs[0].values();
    for (std::size_t i = 0; i < x.size(); ++i) x[i] += 40000 + 1e-4 * static_cast<double>(i);
    problem.inputs[0].fill(x);
    EXPECT_TRUE(accurate(problem.run(), problem.expected())) << op;
  }
}

TEST(CudaSchedules, AViewWhoseStridesAreOnTheHost) {
  const Problem dense = random_problem("LayerNorm", DType::bfloat16, {6, 2, 64}, {.epsilon = 1e-5});
  const std::vector<double> x = dense.inputs[0].values();
  for (const std::uint64_t offset : {128, 3}) {
    std::vector<double> buffer(6 * 384);
    for (std::size_t i = 0; i < x.size(); ++i) buffer[i / 128 * 384 + offset + i % 128] = x[i];
    const Tensors inputs{
        GuardedTensor({DType::bfloat16, {6, 384}}).fill(buffer),
        GuardedTensor({DType::bfloat16, {1, 64}, {0, 2}}).fill(dense.inputs[1].values()),
        GuardedTensor({DType::bfloat16, {1, 64}}).fill(dense.inputs[2].values()),
        GuardedTensor({DType::int32, {3}}).fill_raw({384, 64, 1}),
        GuardedTensor({DType::int32, {1}}).fill_raw({offset})};
    std::vector<TensorDesc> descs = descs_on_device(inputs);
    descs[0].shape = {6, 2, 64};
    EXPECT_TRUE(refused([&] { Plan("LayerNormWithStride", descs).tiling(); },
                        ErrorCode::invalid_argument,
                        "xStrides is on cuda:0, but must be on cpu:0"));
    descs[3].device = descs[4].device = {};
    const GuardedTensor y({DType::bfloat16, {6, 2, 64}});
    run_on_device({"LayerNormWithStride", descs}, inputs, {y});
    EXPECT_EQ(y.bits(), dense.run()[0].bits());
  }
}

TEST(CudaSchedules, FusedHasTheBitsOfTheNormOfTheRoundedSum) {
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t cols : {100, 4096, 20000}) {
      for (const std::string op : {"RmsNorm", "LayerNorm"}) {
        const Problem fused = random_problem("Add" + op, dtype, {3, cols});
        Tensors outputs = fused.run();
        Problem apart{{outputs.back(), fused.inputs[2]}, {}, op};
        if (op == "LayerNorm") apart.inputs.push_back(fused.inputs[3]);
        outputs.pop_back();
        EXPECT_TRUE(same_bits(bits_of(apart.run()), bits_of(outputs))) << fused.name();
      }
    }
  }
}

TEST(CudaSchedules, ACastInPlace) {
  const Tensors x{random_tensor({DType::float16, {9003}}, 1)};
  const GuardedTensor apart({DType::bfloat16, {9003}});
  const Plan plan("Cast", descs_on_device(x), {}, {{"dtype", DType::bfloat16}});
  run_on_device(plan, x, {apart});
  run_on_device(plan, x, x);
  EXPECT_EQ(x[0].raw(), apart.raw());
}

TEST(CudaRefusals, WhatHasNoKernel) {
  const TensorDesc x = on_gpu(DType::float32, {2, 8});
  const auto plan = [](const char* op, ListView<TensorDesc> inputs,
                       const Attributes& attributes = {}) {
    return [=, descs = std::vector(inputs.begin(), inputs.end())] {
      Plan(op, descs, {}, attributes).tiling();
    };
  };
  const ErrorCode code = ErrorCode::unsupported;
  EXPECT_TRUE(refused(plan("Add", {x, x}), code,
                      "x1 is on cuda:0, but the operator has a kernel only for cpu"));
  EXPECT_TRUE(refused(plan("Cast", {x}, {{"dtype", DType::int8}}), code,
                      "from float32 to int8, but on a GPU"));
  EXPECT_TRUE(refused(plan("RmsNorm", {x, {DType::float32, {8}}}), ErrorCode::invalid_argument,
                      "gamma is on cpu:0, but must be on cuda:0"));
  EXPECT_TRUE(refused([&] { Graph().input("x", x); }, code, "must be on cpu:0"));
  EXPECT_TRUE(refused([&] { Graph().constant("x", {&x, x}); }, code, "must be on cpu:0"));
}

TEST(CudaRefusals, OptionsThatAreForTheCpu) {
  const TensorDesc x = on_gpu(DType::float32, {0, 8});
  const auto with = [&](const PlanOptions& how) {
    return [&x, how] { Plan("RmsNorm", {x, {}}, {}, {}, how).tiling(); };
  };
  const ErrorCode code = ErrorCode::unsupported;
  EXPECT_NO_THROW(with({.mode = TilingMode::merge_n})());
  EXPECT_TRUE(refused(with({.mode = TilingMode::split_d}), code, "rows of 8 take MergeN"));
  EXPECT_TRUE(refused(with({.streaming = true}), code, "kind of store"));
  EXPECT_TRUE(refused(with({.target = "scalar"}), code, "no target"));
  EXPECT_TRUE(refused(with({.threads = 2}), code, "a GPU takes none"));
  EXPECT_TRUE(refused(
      [&] {
        Plan("RmsNorm", {x, {}})
            .run({nullptr, nullptr}, {nullptr, nullptr}, {.pool = &get_thread_pool()});
      },
      ErrorCode::invalid_argument, "a GPU takes none"));
}

TEST(CudaTensors, KnowTheirDevice) {
  EXPECT_THAT(devices(), testing::IsSupersetOf({Device(), device_under_test()}));
  const Tensor x(DType::float32, {3, 40000}, Format::nd, device_under_test());
  const RmsNormResult result = rms_norm(x, {});
  EXPECT_EQ(result.rstd.desc(), on_gpu(DType::float32, {3, 1}));
  EXPECT_TRUE(refused([&] { result.y.values<float>(); }, ErrorCode::unsupported, "is on cuda:0"));
}

TEST(CudaTensors, ReachAUsersKernelRowMajor) {
  // The emulator's memory is the host's, and a GPU's is not touched.
  static TensorDesc seen;
  register_operator(Prototype("LooksOnCuda", "Notes its input.")
                        .devices({DeviceKind::cuda})
                        .input(Port("x", "Any.").dtypes({DType::int8}))
                        .output(Port("y", "Any.").dtype_of("x").shape_of("x"))
                        .kernel([](const Signature& call, InputData, OutputData, const Context&) {
                          seen = call.input("x");
                        }));
  const Tensors inputs{GuardedTensor({DType::int8, {5, 3}, {1, 5}})};
  run_on_device({"LooksOnCuda", descs_on_device(inputs)}, inputs,
                {GuardedTensor({DType::int8, {5, 3}})});
  EXPECT_EQ(seen, on_gpu(DType::int8, {5, 3}));
  EXPECT_TRUE(
      refused([&] { call("LooksOnCuda", {inputs[0]}); }, ErrorCode::unsupported, "only for cuda"));
}

}  // namespace
}  // namespace normfuse::test
