#include "measure/limit.h"

#include <algorithm>

#include "cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "measure/limit.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "core/parallel.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::measure::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Lane = std::uint32_t;
constexpr std::int64_t kLineLanes = 16;

template <bool kStream, class D, class V>
HWY_INLINE void put(D d, V v, Lane* to) {
  if constexpr (kStream) {
    hn::Stream(v, d, to);
  } else {
    hn::Store(v, d, to);
  }
}

// Whole aligned lines whatever the width, so ragged rows cost the limit nothing.
template <bool kStream>
void move_lines(const Traffic& traffic, std::int64_t first, std::int64_t last) {
  const hn::CappedTag<Lane, kLineLanes> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const auto* x1 = static_cast<const Lane*>(traffic.x1);
  const auto* x2 = static_cast<const Lane*>(traffic.x2);
  auto* y1 = static_cast<Lane*>(traffic.y1);
  auto* y2 = static_cast<Lane*>(traffic.y2);
  auto* x = static_cast<Lane*>(traffic.x);
  const std::int64_t row_lines = traffic.cols / 32;
  for (std::int64_t line = first, column = first % row_lines; line < last; column = 0) {
    const Lane* gamma = static_cast<const Lane*>(traffic.gamma) + column * kLineLanes;
    const std::int64_t end = std::min(last, line + row_lines - column);
    for (; line < end; ++line, gamma += kLineLanes) {
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < kLineLanes; j += lanes) {
        const std::int64_t i = line * kLineLanes + j;
        const auto a = hn::Load(d, x1 + i);
        const auto b = hn::Xor(hn::Load(d, x2 + i), hn::Load(d, gamma + j));
        put<kStream>(d, a, x + i);
        put<kStream>(d, b, y2 + i);
        put<kStream>(d, a, y1 + 2 * i);
        put<kStream>(d, b, y1 + 2 * i + lanes);
      }
    }
  }
  if (kStream) hwy::FlushStream();
}

}  // namespace

void move_bytes(const Traffic& traffic, bool stream, std::int64_t first, std::int64_t last) {
  (stream ? move_lines<true> : move_lines<false>)(traffic, first, last);
}

}  // namespace normfuse::measure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::measure {

HWY_EXPORT(move_bytes);

std::vector<std::function<void()>> limit_loops(const Traffic& traffic, int threads) {
  const auto move = NORMFUSE_FOR_TARGET(move_bytes, cpu::usable_targets().front());
  const std::int64_t lines = traffic.rows * traffic.cols / 32;
  std::vector<std::function<void()>> loops;
  for (const bool stream : {false, true}) {
    loops.emplace_back([=] { move(traffic, stream, 0, lines); });
    if (threads == 1) continue;
    loops.emplace_back([=] {
      parallel_ranges(nullptr, threads, lines, [&](std::int64_t first, std::int64_t last) {
        move(traffic, stream, first, last);
      });
    });
  }
  return loops;
}

}  // namespace normfuse::measure
#endif
