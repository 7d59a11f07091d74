#include "judge.h"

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

bool is_short_float(DType dtype) { return is_float_type(dtype) || is_float8(dtype); }

double spacing_at(DType dtype, double value) {
  if (is_short_float(dtype)) return reference::spacing(dtype, value);
  return dtype == DType::float64 ? std::nextafter(std::abs(value), kInfinity) - std::abs(value) : 1;
}

double historical_threshold(DType dtype) {
  if (!is_float_type(dtype)) return 0;
  return dtype == DType::float16 ? 0x1p-10 : dtype == DType::bfloat16 ? 0x1p-7 : 0x1p-13;
}

void keep_worse(std::optional<Finding::Element>& worst, const Finding::Element& element) {
  if (!worst || element.error > worst->error) worst = element;
}

}  // namespace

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

Finding judge(const ConstTensorView& output, const reference::Expected& expected,
              const Tolerance& tolerance, std::int64_t rows) {
  const std::vector<Exact> values = reference::read_exactly(output);
  const DType dtype = output.desc.dtype;
  const DType precision = expected.precision.value_or(dtype);
  const bool minds_sign_of_zero = expected.is_exact() && !is_integer(dtype);
  std::int64_t forgiven = 0;
  Finding finding{.elements = std::ssize(values)};
  for (std::int64_t i = 0; i < finding.elements; ++i) {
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
    keep_worse(finding.worst_ulps, {ulps, i, got, wanted});
    keep_worse(finding.worst_relative, {relative, i, got, wanted});
    if (is_equal) continue;

    ++finding.unequal;
    if (tolerance.absolute > 0 && error <= tolerance.absolute) {
      ++forgiven;
      continue;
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
    if (passes) continue;
    if (finding.beyond_tolerance++ == 0) finding.first_beyond = {error, i, got, wanted};
  }
  finding.is_often_unequal = tolerance.kind == Kind::promise && expected.is_nearly_always_equal &&
                             finding.unequal - forgiven > finding.elements / 1000;
  finding.has_too_many_unequal =
      finding.is_often_unequal && rows >= 256 && finding.elements >= 1'000'000;
  return finding;
}

}  // namespace normfuse::cli
