// The emulator must show the faults that it is there to find.
#include "cuda/emulator/block.h"
#include "cuda/kernels.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

using cuda::emulator::settings;

TEST(Emulator, ARemovedBarrierShowsInEitherOrder) {
  // Its mean is large, so it is summed twice, with a barrier each time.
  Problem problem = random_problem("LayerNorm", DType::float32, {2, 4096});
  std::vector<double> x = problem.inputs[0].values();
  for (double& value : x) value += 10;
  problem.inputs[0].fill(x);
  const Bits right = bits_of(problem.run());
  for (const int barrier : {0, 1}) {
    for (const bool in_reverse : {false, true}) {
      settings() = {in_reverse, barrier};
      const auto exit_by_result = [&] { std::_Exit(bits_of(problem.run()) == right ? 0 : 1); };
      EXPECT_DEATH(exit_by_result(), "") << barrier;
    }
  }
  settings() = {};
}

TEST(Emulator, AMisalignedVectorIsAFault) {
  alignas(16) std::array<std::byte, 64> memory{};
  cuda::CastArguments arguments{
      0, 8, &memory[2], &memory[32], CastMode::rint, false, {1, {{{8, 2}}}}};
  const cuda::LoadedKernel packed("Cast", 0,
                                  cuda::find_cast_kernel({DType::float16, DType::bfloat16, true}));
  EXPECT_DEATH(packed.launch(arguments, 1, cuda::kCastThreads, nullptr), "a load is misaligned");
}

TEST(Emulator, TensorsOnTwoGpusAreRefused) {
  const TensorDesc x{DType::float32, {4}, {}, Format::nd, {DeviceKind::cuda, 1}};
  const TensorDesc gamma{DType::float32, {4}, {}, Format::nd, {DeviceKind::cuda, 0}};
  EXPECT_EQ(Plan("RmsNorm", {x, x}).outputs()[1].device, x.device);
  EXPECT_TRUE(refused(
      [&] {
        Plan("RmsNorm", {x, gamma}).tiling();
      },
      ErrorCode::invalid_argument, "gamma is on cuda:0, but must be on cuda:1"));
}

}  // namespace
}  // namespace normfuse::test
