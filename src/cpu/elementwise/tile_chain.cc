#include "cpu/elementwise/tile_chain.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "core/layout.h"
#include "core/parallel.h"
#include "support/inline_vector.h"

namespace normfuse::cpu {
namespace {

// Small enough that reading, computing and writing overlap in the core's window.
constexpr std::int64_t kMostTile = 512;
constexpr std::int64_t kBufferBytes = 24 << 10;
static_assert((2 * TileChain::kMostInputs + 2) * kSpanBlock * sizeof(double) <= kBufferBytes);

// The next `count` elements, dense and padded to whole blocks: where they lie, or else in `buffer`.
const std::byte* fetch(const std::byte* base, const StridedWalk& walk, StridedWalk::Cursor& cursor,
                       std::int64_t size, std::int64_t count, std::byte* buffer) {
  const std::int64_t stride = walk.run_strides()[0];
  const std::int64_t padding = -count & (kSpanBlock - 1);
  if (stride == size && padding == 0 && count <= cursor.left_in_run()) {
    const std::byte* elements = base + cursor.offsets()[0];
    cursor.advance(count);
    return elements;
  }
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t part = std::min(count - done, cursor.left_in_run());
    copy_strided(base + cursor.offsets()[0], stride, size, part, buffer + done * size);
    cursor.advance(part);
    done += part;
  }
  if (padding > 0) std::memset(buffer + count * size, 0, padding * size);
  return buffer;
}

}  // namespace

TileChain::TileChain(ListView<TensorDesc> inputs, const TensorDesc& output, std::vector<Step> steps,
                     const Tiling& tiling, const Target& target)
    : steps_(std::move(steps)),
      tiling_(tiling),
      stream_(find_stream_copy(target, tiling.streaming)),
      output_size_(element_size(output)) {
  std::size_t widest = 1;
  inputs_.reserve(inputs.size());
  for (const TensorDesc& input : inputs) {
    inputs_.push_back({StridedWalk(output.shape, {input}), element_size(input)});
    widest = std::max(widest, size_of(input.dtype));
  }
  for (const Step& step : steps_) widest = std::max(widest, size_of(step.result));
  const std::size_t bytes_per_element = std::max<std::size_t>(share_buffers() * widest, 1);
  tile_ = std::min<std::int64_t>(kMostTile, std::bit_floor(kBufferBytes / bytes_per_element));
  if (tiling.streaming)
    tile_ = std::min(tile_, SequentialOutput::kMostStreamedBytes / output_size_);
  buffer_bytes_ = tile_ * static_cast<std::int64_t>(widest);
}

// Each input has its own. A result takes one that nothing will read again.
std::size_t TileChain::share_buffers() {
  std::vector<std::size_t> last_reader(inputs_.size() + steps_.size());
  for (std::size_t i = 0; i < steps_.size(); ++i)
    last_reader[steps_[i].a] = last_reader[steps_[i].b] = i;
  std::size_t count = 0;
  while (count < inputs_.size()) buffers_.push_back(count++);
  std::vector<std::size_t> unused;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (unused.empty()) unused.push_back(count++);
    buffers_.push_back(unused.back());
    unused.pop_back();
    const Step& step = steps_[i];
    if (last_reader[step.a] == i) unused.push_back(buffers_[step.a]);
    if (last_reader[step.b] == i && step.b != step.a) unused.push_back(buffers_[step.b]);
  }
  return count;
}

void TileChain::run(InputData inputs, OutputData outputs, const Context& context) const {
  const std::int64_t count = inputs_.front().walk.count();
  if (count == 0) return;
  parallel_ranges(context.pool, tiling_.threads, (count - 1) / tile_ + 1,
                  [&](std::int64_t first, std::int64_t last) {
                    run_range(inputs, first * tile_, std::min(last * tile_, count),
                              static_cast<std::byte*>(outputs[0]));
                  });
}

void TileChain::run_range(InputData inputs, std::int64_t first, std::int64_t last,
                          std::byte* to) const {
  alignas(64) std::array<std::byte, kBufferBytes> memory;
  const auto buffer_of = [&](std::size_t operand) {
    return &memory[buffers_[operand] * buffer_bytes_];
  };
  InlineVector<StridedWalk::Cursor, kMostInputs> cursors;
  for (const Input& input : inputs_) cursors.push_back({input.walk, first});
  SequentialOutput output(to + first * output_size_, stream_);
  std::array<const std::byte*, kMostInputs + kMostSteps> operands;
  for (; first < last; first += tile_) {
    const std::int64_t count = std::min(tile_, last - first);
    const std::int64_t padded = (count + kSpanBlock - 1) & -kSpanBlock;
    std::size_t operand = 0;
    for (const auto& [walk, size] : inputs_) {
      operands[operand] = fetch(static_cast<const std::byte*>(inputs[operand]), walk,
                                cursors[operand], size, count, buffer_of(operand));
      ++operand;
    }
    for (const Step& step : steps_) {
      std::byte* result =
          &step == &steps_.back() && padded == count ? output.room() : buffer_of(operand);
      step.span.function(operands[step.a], operands[step.b], result, padded, step.span.settings);
      operands[operand++] = result;
    }
    if (padded != count) std::memcpy(output.room(), buffer_of(operand - 1), count * output_size_);
    output.commit(count * output_size_);
  }
}

}  // namespace normfuse::cpu
