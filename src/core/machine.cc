#include "core/machine.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <string_view>

#include "support/system_files.h"

namespace normfuse {
namespace {

int count_cpus(std::string_view hex_mask) {
  int count = 0;
  for (const char& digit : hex_mask) {
    unsigned bits = 0;
    std::from_chars(&digit, &digit + 1, bits, 16);
    count += std::popcount(bits);
  }
  return count;
}

}  // namespace

// From sysfs, since sysconf reports the whole socket's last level on CPUs made of chiplets.
Caches read_caches(const std::string& root) {
  Caches found;
  for (int index = 0;; ++index) {
    const std::string folder =
        root + "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    const std::int64_t level = leading_number(first_line(folder + "/level"));
    if (level == 0) return found;
    const std::int64_t bytes = leading_number(first_line(folder + "/size")) << 10;
    if (bytes <= 0 || first_line(folder + "/type") == "Instruction") continue;
    if (level == 1) found.level1 = bytes;
    if (level == 2) found.level2 = bytes;
    if (level >= 2) {
      found.last_level = bytes;
      found.cpus_per_last_level = std::max(count_cpus(first_line(folder + "/shared_cpu_map")), 1);
    }
  }
}

const Caches& caches() {
  static const Caches found = [] {
    Caches read = read_caches("");
#if defined(__x86_64__)
    // Intel's few desktop CPUs with AVX-512 have a ring, and at most 24 MiB on it.
    __builtin_cpu_init();
    read.is_last_level_distant = __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f") &&
                                 read.last_level > (24 << 20);
#endif
    return read;
  }();
  return found;
}

}  // namespace normfuse
