// The lanes of the slow paths: one float64, which holds the product of any few float32. They are
// for rows that hold Inf or NaN, or whose sums leave the range of float32. Like row-inl.h, this is
// included in a namespace.

using V = double;

NORMFUSE_INLINE V constant(float value) { return value; }
NORMFUSE_INLINE V to_float32(V v) { return static_cast<float>(v); }
NORMFUSE_INLINE V add(V a, V b) { return a + b; }
NORMFUSE_INLINE V sub(V a, V b) { return a - b; }
NORMFUSE_INLINE V mul(V a, V b) { return a * b; }
NORMFUSE_INLINE V divide(V a, V b) { return a / b; }
// Never fused, so that every CPU agrees.
NORMFUSE_INLINE V mul_add(V a, V b, V c) { return a * b + c; }
NORMFUSE_INLINE V mul_sub(V a, V b, V c) { return a * b - c; }
NORMFUSE_INLINE V neg_mul_add(V a, V b, V c) { return c - a * b; }
NORMFUSE_INLINE V at_least(V v, float least) { return v < least ? least : v; }
NORMFUSE_INLINE V at_most(V v, float most) { return v > most ? most : v; }
NORMFUSE_INLINE V as_exponent(V v) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(float(v)) << 23);
}

/// rstd is a float64, so that the result is right even where rstd alone is out of range.
NORMFUSE_INLINE V normalise_exactly(V v, double centre, double correction, double rstd) {
  // Inf in gives Inf out, where the product would be Inf * 0. A NaN in the row still wins.
  return std::isinf(v) && rstd == 0 ? v : to_float32((v - centre - correction) * rstd);
}
