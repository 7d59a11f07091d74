#include "measure/limit.h"

#include <algorithm>
#include <array>

#include "cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "measure/limit.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "core/parallel.h"
#include "cpu/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::measure::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using MoveLines = void (*)(const Traffic&, std::int64_t, std::int64_t);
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
template <bool kStream, bool kFetch, int kReads, int kWeights, int kWrites, bool kWide>
void move_lines(const Traffic& traffic, std::int64_t first, std::int64_t last) {
  const hn::CappedTag<Lane, kLineLanes> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const auto* in = static_cast<const Lane*>(traffic.reads.front());
  const auto* other_in = static_cast<const Lane*>(traffic.reads.back());
  const auto* gamma = static_cast<const Lane*>(traffic.weights.front());
  const auto* beta = static_cast<const Lane*>(traffic.weights.back());
  auto* out = static_cast<Lane*>(traffic.writes.front());
  auto* other_out = static_cast<Lane*>(traffic.writes.back());
  auto* wide = static_cast<Lane*>(traffic.twice_as_wide);
  const std::int64_t row_lines = traffic.row_bytes / 64;
  for (std::int64_t line = first, column = first % row_lines; line < last; column = 0) {
    for (const std::int64_t end = std::min(last, line + row_lines - column); line < end;
         ++line, ++column) {
      const std::int64_t i = line * kLineLanes;
      if (kFetch) cpu::prefetch_ahead<64, kReads>(in + i);
      if (kFetch && kReads == 2) cpu::prefetch_ahead<64, kReads>(other_in + i);
      // Lanes, because SVE vectors cannot be array elements; the compiler keeps them in registers.
      HWY_ALIGN std::array<Lane, kLineLanes> mixed;
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < kLineLanes; j += lanes) {
        auto v = hn::Load(d, in + i + j);
        // Beyond the caches the weights are no traffic. Yet where they happened to lie just behind
        // an output in its page, each load would wait for a streaming store, at half the speed.
        if (!kStream) v = hn::Xor(v, hn::Load(d, gamma + column * kLineLanes + j));
        if (kReads == 2) v = hn::Xor(v, hn::Load(d, other_in + i + j));
        if (!kStream && kWeights == 2) v = hn::Xor(v, hn::Load(d, beta + column * kLineLanes + j));
        hn::Store(v, d, &mixed[j]);
      }
      const auto put_line = [&](Lane* to) HWY_ATTR {
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < kLineLanes; j += lanes)
          put<kStream>(d, hn::Load(d, &mixed[j]), to + j);
      };
      put_line(out + i);
      if (kWrites == 2) put_line(other_out + i);
      if (kWide) put_line(wide + 2 * i);
      if (kWide) put_line(wide + 2 * i + kLineLanes);
    }
  }
  if (kStream) hwy::FlushStream();
}

// One tensor after another, a page at a time. Loads then never wait for stores that only seem to
// have their address, which can cost the loop above more than an operator's arithmetic does.
void move_in_turns(const Traffic& traffic, std::int64_t first, std::int64_t last) {
  const hn::CappedTag<Lane, kLineLanes> d;
  const std::int64_t row_lines = traffic.row_bytes / 64;
  for (std::int64_t lines = 0; first < last; first += lines) {
    lines = std::min({last - first, row_lines - first % row_lines, std::int64_t{64}});
    auto v = hn::Zero(d);
    const auto for_each_vector = [&](const void* tensor, std::int64_t line,
                                     const auto& visit) HWY_ATTR {
      Lane* at = static_cast<Lane*>(const_cast<void*>(tensor)) + line * kLineLanes;
#pragma GCC unroll 4
      for (Lane* end = at + lines * kLineLanes; at < end; at += hn::Lanes(d)) visit(at);
    };
    const auto read = [&](const Lane* from) HWY_ATTR { v = hn::Xor(v, hn::Load(d, from)); };
    const auto write = [&](Lane* to) HWY_ATTR { hn::Store(v, d, to); };
    for (const void* input : traffic.reads) for_each_vector(input, first, read);
    for (const void* weights : traffic.weights) for_each_vector(weights, first % row_lines, read);
    for (const void* output : traffic.writes) for_each_vector(output, first, write);
    if (traffic.twice_as_wide == nullptr) continue;
    for_each_vector(traffic.twice_as_wide, 2 * first, write);
    for_each_vector(traffic.twice_as_wide, 2 * first + lines, write);
  }
}

