// Runs the operators' tests on CUDA, but for those that are about the CPU.
#include <gmock/gmock.h>

int main(int count, char** arguments) {
  testing::InitGoogleMock(&count, arguments);
  const std::string chosen = GTEST_FLAG_GET(filter);
  GTEST_FLAG_SET(filter, chosen + (chosen.find('-') == std::string::npos ? "-" : ":") +
                             // Its threads and caches.
                             "*Threads*:Gradient.FewWideRows*:"
                             // They call functions on tensors in the host's memory.
                             "Composition.*:WithStride.*:Overlap.*:Large.*:"
                             "*Function*Pass*:Gradient.Matches*:Quantize.EveryPair*:Cast.ToFloat8*:"
                             "Cast.KnownValues:Cast.Whatever*:Cast.InPlace*:Cast.Errors");
  return RUN_ALL_TESTS();
}
