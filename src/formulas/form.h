// The words in which a formula describes itself. docs/architecture.md explains them by an example.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <string_view>

#include "normfuse/gates.h"
#include "normfuse/rope.h"

/// For every function on lanes. Each must vanish into the loop that calls it.
#ifdef __CUDACC__
#define NORMFUSE_INLINE __device__ __forceinline__
#else
#define NORMFUSE_INLINE inline __attribute__((always_inline))
#endif

/// A formula's tensors, under the names of the prototype's ports. The first input is x.
#define NORMFUSE_INPUTS(...)               \
  enum : Operand { __VA_ARGS__, kInputs }; \
  static constexpr std::string_view kInputNames = #__VA_ARGS__
#define NORMFUSE_OUTPUTS(...)                                          \
  enum : Operand { kLastInput = kInputs - 1, __VA_ARGS__, kOperands }; \
  static constexpr std::string_view kOutputNames = #__VA_ARGS__

namespace normfuse::formulas {

/// A tensor's place in its formula's list.
using Operand = std::size_t;
inline constexpr Operand kX = 0;
/// Raise it when a formula needs more. Nothing else depends on its value.
inline constexpr Operand kMostOperands = 11;

/// What is summed over a row before any of it is written.
struct Statistic {
  bool is_centred;
  bool is_of_gradient;
  bool exists = true;
};
inline constexpr Statistic kNoStatistic{false, false, false};
/// The mean of `value` squared, or its mean and variance. `normalise` applies them.
inline constexpr Statistic kMeanSquare{false, false};
inline constexpr Statistic kMeanAndVariance{true, false};
/// The mean of `gradient * value`, and for the second the mean of `gradient` too.
inline constexpr Statistic kMeanProduct{false, true};
inline constexpr Statistic kMeanAndMeanProduct{true, true};

/// Which elements of x an operand's elements go with.
enum class Extent : std::uint8_t {
  along_row,  ///< One for each.
  weights,    ///< One for each column, which all rows share.
  per_row,    ///< One float32 for each row.
  summed,     ///< One float32 for each column, to which every row adds.
  angles,     ///< One for each column that is turned, or for each pair of them.
};

/// Which columns are partners, whose results each need the other's value.
enum class Pairing : std::uint8_t {
  none,
  by_style,     ///< As the call's RopeStyle says, among its first `turned_cols`.
  interleaved,  ///< Neighbours in x, whose results go to the row's two halves.
};

/// Where a pass gets x.
enum class Source : std::uint8_t {
  read,  ///< From memory.
  made,  ///< From the formula's `source`. It is stored with the other outputs.
  kept,  ///< From `source`, and stored at once, so that the later passes can read it.
};

/// The Rounding of a rotation that follows a norm, which has one of its own.
enum class RopeRounding : std::uint8_t {
  unfused = std::uint8_t(Rounding::unfused),
  once = std::uint8_t(Rounding::once)
};

// The attributes that choose a branch of a formula.
inline constexpr std::size_t kChoices = 5;
constexpr std::size_t slot_of(Rounding /*choice*/) { return 0; }
constexpr std::size_t slot_of(Activation /*choice*/) { return 1; }
constexpr std::size_t slot_of(GateOrder /*choice*/) { return 2; }
constexpr std::size_t slot_of(RopeStyle /*choice*/) { return 3; }
constexpr std::size_t slot_of(RopeRounding /*choice*/) { return 4; }

/// Adding it changes nothing, where +0 would change the sign of a zero.
inline constexpr float kNothing = -0.0F;

/// A call's attributes.
struct Settings {
  constexpr bool is(auto choice) const { return choices[slot_of(choice)] == std::uint8_t(choice); }
  constexpr void choose(auto choice) { choices[slot_of(choice)] = std::uint8_t(choice); }

  std::array<std::uint8_t, kChoices> choices{};
  float epsilon = 0;
  float gamma_offset = kNothing;
};

/// What is true of one call.
struct Facts {
  constexpr bool has(Operand operand) const { return dtypes[operand] != DType::none; }

