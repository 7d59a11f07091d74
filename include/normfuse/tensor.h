#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "normfuse/dims.h"
#include "normfuse/dtype.h"
#include "normfuse/export.h"
#include "normfuse/float8.h"
#include "normfuse/half.h"

namespace normfuse {

/// What the axes mean. `nd` is plain data.
enum class Format : std::uint8_t { nd, nchw, nhwc, nc1hwc0 };

enum class DeviceKind : std::uint8_t { cpu, cuda };

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;

  friend bool operator==(const Device&, const Device&) = default;
};

NORMFUSE_API std::string_view name_of(Format format) noexcept;
NORMFUSE_API std::string_view name_of(DeviceKind kind) noexcept;

/// The CPU, and then each GPU that this build can use. It starts CUDA, where there is any.
NORMFUSE_API std::vector<Device> devices();

/// All of a tensor but its address. `TensorDesc{}` is an optional tensor that is left out.
struct TensorDesc {
  DType dtype = DType::none;
  Dims shape{};
  /// In elements, one per axis; zero and negative are fine for inputs. Empty means row-major.
  Dims strides{};
  Format format = Format::nd;
  Device device{};

  friend bool operator==(const TensorDesc&, const TensorDesc&) = default;
};

/// The desc's strides, spelt out if it is row-major.
NORMFUSE_API Dims strides_of(const TensorDesc& desc);

/// Someone else's memory, to be read. `data` points at the element whose indices are all 0.
struct ConstTensorView {
  const void* data = nullptr;
  TensorDesc desc{};
};

/// Someone else's memory, to be written.
struct TensorView {
  void* data = nullptr;
  TensorDesc desc{};

  operator ConstTensorView() const noexcept { return {data, desc}; }
};

/// The dtype whose elements are T.
template <class T>
inline constexpr DType kDTypeOf = std::is_same_v<T, double>         ? DType::float64
                                  : std::is_same_v<T, float>        ? DType::float32
                                  : std::is_same_v<T, Float16>      ? DType::float16
                                  : std::is_same_v<T, BFloat16>     ? DType::bfloat16
                                  : std::is_same_v<T, std::int64_t> ? DType::int64
                                  : std::is_same_v<T, std::int32_t> ? DType::int32
                                  : std::is_same_v<T, std::int16_t> ? DType::int16
                                  : std::is_same_v<T, std::int8_t>  ? DType::int8
                                  : std::is_same_v<T, std::uint8_t> ? DType::uint8
                                  : std::is_same_v<T, bool>         ? DType::boolean
                                  : std::is_same_v<T, Float8E4M3FN> ? DType::float8_e4m3fn
                                  : std::is_same_v<T, Float8E5M2>   ? DType::float8_e5m2
                                                                    : DType::none;

/// A row-major tensor that owns its memory: 64-byte aligned, on huge pages when large, and not
/// initialised. It moves and does not copy.
class NORMFUSE_API Tensor {
 public:
  /// No tensor; also what is left after a move.
  Tensor() = default;
  Tensor(DType dtype, const Dims& shape, Format format = Format::nd, Device device = {});
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  const TensorDesc& desc() const noexcept { return view_.desc; }
  DType dtype() const noexcept { return view_.desc.dtype; }
  const Dims& shape() const noexcept { return view_.desc.shape; }
  std::size_t size_bytes() const noexcept { return size_bytes_; }
  void* data() noexcept { return view_.data; }
  const void* data() const noexcept { return view_.data; }

  /// The elements. An Error unless T is the dtype's type, and they are on the CPU.
  template <class T>
  std::span<T> values() & {
    return {static_cast<T*>(data()), count_as(kDTypeOf<T>)};
  }
  template <class T>
  std::span<const T> values() const& {
    return {static_cast<const T*>(data()), count_as(kDTypeOf<T>)};
  }

  /// They would outlive the tensor.
  template <class T>
  void values() const&& = delete;

  operator TensorView() & noexcept { return view_; }
  operator ConstTensorView() const& noexcept { return view_; }

 private:
  std::size_t count_as(DType asked) const;

  TensorView view_;
  std::size_t size_bytes_ = 0;
};

/// The memory of large tensors is kept for new ones, up to NORMFUSE_KEEP_MIB. This frees what is
/// kept, and returns how many bytes that was.
NORMFUSE_API std::size_t release_memory() noexcept;

}  // namespace normfuse
