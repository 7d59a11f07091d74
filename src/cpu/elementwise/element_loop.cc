#include "cpu/elementwise/element_loop.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/layout.h"
#include "core/parallel.h"

namespace normfuse::cpu {
namespace {

// Elements that are staged at a time.
constexpr std::int64_t kTile = 512;
// Shorter runs are gathered into tiles, since each would be mostly tail.
constexpr std::int64_t kLeastRun = 4 * kSpanBlock;

template <std::int64_t kCount>
struct alignas(64) Staging : std::array<std::byte, kCount * sizeof(double)> {};

}  // namespace

ElementLoop::ElementLoop(ListView<TensorDesc> inputs, const TensorDesc& output,
                         const SpanChain& chain, const Tiling& tiling, const Target& target)
    : walk_(output.shape, inputs),
      chain_(chain),
      tiling_(tiling),
      stream_(find_stream_copy(target, tiling.streaming)),
      input_count_(inputs.size()),
      output_size_(element_size(output)),
      piece_(tiling.streaming ? SequentialOutput::kMostStreamedBytes / output_size_
                              : std::numeric_limits<std::int64_t>::max()) {
  const bool has_good_runs =
      walk_.run_length() >= kLeastRun || walk_.run_length() % kSpanBlock == 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorDesc& input = inputs[i];
    input_sizes_[i] = element_size(input);
    if (count_elements(input.shape) == walk_.count() && is_dense(input, input.shape.size())) {
      feeds_[i] = Feed::dense;
    } else if (has_good_runs && walk_.run_strides()[i] == input_sizes_[i]) {
      feeds_[i] = Feed::by_run;
    } else {
      feeds_[i] = Feed::gathered;
      piece_ = std::min(piece_, kTile);
    }
  }
  if (chain.second.function != nullptr) piece_ = std::min(piece_, kTile);
}

void ElementLoop::run_part(BatchPart part, InputData inputs, OutputData outputs,
                           const Context& context) const {
  const std::int64_t count = part.of(walk_.count());
  if (count == 0) return;
  const Sources base{static_cast<const std::byte*>(inputs.front()),
                     static_cast<const std::byte*>(inputs.back())};
  parallel_ranges(context.pool, tiling_.threads, (count - 1) / kSpanBlock + 1,
                  [&](std::int64_t first, std::int64_t last) {
                    run_range(base, first * kSpanBlock, std::min(last * kSpanBlock, count),
                              static_cast<std::byte*>(outputs[0]));
                  });
}

void ElementLoop::run_range(const Sources& base, std::int64_t first, std::int64_t last,
                            std::byte* to) const {
  const auto any_is = [&](Feed feed) { return feeds_[0] == feed || feeds_[1] == feed; };
  const bool ends_with_runs = any_is(Feed::by_run);
  const bool walks = ends_with_runs || any_is(Feed::gathered);
  std::array<Staging<kTile>, kMostInputs> staging;
  SequentialOutput output(to + first * output_size_, stream_);
  StridedWalk::Cursor cursor(walk_, walks ? first : 0);
  for (std::int64_t count = 0; first < last; first += count) {
    count = std::min(piece_, last - first);
    if (ends_with_runs) count = std::min(count, cursor.left_in_run());
    Sources from{};
    for (std::size_t i = 0; i < input_count_; ++i) {
      from[i] = feeds_[i] == Feed::dense    ? base[i] + first * input_sizes_[i]
                : feeds_[i] == Feed::by_run ? base[i] + cursor.offsets()[i]
                                            : staging[i].data();
    }
    for (std::int64_t done = 0; walks && done < count;) {
      const std::int64_t part = std::min(count - done, cursor.left_in_run());
      for (std::size_t i = 0; i < input_count_; ++i) {
        if (feeds_[i] != Feed::gathered) continue;
        copy_strided(base[i] + cursor.offsets()[i], walk_.run_strides()[i], input_sizes_[i], part,
                     &staging[i][done * input_sizes_[i]]);
      }
      cursor.advance(part);
      done += part;
    }
    apply(from, output.room(), count);
    output.commit(count * output_size_);
  }
}

// The tail goes through buffers, so that no byte past a tensor is touched.
void ElementLoop::apply(const Sources& from, std::byte* to, std::int64_t count) const {
  const std::int64_t tail = count % kSpanBlock;
  const std::int64_t whole = count - tail;
  if (whole > 0) apply_blocks(from, to, whole);
  if (tail == 0) return;
  std::array<Staging<kSpanBlock>, kMostInputs + 1> buffers;
  for (std::size_t i = 0; i < input_count_; ++i) {
    std::memset(buffers[i].data(), 0, kSpanBlock * input_sizes_[i]);
    std::memcpy(buffers[i].data(), from[i] + whole * input_sizes_[i], tail * input_sizes_[i]);
  }
  apply_blocks({buffers[0].data(), buffers[1].data()}, buffers[2].data(), kSpanBlock);
  std::memcpy(to + whole * output_size_, buffers[2].data(), tail * output_size_);
}

void ElementLoop::apply_blocks(const Sources& from, std::byte* to, std::int64_t count) const {
  const auto& [first, second] = chain_;
  if (second.function == nullptr)
    return first.function(from[0], from[1], to, count, first.settings);
  alignas(64) std::array<float, kTile> between;
  first.function(from[0], from[1], between.data(), count, first.settings);
  second.function(between.data(), nullptr, to, count, second.settings);
}

}  // namespace normfuse::cpu
