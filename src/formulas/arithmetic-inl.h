// The formulas of Add, Sub and Mul. They have no statistic, so they need no rows.

/// Sub is this with an alpha of -1.
struct Add {
  static NORMFUSE_INLINE V result(const V& x1, const V& x2, float alpha) {
    return always_fused_mul_add(alpha, x2, x1);
  }
};

struct Mul {
  static NORMFUSE_INLINE V result(const V& x1, const V& x2, float /*alpha*/) { return mul(x1, x2); }
};
