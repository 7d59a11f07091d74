#include "aclnn/overlap.h"

#include <algorithm>
#include <functional>
#include <map>

namespace normfuse::cann {
namespace {

// For each stride in bytes, the largest first: how many steps of it can be taken.
using Strides = std::map<std::int64_t, std::int64_t, std::greater<>>;

// `reach` is the sum of all the steps from `next` on.
bool can_walk(std::int64_t distance, Strides::const_iterator next, std::int64_t reach) {
  if (distance < 0 || distance > reach) return false;
  const auto [stride, most] = *next;
  if (stride == 1) return true;
  const std::int64_t rest = reach - stride * most;
  for (std::int64_t taken = std::min(most, distance / stride);
       taken >= 0 && distance - taken * stride <= rest; --taken) {
    if (can_walk(distance - taken * stride, std::next(next), rest)) return true;
  }
  return false;
}

}  // namespace

// They do if steps forward along a's axes and backward along b's add up to the distance. Starting
// from the end of each backward axis makes all the steps forward ones.
bool share_a_byte(const TensorDesc& a, const TensorDesc& b, std::int64_t distance) {
  Strides steps;
  std::int64_t reach = 0;
  const auto add_axis = [&](std::int64_t stride, std::int64_t length) {
    if (stride == 0) return;
    steps[std::abs(stride)] += length - 1;
    reach += std::abs(stride) * (length - 1);
    if (stride < 0) distance -= stride * (length - 1);
  };
  for (const auto& [view, sign] : {std::pair(&a, 1), std::pair(&b, -1)}) {
    const auto size = static_cast<std::int64_t>(size_of(view->dtype));
    const Dims strides = strides_of(*view);
    add_axis(sign, size);
    for (std::size_t i = 0; i < strides.size(); ++i) {
      if (view->shape[i] > 1) add_axis(sign * size * strides[i], view->shape[i]);
    }
  }
  return can_walk(distance, steps.begin(), reach);
}

}  // namespace normfuse::cann