  /// x's, to which `rounded` rounds.
  DType dtype = DType::none;
  Source source = Source::read;
  std::array<DType, kMostOperands> dtypes{};
  std::array<Extent, kMostOperands> extents{};
  Settings settings{};
  /// Where rstd is: after the formula's own operands, so it is also their count.
  Operand rstd = 0;
  /// For a formula with a Pairing.
  std::size_t turned_cols = 0;
  bool has_angle_per_pair = false;
};

/// A set of dtypes or of choices, as a bit for each.
using Set = std::uint32_t;
constexpr Set set_of(auto... members) { return ((Set{1} << unsigned(members)) | ...); }

inline constexpr Set kAbsent = set_of(DType::none);
inline constexpr Set kFloat32 = set_of(DType::float32);
inline constexpr Set kAnyFloat = set_of(DType::float32, DType::float16, DType::bfloat16);
/// x's dtype, whichever that is.
inline constexpr Set kOwn = Set{1} << 31;
/// Those that x holds exactly: any if it is float32, and else its own.
inline constexpr Set kWithinOwn = Set{1} << 30;

/// What a compiled loop may assume. For whatever is left open it has a branch, so a narrower form
/// is faster and a wider one serves more calls. All forms give the same bits.
struct Form {
  constexpr Form with(Set allowed, auto... operands) const {
    Form form = *this;
    ((form.dtypes[operands] = allowed), ...);
    return form;
  }
  constexpr Form with(Extent extent, auto... operands) const {
    Form form = *this;
    ((form.extents[operands] = extent), ...);
    return form;
  }
  /// Any of these values of one attribute.
  constexpr Form when(auto choice, auto... others) const {
    Form form = *this;
    form.ruled_out[slot_of(choice)] = ~set_of(choice, others...);
    return form;
  }
  constexpr Form without_gamma_offset() const {
    Form form = *this;
    form.has_offset = false;
    return form;
  }
  constexpr Form with_x(Source from) const {
    Form form = *this;
    form.source = from;
    return form;
  }
  /// Not to be compiled for a float32 x.
  constexpr Form in_16_bits() const {
    Form form = *this;
    form.suits &= ~kFloat32;
    return form;
  }
  constexpr Form in_float32() const {
    Form form = *this;
    form.suits = kFloat32;
    return form;
  }

  constexpr Set dtypes_of(Operand operand, DType own) const {
    const Set listed = dtypes[operand];
    if (listed == 0) return kAnyFloat | kAbsent;
    if ((listed & kWithinOwn) != 0 && own == DType::float32) return (listed & kAbsent) | kAnyFloat;
    return (listed & (kAnyFloat | kAbsent)) |
           ((listed & (kOwn | kWithinOwn)) != 0 ? set_of(own) : 0);
  }

  /// Whether it suits the call, wherever x comes from.
  constexpr bool admits(const Facts& call) const {
    for (Operand i = 0; i < call.rstd; ++i) {
      // Weights can be read as rows that are 0 bytes apart.
      const bool extent_fits =
          !call.has(i) || extents[i] == call.extents[i] ||
          (extents[i] == Extent::along_row && call.extents[i] == Extent::weights);
      if (!extent_fits || (dtypes_of(i, call.dtype) & set_of(call.dtypes[i])) == 0) return false;
    }
    for (std::size_t i = 0; i < kChoices; ++i) {
      if ((ruled_out[i] & set_of(call.settings.choices[i])) != 0) return false;
    }
    return has_offset || call.settings.gamma_offset == 0;
  }

  constexpr bool has(Extent extent) const {
    for (const Extent each : extents) {  // NOLINT(readability-use-anyofallof)
      if (each == extent) return true;
    }
    return false;
  }

  /// 0 leaves an operand open, as all are at first but x. That is absent if made and not wanted.
  std::array<Set, kMostOperands> dtypes{kOwn | kAbsent};
  std::array<Extent, kMostOperands> extents{};
  std::array<Set, kChoices> ruled_out{};
  Source source = Source::read;
  bool has_offset = true;
  Set suits = kAnyFloat;
};

/// What a formula has unless it says otherwise.
struct Formula {
  /// Whether it has a `source`, which gives x in calls where x is no input.
  static constexpr bool kMakesX = false;
  /// Inputs along the row in which an Inf or a NaN surely leaves the sums no number. Such rows
  /// are found quickly; others that are not fast take the slow path.
  static constexpr Set kSpoilers = set_of(kX);
  static constexpr Pairing kPairing = Pairing::none;
  /// The form that serves every call which the prototypes allow.
  static constexpr Form kGeneral{};
  /// The tuned list: narrower forms of the pass that sums, and of the one that writes.
  static constexpr std::array<Form, 0> kTunedSums{};
  static constexpr std::array<Form, 0> kTunedWrites{};
};

}  // namespace normfuse::formulas
