// The gates' activations. They are polynomials of our own, since a maths library's bits change with
// the CPU and the version. Like row-inl.h, this is included in a namespace.

/// `first + second * t + ...`
NORMFUSE_INLINE V polynomial(const V& t, float first, auto... others) {
  if constexpr (sizeof...(others) == 0) {
    return constant(first);
  } else {
    return mul_add(polynomial(t, others...), t, constant(first));
  }
}

/// Where `exp_of_minus` has overflowed.
inline constexpr float kLeastLogit = -89;

/// `e^-z + plus`, to 2^-22. It is Inf for z below -88.4, and e^-z stops falling at e^-87.
NORMFUSE_INLINE V exp_of_minus(const V& z, float plus = 0) {
  const V bounded = at_most(at_least(z, kLeastLogit), 87);
  // Adding this rounds to a whole n, and leaves the exponent of 2^n in the last bits.
  const V bias = constant(0x1.8p23F + 127);
  const V biased = to_float32(mul_add(bounded, constant(-std::numbers::log2e_v<float>), bias));
  const V n = sub(biased, bias);
  // ln 2 comes in two parts. The first is so short that its product with n is exact.
  // NOLINTNEXTLINE(modernize-use-std-numbers)
  const V r = mul_add(n, constant(2.12194440e-4F), mul_sub(n, constant(-0.693359375F), bounded));
  // A minimax fit of e^r for |r| up to ln 2 / 2.
  return mul_add(
      polynomial(r, 1.0F, 0.999999702F, 0.499991477F, 0.166676372F, 0.0418981202F, 0.00829029363F),
      as_exponent(biased), constant(plus));
}

inline constexpr float kTanhSlope = 1.59576912F;
inline constexpr float kTanhCubic = 0.0713548163F;

/// Each activation is `gate * sigmoid(z)`, or for `sigmoid` the second factor alone. This is z.
NORMFUSE_INLINE V logit(const auto& row, const V& gate) {
  if (is(row, Activation::silu) || is(row, Activation::sigmoid)) return gate;
  const V square = mul(gate, gate);
  if (is(row, Activation::gelu_tanh)) return mul(gate, polynomial(square, kTanhSlope, kTanhCubic));
  // A minimax fit of the normal distribution's logit up to 5.5, past which it only grows.
  return mul(gate, polynomial(square, 1.59577167F, 0.0726573467F, -5.41841946e-5F, -1.15881223e-4F,
                              9.07557478e-6F, -3.85654914e-7F, 9.67751568e-9F, -1.33544439e-10F,
                              7.78067931e-13F));
}

/// The call's `activation` of the gate.
NORMFUSE_INLINE V activate(const auto& row, const V& gate) {
  // Bounded, so that -Inf gives 0 and not Inf / Inf.
  const V factor = is(row, Activation::sigmoid) ? constant(1) : at_least(gate, kLeastLogit);
  return divide(factor, exp_of_minus(logit(row, gate), 1));
}

/// The same, and its derivative.
NORMFUSE_INLINE V activate(const auto& row, const V& gate, V& slope) {
  const V odds = exp_of_minus(logit(row, gate));
  const V share = divide(constant(1), add(constant(1), odds));
  // 1 - share, which a subtraction would lose. Inf is kept out, since it would meet a share of 0.
  const V rest = mul(at_most(odds, 0x1p127F), share);
  if (is(row, Activation::sigmoid)) {
    slope = mul(share, rest);
    return share;
  }
  const V factor = at_least(gate, kLeastLogit);
  const V bounded = at_most(factor, -kLeastLogit);
  const V square = mul(bounded, bounded);
  V share_slope = mul(share, rest);
  if (is(row, Activation::gelu_tanh)) {
    share_slope = mul(share_slope, polynomial(square, kTanhSlope, 3 * kTanhCubic));
  } else if (is(row, Activation::gelu)) {
    constexpr float kPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
    share_slope = mul(exp_of_minus(mul(square, constant(0.5F))), constant(kPeak));
  }
  slope = mul_add(bounded, share_slope, share);
  return mul(factor, share);
}
