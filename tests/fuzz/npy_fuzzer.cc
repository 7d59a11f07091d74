#include "fuzz/parsers.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  normfuse::test::try_npy({reinterpret_cast<const char*>(data), size});
  return 0;
}
