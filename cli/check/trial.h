// A call and someone's outputs, with a guess at how their kernel differs from the reference.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "check/judge.h"
#include "json.h"
#include "manifest.h"
#include "normfuse/elementwise.h"
#include "reference/statistics.h"
#include "tensor_sources.h"

namespace normfuse::cli {

/// A likely cause of what is wrong.
struct Finding {
  std::string kind;
  std::string text;
  Json evidence = Json::object();
};

/// How all of a trial's outputs fare under the promise.
struct Outcome {
  /// By port, and empty for an output that is not given.
  std::vector<Judgement> outputs;
  std::int64_t astray = 0;
  std::int64_t far = 0;
  bool passes = true;
};

struct Trial {
  std::vector<reference::Expected> evaluate() const;
  Outcome judge_all(const std::vector<reference::Expected>& expected) const;
  Outcome outcome() const { return judge_all(evaluate()); }

  /// The length of that output's rows.
  std::int64_t cols_of(std::size_t port) const;
  const AttributeValue* attribute(std::string_view name) const;
  void set_attribute(const std::string& name, const AttributeValue& value);

  /// A few rows from the first that is wrong on, which are quicker to try guesses on.
  Trial sample(const Outcome& outcome) const;

  const Manifest* op;
  std::vector<Operand> inputs;
  /// With the defaults spelt out, since the reference knows none.
  Attributes attributes;
  std::vector<TensorDesc> output_descs;
  /// By port, row-major and in those shapes.
  std::vector<Operand> outputs;
  /// Of a row that the operator sums over, or 0.
  std::int64_t cols;

  reference::Variation variation{.sums_in_any_order = true};
  /// How the kernel rounds to 16 or 8 bits: for its outputs, and on the way to them.
  CastMode last_rounding = CastMode::rint;
  CastMode other_roundings = CastMode::rint;
};

/// Gives a trial a fault, and says which.
using Guess = std::function<Finding(Trial&)>;

/// For a fault that is the same whatever the data.
Guess guess(const Finding& finding, const std::function<void(Trial&)>& apply);

}  // namespace normfuse::cli
