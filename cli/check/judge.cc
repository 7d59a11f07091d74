#include "check/judge.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "reference/mappings.h"
#include "reference/numbers.h"
#include "words.h"

namespace normfuse::cli {
namespace {

using reference::Exact;
using Kind = Tolerance::Kind;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kShareAllowedAstray = 1e-3;
// For each of an output's three tests.
constexpr double kFalseAlarmRate = 1e-8;
constexpr double kMostUlpsOfNear = 8;

bool is_short_float(DType dtype) { return is_float_type(dtype) || is_float8(dtype); }

double historical_threshold(DType dtype) {
  if (!is_float_type(dtype)) return 0;
  return dtype == DType::float16 ? 0x1p-10 : dtype == DType::bfloat16 ? 0x1p-7 : 0x1p-13;
}

void keep_worse(std::optional<Judgement::Element>& worst, const Judgement::Element& element) {
  if (!worst || element.error > worst->error) worst = element;
}

// Whether some number within the error of the unrounded value rounds to the result.
bool is_explained(double result, reference::Bounded unrounded, DType precision) {
  const auto round = [&](double value) {
    return is_short_float(precision) ? reference::round_to(precision, value)
           : is_integer(precision)   ? reference::round_to_whole(value)
                                     : value;
  };
  return result == round(result) && result >= round(unrounded.value - unrounded.error) &&
         result <= round(unrounded.value + unrounded.error);
}

bool are_too_many_astray(const std::vector<Mark>& marks, std::int64_t cols) {
  const std::int64_t rows = std::ssize(marks) / cols;
  std::vector<std::int64_t> by_row(rows);
  std::vector<std::int64_t> by_column(cols);
  std::int64_t all = 0;
  for (std::int64_t i = 0; i < std::ssize(marks); ++i) {
    if (marks[i] != Mark::right) ++all, ++by_row[i / cols], ++by_column[i % cols];
  }
  const auto is_unlikely = [](std::int64_t most, std::int64_t each_of, std::int64_t parts) {
    return log_tail(most, each_of, kShareAllowedAstray) < std::log(kFalseAlarmRate / double(parts));
  };
  return all > 0 &&
         (is_unlikely(all, rows * cols, 1) || is_unlikely(std::ranges::max(by_row), cols, rows) ||
          is_unlikely(std::ranges::max(by_column), rows, cols));
}

}  // namespace

double spacing_at(DType dtype, double value) {
  if (is_short_float(dtype)) return reference::spacing(dtype, value);
  return dtype == DType::float64 ? std::nextafter(std::abs(value), kInfinity) - std::abs(value) : 1;
}

// Chernoff's.
double log_tail(std::int64_t hits, std::int64_t tries, double chance) {
  const double share = double(hits) / double(tries);
  if (share <= chance) return 0;
  const double misses =
      hits == tries ? 0 : double(tries - hits) * std::log((1 - share) / (1 - chance));
  return -double(hits) * std::log(share / chance) - misses;
}

Tolerance Tolerance::read(std::string_view typed) {
  if (typed.find_first_of("0123456789") == std::string_view::npos)
    return {static_cast<Kind>(read_choice(typed, {"promise", "historical"}))};
  const bool in_ulps = typed.ends_with("ulp") || typed.ends_with("ulps");
  const double amount = read_number(in_ulps ? typed.substr(0, typed.rfind("ulp")) : typed);
  if (amount < 0) refuse("it is ", amount, ", but must be at least 0");
  if (!in_ulps && amount >= 1)
    refuse("a relative error must be below 1; did you mean ", amount, "ulp?");
  return {in_ulps ? Kind::ulps : Kind::relative, amount};
}

std::string Tolerance::text() const {
  if (kind == Kind::promise || kind == Kind::historical)
    return kind == Kind::promise ? "promise" : "historical";
  return concat(amount, kind == Kind::ulps ? "ulp" : "");
}

Judgement judge(const ConstTensorView& output, const reference::Expected& expected,
                const Tolerance& tolerance, std::int64_t cols) {
  const std::vector<Exact> values = reference::read_exactly(output);
  const DType dtype = output.desc.dtype;
  const DType precision = expected.precision.value_or(dtype);
  const bool minds_sign_of_zero = expected.is_exact() && !is_integer(dtype);
  Judgement judgement{.elements = std::ssize(values), .marks = std::vector<Mark>(values.size())};
  for (std::int64_t i = 0; i < judgement.elements; ++i) {
    const Exact got = values[i];
    const Exact wanted = expected.exact_value(i);
    const Exact nearest =
        is_short_float(dtype) ? reference::round_to(dtype, expected.values[i]) : wanted;
    if (std::isnan(got) && std::isnan(wanted)) continue;
    const bool is_equal =
        got == nearest && (!minds_sign_of_zero || std::signbit(got) == std::signbit(nearest));
    if (is_equal && got == wanted) continue;

    const double error =
        std::isfinite(got - wanted) ? static_cast<double>(std::abs(got - wanted)) : kInfinity;
    const auto magnitude = static_cast<double>(std::abs(wanted));
    const bool is_measurable = error > 0 && error < kInfinity;
    const double ulps = is_measurable ? error / spacing_at(precision, magnitude) : error;
    const double relative = is_measurable ? error / magnitude : error;
    keep_worse(judgement.worst_ulps, {ulps, i, got, wanted});
    keep_worse(judgement.worst_relative, {relative, i, got, wanted});
    if (is_equal) continue;

    ++judgement.unequal;
    if (tolerance.absolute > 0 && error <= tolerance.absolute) continue;
    const bool is_astray = expected.is_exact() || !is_explained(static_cast<double>(got),
                                                                expected.unrounded[i], precision);
    if (is_astray) {
      const bool is_near = error <= kMostUlpsOfNear * expected.tolerances[i] ||
                           ulps <= kMostUlpsOfNear / (size_of(precision) == 1 ? 4 : 1);
      judgement.marks[i] = is_near ? Mark::astray : Mark::far;
      ++judgement.astray;
      judgement.far += is_near ? 0 : 1;
    }
    // y1 has to be a 16-bit number, where it is y2 widened.
    const bool has_precision =
        precision == dtype || got == reference::round_to(precision, static_cast<double>(got));
    const bool keeps_promise = has_precision && expected.admits(i, static_cast<double>(got));
    const bool passes = tolerance.kind == Kind::promise ? keeps_promise
                        : tolerance.kind == Kind::historical
                            ? keeps_promise || relative <= historical_threshold(precision)
                        : tolerance.kind == Kind::ulps ? ulps <= tolerance.amount
                                                       : relative <= tolerance.amount;
    if (passes || (tolerance.kind == Kind::promise && !is_astray)) continue;
    if (judgement.beyond_tolerance++ == 0) judgement.first_beyond = {error, i, got, wanted};
  }
  judgement.has_too_many_astray =
      tolerance.kind == Kind::promise && are_too_many_astray(judgement.marks, cols);
  return judgement;
}

}  // namespace normfuse::cli
