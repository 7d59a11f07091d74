#include "cpu/targets.h"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "support/environment.h"
#include "support/fail.h"

namespace normfuse::cpu {
namespace {

#if HWY_ARCH_X86
// SSE4 is not compiled, but is a valid cap.
constexpr std::array<std::string_view, 5> kNames{"avx512", "avx2", "sse4", "ssse3", "scalar"};
constexpr std::array<std::int64_t, 5> kBits{HWY_AVX3, HWY_AVX2, HWY_SSE4, HWY_SSSE3,
                                            HWY_EMU128 | HWY_SCALAR};
#else
constexpr std::array<std::string_view, 3> kNames{"sve", "neon", "scalar"};
constexpr std::array<std::int64_t, 3> kBits{HWY_SVE, NORMFUSE_NEON, HWY_EMU128 | HWY_SCALAR};
#endif

std::size_t table_index_of(std::int64_t bit) {
  if ((HWY_TARGETS & (HWY_TARGETS - 1)) == 0) return 0;
  hwy::ChosenTarget chosen;
  chosen.Update(bit);
  return chosen.GetIndex();
}

std::vector<Target> detect_targets() {
  const std::size_t cap = environment_choice("NORMFUSE_TARGET", kNames).value_or(0);
  const std::int64_t runnable = (hwy::SupportedTargets() | HWY_STATIC_TARGET) & HWY_TARGETS;
  std::vector<Target> found;
  for (std::size_t i = cap; i < kNames.size(); ++i) {
    const std::int64_t bit = kBits[i] & runnable;
    if (bit != 0) found.push_back({kNames[i], table_index_of(bit)});
  }
  if (found.empty()) {
    fail(ErrorCode::invalid_environment, "NORMFUSE_TARGET is \"", kNames[cap],
         "\", but this build was compiled for newer CPUs only");
  }
  return found;
}

}  // namespace

const std::vector<Target>& usable_targets() {
  // Never destroyed, so that calls from other static destructors still work.
  static const auto* const found = new std::vector<Target>(detect_targets());
  return *found;
}

const Target& find_target(std::string_view name, std::string_view op) {
  const std::vector<Target>& all = usable_targets();
  if (name.empty()) return all.front();
  const auto found = std::ranges::find(all, name, &Target::name);
  if (found != all.end()) return *found;
  std::vector<std::string_view> names(all.size());
  std::ranges::transform(all, names.begin(), &Target::name);
  fail(ErrorCode::unsupported, op, ": the target is \"", name, "\", but here it must be ",
       join(names));
}

}  // namespace normfuse::cpu
