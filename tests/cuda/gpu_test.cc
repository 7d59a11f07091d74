// What only a real GPU can show.
#include <cuda_runtime_api.h>

#include "support/problem.h"

namespace normfuse::test {
namespace {

#define ASSERT_CUDA(call) ASSERT_EQ(call, cudaSuccess)

Tensor on_gpu(const TensorDesc& desc) {
  return {desc.dtype, desc.shape, Format::nd, device_under_test()};
}

void copy(void* to, const void* from, std::size_t bytes) {
  ASSERT_CUDA(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  ASSERT_CUDA(cudaDeviceSynchronize());
}

// Capture fails at any wait or allocation, and at work on the default stream.
TEST(Gpu, CapturedOnASideStreamAndReplayedWithNewInputs) {
  cudaStream_t stream = nullptr;
  ASSERT_CUDA(cudaStreamCreate(&stream));
  for (const std::int64_t cols : {128, 4099, 100000}) {
    const Problem problem = random_problem(DType::bfloat16, 5, cols);
    const Plan plan = problem.plan();
    std::vector<Tensor> in;
    std::vector<Tensor> out;
    for (const TensorDesc& desc : plan.inputs()) in.push_back(on_gpu(desc));
    for (const TensorDesc& desc : plan.outputs()) out.push_back(on_gpu(desc));
    Tensor workspace = on_gpu({DType::uint8, {std::int64_t(plan.workspace_size())}});

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    plan.run({in[0].data(), in[1].data(), in[2].data()},
             {out[0].data(), out[1].data(), out[2].data(), out[3].data()},
             {.workspace = {static_cast<std::byte*>(workspace.data()), workspace.size_bytes()},
              .stream = stream});
    ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&replay, graph, 0));

    for (const double scale : {1.0, 7.0}) {
      const Problem fed = random_problem(DType::bfloat16, 5, cols, {}, scale);
      for (std::size_t i = 0; i < in.size(); ++i)
        copy(in[i].data(), fed.inputs[i].data(), in[i].size_bytes());
      ASSERT_CUDA(cudaGraphLaunch(replay, stream));
      const Tensors got = fed.new_outputs();
      for (std::size_t i = 0; i < out.size(); ++i)
        copy(got[i].data(), out[i].data(), out[i].size_bytes());
      EXPECT_TRUE(same_bits(bits_of(got), bits_of(fed.run()))) << cols;
    }
    ASSERT_CUDA(cudaGraphExecDestroy(replay));
    ASSERT_CUDA(cudaGraphDestroy(graph));
  }
  ASSERT_CUDA(cudaStreamDestroy(stream));
}

TEST(Gpu, TheHostsMemoryIsRefusedAndSoIsTooMuch) {
  const std::vector<float> host(8);
  const TensorDesc desc{DType::float32, {8}, {}, Format::nd, device_under_test()};
  EXPECT_TRUE(refused(
      [&] {
        rms_norm({host.data(), desc}, {});
      },
      ErrorCode::invalid_argument, "x is said to be on cuda:0, but its address is not"));
  EXPECT_TRUE(refused(
      [] {
        on_gpu({DType::int8, {1 << 30, 1 << 20}});
      },
      ErrorCode::out_of_memory, "no memory"));
  check_everywhere(random_problem(DType::float16, 3, 8));
}

TEST(Gpu, Past2To31ElementsAndRows) {
  for (const Dims& shape : {Dims{4194305, 512}, Dims{2, 1073741828, 1}, Dims{3, 1073741824}}) {
    Tensor x = on_gpu({DType::float16, shape});
    const std::int64_t cols = shape[shape.size() - 1];
    const std::vector<Float16> twos(std::min<std::int64_t>(cols, 512), Float16(2));
    void* end = static_cast<Float16*>(x.data()) + x.size_bytes() / 2 - twos.size();
    ASSERT_CUDA(cudaMemset(x.data(), 0, x.size_bytes()));
    copy(end, twos.data(), 2 * twos.size());
    call_into("RmsNorm", {x, {}}, {x, {}}, {{"epsilon", 1e-30}});

    std::vector<Float16> y(twos.size() + 1);
    copy(y.data(), static_cast<Float16*>(end) - 1, 2 * y.size());
    EXPECT_EQ(float(y.front()), 0);
    EXPECT_EQ(float(y.back()), float(Float16(std::sqrt(double(cols) / double(twos.size())))));
  }
}

}  // namespace
}  // namespace normfuse::test
