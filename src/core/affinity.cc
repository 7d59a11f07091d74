#include "core/affinity.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <span>

namespace normfuse {
namespace {

template <class Function>
Function* loaded_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// Told to bind its threads, a host's OpenMP pins the main one as soon as it is loaded.
void add_openmp_places(cpu_set_t& cpus) {
  static const bool binds =
      std::ranges::any_of(std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"},
                          [](const char* name) { return std::getenv(name) != nullptr; });
  auto* count_places = binds ? loaded_function<int()>("omp_get_num_places") : nullptr;
  if (count_places == nullptr) return;
  auto* count_cpus = loaded_function<int(int)>("omp_get_place_num_procs");
  auto* list_cpus = loaded_function<void(int, int*)>("omp_get_place_proc_ids");
  std::array<int, CPU_SETSIZE> listed;
  for (int place = 0; place < count_places() && count_cpus(place) <= CPU_SETSIZE; ++place) {
    list_cpus(place, listed.data());
    for (const int cpu : std::span(listed).first(count_cpus(place))) CPU_SET(cpu, &cpus);
  }
}

Affinity read_affinity() {
  cpu_set_t cpus{};
  for (const pid_t thread : {getpid(), 0}) {
    cpu_set_t own;
    // It fails on a machine with more CPUs than a set holds.
    if (sched_getaffinity(thread, sizeof own, &own) != 0) std::ranges::fill(own.__bits, ~0UL);
    CPU_OR(&cpus, &cpus, &own);
  }
  add_openmp_places(cpus);
  return {cpus, CPU_COUNT(&cpus)};
}

}  // namespace

const Affinity& affinity(bool afresh) {
  thread_local struct {
    Affinity found;
    timespec time;
  } last{};
  // This clock needs no system call, and moves once in a tick of the scheduler.
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (afresh || now.tv_nsec != last.time.tv_nsec || now.tv_sec != last.time.tv_sec)
    last = {read_affinity(), now};
  return last.found;
}

}  // namespace normfuse