template <bool kStream, bool kFetch>
MoveLines loop_with(const Traffic& traffic) {
  const bool has_beta = traffic.weights.size() == 2;
  if (traffic.twice_as_wide != nullptr) return move_lines<kStream, kFetch, 2, 1, 2, true>;
  if (traffic.writes.size() == 2) {
    return has_beta ? move_lines<kStream, kFetch, 2, 2, 2, false>
                    : move_lines<kStream, kFetch, 2, 1, 2, false>;
  }
  if (traffic.reads.size() == 2) return move_lines<kStream, kFetch, 2, 1, 1, false>;
  return has_beta ? move_lines<kStream, kFetch, 1, 2, 1, false>
                  : move_lines<kStream, kFetch, 1, 1, 1, false>;
}

// A block is 64 elements, and so as many lines of each tensor as its elements have bytes.
template <bool kStream, bool kFetch>
void move_blocks(const MappedTraffic& traffic, std::int64_t first, std::int64_t last) {
  const hn::CappedTag<Lane, kLineLanes> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const MappedTraffic::Operand a = traffic.reads.front();
  const MappedTraffic::Operand b =
      traffic.reads.size() == 2 ? traffic.reads[1] : MappedTraffic::Operand{};
  const MappedTraffic::Operand out = traffic.writes.front();
  const MappedTraffic::Operand other_out =
      traffic.writes.size() == 2 ? traffic.writes[1] : MappedTraffic::Operand{};
  for (std::int64_t block = first; block < last; ++block) {
    const auto for_each_vector = [&](MappedTraffic::Operand operand, const auto& visit) HWY_ATTR {
      Lane* line = static_cast<Lane*>(operand.data) + block * operand.element_size * kLineLanes;
      for (std::int64_t i = 0; i < operand.element_size; ++i, line += kLineLanes) {
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < kLineLanes; j += lanes) visit(line + j);
      }
    };
    auto v = hn::Zero(d);
    const auto read = [&](const Lane* from) HWY_ATTR { v = hn::Xor(v, hn::Load(d, from)); };
    for (std::int64_t line = 0; kFetch && line < a.element_size; ++line)
      cpu::prefetch(a.data, (block * a.element_size + line) * 64 + cpu::kPrefetchBytes);
    for_each_vector(a, read);
    for_each_vector(b, read);
    const auto write = [&](Lane* to) HWY_ATTR { put<kStream>(d, v, to); };
    for_each_vector(out, write);
    for_each_vector(other_out, write);
  }
  if (kStream) hwy::FlushStream();
}

}  // namespace

std::vector<decltype(&move_blocks<true, true>)> mapped_loops() {
  return {move_blocks<false, false>, move_blocks<false, true>, move_blocks<true, false>,
          move_blocks<true, true>};
}

std::vector<MoveLines> loops_for(const Traffic& traffic) {
  return {loop_with<false, false>(traffic), move_in_turns, loop_with<true, false>(traffic),
          loop_with<true, true>(traffic)};
}

}  // namespace normfuse::measure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::measure {

namespace {

HWY_EXPORT(loops_for);
HWY_EXPORT(mapped_loops);

template <class AnyTraffic, class Moves>
std::vector<std::function<void()>> all_ways(const AnyTraffic& traffic, std::int64_t count,
                                            int threads, const Moves& moves) {
  std::vector<std::function<void()>> loops;
  for (const auto move : moves) {
    loops.emplace_back([=] { move(traffic, 0, count); });
    if (threads == 1) continue;
    loops.emplace_back([=] {
      parallel_ranges(nullptr, threads, count,
                      [&](std::int64_t first, std::int64_t last) { move(traffic, first, last); });
    });
  }
  return loops;
}

}  // namespace

std::vector<std::function<void()>> limit_loops(const Traffic& traffic, int threads) {
  return all_ways(traffic, traffic.rows * traffic.row_bytes / 64, threads,
                  NORMFUSE_FOR_TARGET(loops_for, cpu::usable_targets().front())(traffic));
}

std::vector<std::function<void()>> limit_loops(const MappedTraffic& traffic, int threads) {
  return all_ways(traffic, traffic.count / 64, threads,
                  NORMFUSE_FOR_TARGET(mapped_loops, cpu::usable_targets().front())());
}

}  // namespace normfuse::measure
#endif
