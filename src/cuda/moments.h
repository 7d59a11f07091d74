// From a row's sums to what normalises it.
#pragma once

#include <cmath>

#include "cuda/kernels.h"
#include "cuda/primitives.h"

namespace normfuse::cuda {

/// The normalised value is `((v - centre) - correction) * rstd`.
template <class Real>
struct Scale {
  /// In float32, `count` is the reciprocal of the number of elements.
  NORMFUSE_DEVICE Scale(const Moments<Real>& moments, Real count, float epsilon)
      : centre(moments.centre) {
    Real mean_square = 0;
    if constexpr (sizeof(Real) == 4) {
      correction = moments.sum * count;
      mean_square = moments.squares * count;
    } else {
      // Divisions, so that a constant row has no variance at all, however large it is.
      correction = moments.sum / count;
      mean_square = moments.squares / count;
    }
    const Real variance = mean_square - correction * correction;
    radicand = (variance < 0 ? 0 : variance) + epsilon;
    is_well_centred = 16 * correction * correction <= variance;
  }

  /// Whether float32 held the squares, and will hold the products.
  NORMFUSE_DEVICE bool is_in_range() const {
    return radicand >= Real(0x1p-100) && radicand <= Real(0x1p100);
  }

  NORMFUSE_DEVICE bool is_usable(bool centred) const {
    return is_in_range() && (!centred || is_well_centred);
  }

  NORMFUSE_DEVICE Real rstd() const {
    if constexpr (sizeof(Real) == 4)
      return reciprocal_root(radicand);
    else
      return 1 / std::sqrt(radicand);
  }

  NORMFUSE_DEVICE float mean() const { return static_cast<float>(centre + correction); }

  Real centre;
  Real correction;
  Real radicand;
  /// The mean is within a quarter of a deviation of the centre, so little has cancelled.
  bool is_well_centred;
};

/// A centre near that mean. It is a float32, so that distances from it are exact in float64, and
/// no element is nearer to the mean than it is.
NORMFUSE_DEVICE float centre_near(float mean) { return std::abs(mean) < INFINITY ? mean : 0; }

/// The moments of the same `count` elements about another centre.
NORMFUSE_DEVICE Moments<double> about(double centre, const Moments<double>& moments, double count) {
  const double shift = moments.centre - centre;
  return {centre, moments.sum + count * shift,
          moments.squares + shift * (2 * moments.sum + count * shift)};
}

NORMFUSE_DEVICE double total_of(const Moments<double>& moments, double count) {
  return moments.sum + count * moments.centre;
}

}  // namespace normfuse::cuda
