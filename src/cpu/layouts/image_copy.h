// Converting among NCHW, NHWC and NC1HWC0.
//
// Memory is fast only in long runs, and a run on one side is scattered on the other. So a patch of
// the image is prefetched in the input's order, while the patch before it is written in the
// output's order, tile by tile.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/batch_kernel.h"
#include "cpu/layouts/matrix_copy.h"
#include "cpu/sequential_output.h"

namespace normfuse::cpu {

/// Where a format puts its elements. Strides are in bytes.
struct ImageLayout {
  explicit ImageLayout(const TensorDesc& desc);

  std::int64_t offset_of(std::int64_t channel) const {
    if (channel < block) return channel * channel_stride;
    return channel / block * block_stride + channel % block * channel_stride;
  }

  Format format;
  std::int64_t images;
  std::int64_t height;
  std::int64_t width;
  /// Channels per block. Formats without blocks have one, of all.
  std::int64_t block;
  std::int64_t image_stride;
  std::int64_t block_stride;
  std::int64_t channel_stride;
  std::int64_t row_stride;
  std::int64_t pixel_stride;
};

/// The output is row-major and not empty.
class ImageCopy final : public BatchKernel {
 public:
  ImageCopy(const TensorDesc& from, const TensorDesc& to, std::int64_t channels,
            const Tiling& tiling, const Target& target);

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override;
  Tiling tiling() const override { return tiling_; }

 private:
  struct Extent {
    std::int64_t channels;
    std::int64_t pixels;
  };
  /// A patch or a tile. The addresses are those of its first pixel, in channel 0.
  struct Region {
    const std::byte* from;
    std::byte* to;
    std::int64_t channel;
    Extent extent;
  };

  /// Between the dense runs of a tile in the output.
  std::int64_t run_stride() const {
    return to_.format == Format::nchw ? to_.channel_stride : to_.pixel_stride;
  }

  Extent choose_tile() const;
  Extent choose_patch() const;
  Region patch_at(std::int64_t index, const std::byte* from, std::byte* to) const;
  RunPrefetcher prefetcher_of(const Region& patch) const;
  void run_patch(const Region& patch, RunPrefetcher prefetcher) const;
  void copy_tile(const Region& tile, std::int64_t stride, std::byte* to,
                 RunPrefetcher& prefetcher) const;
  void stream_tile(const Region& tile, std::byte* to, RunPrefetcher& prefetcher) const;

  ImageLayout from_;
  ImageLayout to_;
  Tiling tiling_;
  std::int64_t size_;
  MatrixCopier copy_matrix_;
  StreamCopy stream_;
  std::int64_t channels_;
  /// With the padding of the output's last block.
  std::int64_t padded_channels_;
  /// A strip is the pixels that lie evenly spaced in the input: an image, or else one row of it.
  std::int64_t strips_per_image_;
  std::int64_t pixels_;
  Extent tile_;
  Extent patch_;
  /// How many patches a strip has, along each side.
  Extent patches_;
};

}  // namespace normfuse::cpu
