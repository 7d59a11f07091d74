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
template <bool kStream, int kReads, int kWeights, int kWrites, bool kWide>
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
      // Lanes, because SVE vectors cannot be array elements; the compiler keeps them in registers.
      HWY_ALIGN std::array<Lane, kLineLanes> mixed;
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < kLineLanes; j += lanes) {
        auto v = hn::Xor(hn::Load(d, in + i + j), hn::Load(d, gamma + column * kLineLanes + j));
        if (kReads == 2) v = hn::Xor(v, hn::Load(d, other_in + i + j));
        if (kWeights == 2) v = hn::Xor(v, hn::Load(d, beta + column * kLineLanes + j));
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

template <bool kStream>
MoveLines loop_with(const Traffic& traffic) {
  const bool has_beta = traffic.weights.size() == 2;
  if (traffic.twice_as_wide != nullptr) return move_lines<kStream, 2, 1, 2, true>;
  if (traffic.writes.size() == 2) {
    return has_beta ? move_lines<kStream, 2, 2, 2, false> : move_lines<kStream, 2, 1, 2, false>;
  }
  if (traffic.reads.size() == 2) return move_lines<kStream, 2, 1, 1, false>;
  return has_beta ? move_lines<kStream, 1, 2, 1, false> : move_lines<kStream, 1, 1, 1, false>;
}

// A block is 64 elements, and so as many lines of each tensor as its elements have bytes.
template <bool kStream>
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
    for_each_vector(a, read);
    for_each_vector(b, read);
    const auto write = [&](Lane* to) HWY_ATTR { put<kStream>(d, v, to); };
    for_each_vector(out, write);
    for_each_vector(other_out, write);
  }
  if (kStream) hwy::FlushStream();
}

}  // namespace

auto mapped_loop_for(bool stream) -> decltype(&move_blocks<true>) {
  return stream ? move_blocks<true> : move_blocks<false>;
}

MoveLines loop_for(const Traffic& traffic, bool stream) {
  return stream ? loop_with<true>(traffic) : loop_with<false>(traffic);
}

}  // namespace normfuse::measure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::measure {

namespace {

HWY_EXPORT(loop_for);
HWY_EXPORT(mapped_loop_for);

template <class AnyTraffic, class Find>
std::vector<std::function<void()>> all_ways(const AnyTraffic& traffic, std::int64_t count,
                                            int threads, const Find& find_loop) {
  std::vector<std::function<void()>> loops;
  for (const bool stream : {false, true}) {
    const auto move = find_loop(cpu::usable_targets().front(), stream);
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
                  [&](const cpu::Target& target, bool stream) {
                    return NORMFUSE_FOR_TARGET(loop_for, target)(traffic, stream);
                  });
}

std::vector<std::function<void()>> limit_loops(const MappedTraffic& traffic, int threads) {
  return all_ways(traffic, traffic.count / 64, threads, [](const cpu::Target& target, bool stream) {
    return NORMFUSE_FOR_TARGET(mapped_loop_for, target)(stream);
  });
}

}  // namespace normfuse::measure
#endif
