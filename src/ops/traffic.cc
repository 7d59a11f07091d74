#include "ops/traffic.h"

#include <algorithm>

#include "core/layout.h"
#include "core/parallel.h"

namespace normfuse {
namespace {

double bytes_in(std::span<const TensorDesc> descs) {
  double bytes = 0;
  for (const TensorDesc& desc : descs) {
    bytes += static_cast<double>(size_bytes(desc));
  }
  return bytes;
}

}  // namespace

int threads_worth(double bytes, double least_each, std::int64_t available) {
  return static_cast<int>(std::max(std::min(bytes / least_each, double(available)), 1.0));
}

bool exceeds_caches(double bytes, const Caches& caches, int threads) {
  const int last_levels = (threads - 1) / caches.cpus_per_last_level + 1;
  // The last level is never ours alone. Several threads wait for memory more than one does, so for
  // them it pays even when only a part stays in it.
  const double share = caches.is_last_level_distant ? 0.125 : threads > 1 ? 0.8 : 0.5;
  const double room = share * double(caches.last_level) * last_levels;
  return bytes > std::max(room, double(caches.level2) * threads);
}

SinglePass::SinglePass(std::string_view op, ListView<TensorDesc> inputs,
                       ListView<TensorDesc> outputs, const PlanOptions& options)
    : target(cpu::find_target(options.target, op)) {
  const double bytes = bytes_in(inputs) + bytes_in(outputs);
  const int threads = threads_worth(bytes, kLeastBytesPerThread,
                                    options.threads != 0 ? options.threads : kMaxThreads);
  const int expected = std::min(threads, options.threads != 0 ? options.threads : usable_workers());
  const Dims& shape = outputs.front().shape;
  const std::size_t leading = shape.empty() ? 0 : shape.size() - 1;
  tiling = {.rows = count_elements(shape, 0, leading),
            .cols = count_elements(shape, leading, shape.size()),
            .reason = "the operator has no other",
            .threads = threads,
            .streaming = options.streaming.value_or(exceeds_caches(bytes, caches(), expected)),
            .target = target.name};
}

}  // namespace normfuse
