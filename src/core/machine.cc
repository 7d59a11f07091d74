#include "core/machine.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <fstream>
#include <sstream>
#include <string_view>

namespace normfuse {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::ifstream file(path);
  std::getline(file, line);
  return line;
}

// 0 where the text does not start with a number.
std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

int count_cpus(std::string_view hex_mask) {
  int count = 0;
  for (const char& digit : hex_mask) {
    unsigned bits = 0;
    std::from_chars(&digit, &digit + 1, bits, 16);
    count += std::popcount(bits);
  }
  return count;
}

std::optional<int> quota_in(const std::string& folder) {
  const std::string v2 = first_line(folder + "/cpu.max");
  const std::int64_t quota =
      leading_number(v2.empty() ? first_line(folder + "/cpu.cfs_quota_us") : v2);
  const std::int64_t period = leading_number(v2.empty() ? first_line(folder + "/cpu.cfs_period_us")
                                                        : v2.substr(v2.find(' ') + 1));
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, 1 << 20));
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

std::optional<int> read_cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    std::istringstream fields(line);
    std::string hierarchy;
    std::string controllers;
    std::string group;
    std::getline(std::getline(std::getline(fields, hierarchy, ':'), controllers, ':'), group);
    const bool is_v2 = controllers.empty();
    if (!is_v2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;

    // A container may see its own group at the top of the mount, so go all the way up.
    const std::string mount = root + (is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    while (true) {
      const std::optional<int> quota = quota_in(mount + group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      const std::size_t slash = group.rfind('/');
      if (slash == std::string::npos) break;
      group.resize(slash);
    }
  }
  return tightest;
}

bool is_forked_without_exec(const std::string& root) {
  constexpr unsigned kForkNoExec = 0x40;
  // The flags are the seventh field after the name, which may hold spaces and brackets itself.
  const std::string status = first_line(root + "/proc/self/stat");
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string field;
  for (int i = 0; i < 7; ++i) fields >> field;
  return (leading_number(field) & kForkNoExec) != 0;
}

}  // namespace normfuse
