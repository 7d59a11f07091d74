// A norm's rows, and the weights that go with each.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "reference/norms.h"

namespace normfuse::reference {

/// How many trailing axes make a row.
std::size_t row_axes(const ConstTensorView& gamma, const ConstTensorView& beta,
                     const Settings& settings);

struct Weights {
  /// `absent` stands for each weight if there are none.
  Weights(const ConstTensorView& tensor, const Dims& x, std::size_t axes, double absent,
          double offset = 0);

  /// For the element of x at that row-major place.
  std::size_t index(std::size_t place) const { return rows[place / cols] * cols + place % cols; }
  double operator[](std::size_t place) const { return values[index(place)]; }

  std::size_t cols = 1;
  std::vector<double> values;
  /// Which row of the weights each row of x has.
  std::vector<std::int64_t> rows;
};

/// A sum, and the sum of its terms' magnitudes.
struct Total {
  void add(double term) { add(term, std::abs(term)); }
  void add(double term, double size) {
    value += term;
    magnitude += size;
    ++terms;
  }
  /// The magnitude of which 2^-20 is the sum's error. The library's own order has a term
  /// rounded some 25 times at worst, which is more than the 16 that 2^-20 allows.
  double weight(const Variation& variation) const {
    return magnitude * std::max(2.0, 1 + variation.order_error(terms) / kFloat32Bound);
  }

  double value = 0;
  double magnitude = 0;
  std::size_t terms = 0;
};

/// For float32 sums over the rows.
Expected expect_totals(const std::vector<Total>& totals, const Variation& variation);

}  // namespace normfuse::reference
