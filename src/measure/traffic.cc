#include "measure/traffic.h"

#include <algorithm>

#include "core/layout.h"
#include "measure/limit.h"

namespace normfuse::measure {
namespace {

constexpr std::int64_t kLine = 64;

// Whether `limit_loops` has a loop for just that.
bool is_served(const Traffic& traffic) {
  const std::size_t reads = traffic.reads.size();
  const std::size_t weights = traffic.weights.size();
  const std::size_t writes = traffic.writes.size();
  if (traffic.row_bytes < kLine || weights < 1 || weights > 2 || reads < 1 || reads > 2)
    return false;
  if (traffic.twice_as_wide != nullptr) return reads == 2 && weights == 1 && writes == 2;
  return writes == 2 ? reads == 2 : writes == 1 && (reads == 1 || weights == 1);
}

}  // namespace

Limit limit_of(const std::vector<ConstTensorView>& inputs, const std::vector<TensorView>& outputs,
               std::int64_t rows, std::int64_t cols, int threads) {
  const std::int64_t count = rows * cols;
  const std::int64_t size = element_size(inputs.front().desc);
  Limit limit;
  Traffic norm{.reads = {}, .weights = {}, .writes = {}, .rows = rows, .row_bytes = cols * size};
  MappedTraffic mapped{.reads = {}, .writes = {}, .count = count};
  bool fits_norm = true;
  bool fits_mapped = true;
  for (const auto& [data, desc] : inputs) {
    if (is_absent(desc)) continue;
    limit.bytes += static_cast<double>(size_bytes(desc));
    const std::int64_t elements = count_elements(desc.shape);
    if (reinterpret_cast<std::uintptr_t>(data) % kLine != 0) fits_norm = fits_mapped = false;
    if (elements == cols && desc.shape.size() < inputs.front().desc.shape.size() &&
        element_size(desc) >= size) {
      norm.weights.push_back(data);
    } else if (elements >= count) {
      fits_norm = fits_norm && element_size(desc) == size;
      norm.reads.push_back(data);
      mapped.reads.push_back({const_cast<void*>(data), element_size(desc)});
    }
  }
  for (const auto& [data, desc] : outputs) {
    limit.bytes += static_cast<double>(size_bytes(desc));
    // Statistics and weight gradients, which with one row are as long as it.
    if (outputs.size() > 1 && (desc.shape != inputs.front().desc.shape || cols == 1)) continue;
    mapped.writes.push_back({data, element_size(desc)});
    if (element_size(desc) == size) {
      norm.writes.push_back(data);
    } else {
      fits_norm = fits_norm && element_size(desc) == 2 * size && norm.twice_as_wide == nullptr;
      norm.twice_as_wide = data;
    }
  }
  // Padding that is read or written is work that no loop here would do.
  const auto elements_of = [](const auto& view) { return count_elements(view.desc.shape); };
  const bool is_padded = inputs.size() == 1 && elements_of(inputs[0]) != elements_of(outputs[0]);
  if (count < kLine || is_padded) return limit;
  if (fits_norm && is_served(norm)) {
    limit.loops = limit_loops(norm, threads);
  } else if (fits_mapped && !mapped.writes.empty() && mapped.writes.size() <= 2 &&
             !mapped.reads.empty() && mapped.reads.size() <= 2) {
    limit.loops = limit_loops(mapped, threads);
  }
  return limit;
}

}  // namespace normfuse::measure
