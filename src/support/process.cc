#include "support/process.h"

#include <algorithm>
#include <sstream>

#include "support/system_files.h"

namespace normfuse {
namespace {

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
