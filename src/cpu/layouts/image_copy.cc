#include "cpu/layouts/image_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/layout.h"
#include "core/machine.h"
#include "core/parallel.h"
#include "cpu/layouts/strided_walk.h"
#include "cpu/prefetch.h"

namespace normfuse::cpu {
namespace {

constexpr std::int64_t kLineBytes = 64;
// Small tiles keep reads and writes mixed.
constexpr std::int64_t kTileBytes = 2048;
constexpr std::int64_t kMostTileBytes = 4 * kTileBytes;
// A tile's extent along the channels: one vector where they are only read in sequence, and enough
// to stream well where they are written in sequence.
constexpr std::int64_t kReadRunBytes = 16;
constexpr std::int64_t kWriteRunBytes = 256;
// The same for a patch.
constexpr std::int64_t kPatchRunBytes = 512;

std::int64_t parts_of(std::int64_t count, std::int64_t each) { return (count + each - 1) / each; }

}  // namespace

ImageLayout::ImageLayout(const TensorDesc& desc) : format(desc.format) {
  const auto stride = [&](std::size_t axis) -> std::int64_t {
    if (!desc.strides.empty()) return broadcast_stride_bytes(desc, desc.shape.size() - axis);
    return strides_of(desc)[axis] * element_size(desc);
  };
  const std::size_t row_axis = format == Format::nhwc ? 1 : 2;
  const std::size_t channel_axis = format == Format::nchw ? 1 : desc.shape.size() - 1;
  images = desc.shape[0];
  height = desc.shape[row_axis];
  width = desc.shape[row_axis + 1];
  block = desc.shape[channel_axis];
  image_stride = stride(0);
  block_stride = format == Format::nc1hwc0 ? stride(1) : 0;
  channel_stride = stride(channel_axis);
  row_stride = stride(row_axis);
  pixel_stride = width == 1 ? row_stride : stride(row_axis + 1);
}

ImageCopy::ImageCopy(const TensorDesc& from, const TensorDesc& to, std::int64_t channels,
                     const Tiling& tiling, const Target& target)
    : from_(from),
      to_({to.dtype, to.shape, {}, to.format}),
      tiling_(tiling),
      size_(element_size(to)),
      copy_matrix_(find_matrix_copier(target, size_)),
      stream_(find_stream_copy(target, tiling.streaming)),
      channels_(channels),
      padded_channels_(parts_of(channels_, to_.block) * to_.block),
      strips_per_image_(from_.row_stride == from_.width * from_.pixel_stride ? 1 : from_.height),
      pixels_(from_.height * from_.width / strips_per_image_),
      tile_(choose_tile()),
      patch_(choose_patch()),
      patches_{parts_of(padded_channels_, patch_.channels), parts_of(pixels_, patch_.pixels)} {}

ImageCopy::Extent ImageCopy::choose_tile() const {
  std::int64_t channels = (to_.format == Format::nchw ? kReadRunBytes : kWriteRunBytes) / size_;
  if (to_.format == Format::nc1hwc0) {
    // A tile lies within one block.
    channels = std::min(channels, to_.block);
    while (to_.block % channels != 0) --channels;
  }
  channels = std::min(channels, padded_channels_);
  // Each block of the input is a copy of its own, which needs some length to pay.
  const std::int64_t blocks =
      std::min(parts_of(channels, from_.block), kMostTileBytes / kTileBytes);
  std::int64_t pixels = blocks * kTileBytes / size_ / channels;
  if (to_.format != Format::nchw) {
    // Within the caches, what counts is the cost of starting a tile.
    if (stream_ == nullptr) pixels = kMostTileBytes / size_ / channels;
  } else if (pixels * std::abs(from_.pixel_stride) > caches().level1) {
    // The next tiles read the same lines, which would have left L1.
    pixels = std::min(pixels, kWriteRunBytes / size_);
  }
  const std::int64_t line = kLineBytes / size_;
  return {channels, pixels > line ? pixels / line * line : pixels};
}

// Whole tiles, of about the size of L1. Larger ones measure slower.
ImageCopy::Extent ImageCopy::choose_patch() const {
  const std::int64_t elements = caches().level1 / size_;
  std::int64_t channels = kPatchRunBytes / size_;
  if (from_.format != Format::nhwc && to_.format != Format::nhwc) {
    // Both sides are in sequence along the pixels of one block.
    channels = std::min(channels, from_.format == Format::nchw ? to_.block : from_.block);
  }
  channels = std::min(std::max(channels, elements / pixels_), padded_channels_);
  channels = parts_of(channels, tile_.channels) * tile_.channels;
  return {channels,
          std::max<std::int64_t>(parts_of(elements / channels, tile_.pixels), 1) * tile_.pixels};
}

ImageCopy::Region ImageCopy::patch_at(std::int64_t index, const std::byte* from,
                                      std::byte* to) const {
  const std::int64_t channel = index % patches_.channels * patch_.channels;
  index /= patches_.channels;
  const std::int64_t pixel = index % patches_.pixels * patch_.pixels;
  const std::int64_t strip = index / patches_.pixels;
  const auto offset_in = [&](const ImageLayout& layout) {
    return strip / strips_per_image_ * layout.image_stride +
           strip % strips_per_image_ * layout.row_stride + pixel * layout.pixel_stride;
  };
  return {from + offset_in(from_),
          to + offset_in(to_),
          channel,
          {std::min(patch_.channels, padded_channels_ - channel),
           std::min(patch_.pixels, pixels_ - pixel)}};
}

// The patch's input, in the order of memory.
RunPrefetcher ImageCopy::prefetcher_of(const Region& patch) const {
  const std::int64_t channels = std::min(patch.extent.channels, channels_ - patch.channel);
  const std::int64_t pixels = patch.extent.pixels;
  if (channels <= 0) return {};
  const std::byte* first = patch.from + from_.offset_of(patch.channel);
  if (from_.pixel_stride == size_ && from_.format != Format::nc1hwc0)
    return {first, channels, pixels * size_, from_.channel_stride};
  if (from_.channel_stride != size_) return {};
  if (from_.pixel_stride == from_.block * size_ && channels >= from_.block) {
    return {first, parts_of(channels, from_.block), pixels * from_.pixel_stride,
            from_.block_stride};
  }
  return {first, pixels, std::min(channels, from_.block) * size_, from_.pixel_stride};
}

void ImageCopy::run_part(BatchPart part, InputData inputs, OutputData outputs,
                         const Context& context) const {
  const auto patch = [&](std::int64_t index) {
    return patch_at(index, static_cast<const std::byte*>(inputs[0]),
                    static_cast<std::byte*>(outputs[0]));
  };
  const std::int64_t count =
      part.of(from_.images) * strips_per_image_ * patches_.channels * patches_.pixels;
  parallel_ranges(context.pool, tiling_.threads, count, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t index = first; index < last; ++index) {
      const bool looks_ahead = stream_ != nullptr && index + 1 < last;
      run_patch(patch(index), looks_ahead ? prefetcher_of(patch(index + 1)) : RunPrefetcher());
    }
    if (stream_ != nullptr) flush_streaming_stores();
  });
}

