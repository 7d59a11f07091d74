// Reading a tile's operands, row after row.
#if defined(NORMFUSE_CPU_OPERANDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_OPERANDS_INL_H
#undef NORMFUSE_CPU_OPERANDS_INL_H
#else
#define NORMFUSE_CPU_OPERANDS_INL_H
#endif

#include "cpu/convert-inl.h"

#include "cpu/tile.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// Whether special cases get code of their own. On targets without fused multiply-add they would
/// double the build for a few percent.
inline constexpr bool kTuned = HWY_NATIVE_FMA != 0;

/// Steps down one operand's rows. Short rows cannot afford a multiplication each.
template <class T>
class Cursor {
 public:
  HWY_INLINE explicit Cursor(Rows rows) : rows_(rows) {}
  HWY_INLINE Cursor(const Tile& tile, Operand operand) : rows_(tile.rows_of(operand)) {}

  HWY_INLINE T* operator+(std::size_t i) const { return reinterpret_cast<T*>(rows_.first) + i; }
  HWY_INLINE T& operator*() const { return *(*this + 0); }
  HWY_INLINE explicit operator bool() const { return rows_.first != nullptr; }
  HWY_INLINE void advance(std::int64_t rows) { rows_.first += rows * rows_.stride_bytes; }

 private:
  Rows rows_;
};

/// An input that is T, is float32, or is left out. kPlain says that it is T, and saves the
/// branches.
template <class T, bool kPlain>
class Flexible {
 public:
  /// `absent` is what it reads as if it is left out.
  HWY_INLINE Flexible(const NormMath& math, const Tile& tile, Operand operand, float absent)
      : bytes_(tile, operand), dtype_(math.dtypes[operand]), absent_(absent) {}

  template <class Access>
  HWY_INLINE void read(Access access, std::size_t i, VF& a, VF& b) const {
    if (kPlain || dtype_ == kDTypeOf<T>) {
      Steps<T>::load(access, reinterpret_cast<const T*>(bytes_ + 0) + i, a, b);
    } else if (std::is_same_v<T, float> || dtype_ == DType::none) {
      a = b = hn::Set(DF(), absent_);
    } else {
      Steps<T>::load(access, reinterpret_cast<const float*>(bytes_ + 0) + i, a, b);
      a = Steps<T>::clean_nan(a);
      b = Steps<T>::clean_nan(b);
    }
  }

  HWY_INLINE bool is_present() const { return dtype_ != DType::none; }
  HWY_INLINE void advance(std::int64_t rows) { bytes_.advance(rows); }

 private:
  Cursor<const std::byte> bytes_;
  DType dtype_;
  float absent_;
};

/// Adding it changes nothing, where +0 would change the sign of a zero.
inline constexpr float kNothing = -0.0F;

/// gamma, with its offset. kPlain also says that there is none.
template <class T, bool kPlain>
class Gamma {
 public:
  HWY_INLINE Gamma(const NormMath& math, const Tile& tile)
      : gamma_(math, tile, kGamma, 1),
        offset_(math.gamma_offset == 0 ? kNothing : math.gamma_offset) {}

  template <class Access>
  HWY_INLINE void read(Access access, std::size_t i, VF& a, VF& b) const {
    gamma_.read(access, i, a, b);
    if constexpr (!kPlain) {
      a = hn::Add(a, hn::Set(DF(), offset_));
      b = hn::Add(b, hn::Set(DF(), offset_));
    }
  }

 private:
  Flexible<T, kPlain> gamma_;
  float offset_;
};

inline bool has_plain_gamma(const NormMath& math) {
  return math.dtypes[kGamma] == math.dtype() && math.gamma_offset == 0;
}

// The two sources of the values that a norm normalises.

/// x1 if nothing is added, or else the x that the first pass has stored.
template <class T>
class Stored {
 public:
  HWY_INLINE Stored(const NormMath& math, const Tile& tile) : values_(tile.values(math)) {}

  template <class Access>
  HWY_INLINE void read(Access access, std::size_t i, VF& a, VF& b) const {
    Steps<T>::load(access, values_ + i, a, b);
  }

  HWY_INLINE void advance(std::int64_t rows) { values_.advance(rows); }

 private:
  Cursor<const T> values_;
};

/// `(x1 + x2) + bias`. Only LayerNorm may have a bias.
template <class T, bool kCentred>
class Sum {
 public:
  HWY_INLINE Sum(const NormMath& math, const Tile& tile)
      : x1_(tile, kX1), x2_(tile, kX2), bias_(math, tile, kBias, kNothing) {}

  template <class Access>
  HWY_INLINE void read(Access access, std::size_t i, VF& a, VF& b) const {
    VF more_a;
    VF more_b;
    Steps<T>::load(access, x1_ + i, a, b);
    Steps<T>::load(access, x2_ + i, more_a, more_b);
    a = hn::Add(a, more_a);
    b = hn::Add(b, more_b);
    if (kCentred && bias_.is_present()) {
      bias_.read(access, i, more_a, more_b);
      a = hn::Add(a, more_a);
      b = hn::Add(b, more_b);
    }
  }

  HWY_INLINE void advance(std::int64_t rows) {
    x1_.advance(rows);
    x2_.advance(rows);
    if (kCentred) bias_.advance(rows);
  }

 private:
  Cursor<const T> x1_;
  Cursor<const T> x2_;
  Flexible<T, false> bias_;
};

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