void ImageCopy::run_patch(const Region& patch, RunPrefetcher prefetcher) const {
  const auto run_tile = [&](std::int64_t channel, std::int64_t pixel) {
    const Region tile{patch.from + pixel * from_.pixel_stride,
                      patch.to + pixel * to_.pixel_stride,
                      patch.channel + channel,
                      {std::min(tile_.channels, patch.extent.channels - channel),
                       std::min(tile_.pixels, patch.extent.pixels - pixel)}};
    std::byte* to = tile.to + to_.offset_of(tile.channel);
    if (stream_ == nullptr) return copy_tile(tile, run_stride(), to, prefetcher);
    stream_tile(tile, to, prefetcher);
  };
  const auto [channels, pixels] = patch.extent;
  if (to_.format == Format::nhwc) {
    for (std::int64_t pixel = 0; pixel < pixels; pixel += tile_.pixels) {
      for (std::int64_t channel = 0; channel < channels; channel += tile_.channels)
        run_tile(channel, pixel);
    }
  } else {
    for (std::int64_t channel = 0; channel < channels; channel += tile_.channels) {
      for (std::int64_t pixel = 0; pixel < pixels; pixel += tile_.pixels) run_tile(channel, pixel);
    }
  }
}

// `to` is the tile's first element, and its dense runs are `stride` apart.
void ImageCopy::copy_tile(const Region& tile, std::int64_t stride, std::byte* to,
                          RunPrefetcher& prefetcher) const {
  const auto [channels, pixels] = tile.extent;
  const std::int64_t filled = std::clamp<std::int64_t>(channels_ - tile.channel, 0, channels);
  if (filled < channels) {
    const bool is_one_run = stride == channels * size_;
    for (std::int64_t pixel = 0; pixel < (is_one_run ? 1 : pixels); ++pixel) {
      std::memset(to + pixel * stride, 0, (is_one_run ? pixels : 1) * channels * size_);
    }
  }
  for (std::int64_t done = 0, count = 0; done < filled; done += count) {
    const std::int64_t channel = tile.channel + done;
    count = std::min(filled - done, from_.block - channel % from_.block);
    const std::byte* source = tile.from + from_.offset_of(channel);
    if (to_.format == Format::nchw) {
      copy_matrix_({source, from_.channel_stride, from_.pixel_stride, to + done * stride, stride,
                    count, pixels},
                   prefetcher);
    } else {
      copy_matrix_({source, from_.pixel_stride, from_.channel_stride, to + done * size_, stride,
                    pixels, count},
                   prefetcher);
    }
  }
}

// Builds the tile in L1, in the output's format, and streams out its contiguous runs.
void ImageCopy::stream_tile(const Region& tile, std::byte* to, RunPrefetcher& prefetcher) const {
  alignas(kLineBytes) std::array<std::byte, kMostTileBytes> staging;
  const auto [channels, pixels] = tile.extent;
  const bool by_channel = to_.format == Format::nchw;
  const std::int64_t runs = by_channel ? channels : pixels;
  const std::int64_t run_bytes = (by_channel ? pixels : channels) * size_;
  const std::int64_t stride = run_stride();
  copy_tile(tile, run_bytes, staging.data(), prefetcher);
  if (stride == run_bytes) return stream_(staging.data(), to, runs * run_bytes);
  for (std::int64_t run = 0; run < runs; ++run)
    stream_(&staging[run * run_bytes], to + run * stride, run_bytes);
}

}  // namespace normfuse::cpu
