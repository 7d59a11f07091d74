#include "support/problem.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <random>

#include "support/fail.h"

namespace normfuse {

void PrintTo(const Dims& dims, std::ostream* out) { *out << to_string(dims); }

namespace test {
namespace {

bool has_fma(std::string_view target) { return target != "ssse3" && target != "scalar"; }

}  // namespace

Attributes Problem::attributes() const {
  Attributes all;
  if (op.find("Norm") != std::string::npos && !op.ends_with("Grad"))
    all.emplace_back("epsilon", options.epsilon);
  if (options.rounding != Rounding::unfused) all.emplace_back("rounding", options.rounding);
  if (options.gamma_offset != 0) all.emplace_back("gamma_offset", options.gamma_offset);
  if ((options.axes != 1 || options.is_axes_given) &&
      (options.is_axes_given || !op.starts_with("Add")))
    all.emplace_back("axes", options.axes);
  if (options.order != GateOrder::after) all.emplace_back("order", options.order);
  if (options.activation != Activation::silu) all.emplace_back("activation", options.activation);
  if (options.dtype) all.emplace_back("dtype", *options.dtype);
  if (options.style != RopeStyle::half) all.emplace_back("style", options.style);
  if (options.rotary_dim != 0) all.emplace_back("rotary_dim", options.rotary_dim);
  if (options.rope_rounding != Rounding::unfused)
    all.emplace_back("rope_rounding", options.rope_rounding);
  if (options.codes != DType::int8) all.emplace_back("dtype", options.codes);
  if (options.group != 0) all.emplace_back("group", options.group);
  return all;
}

Plan Problem::plan(const Tensors& outputs, const PlanOptions& how) const {
  // A GPU has none of the options, and one way for each call.
  return {op, descs_on_device(inputs), descs_on_device(outputs), attributes(),
          is_on_cpu() ? how : PlanOptions()};
}

Tensors Problem::new_outputs(Placement placement) const {
  const Plan inferred = plan();
  Tensors outputs;
  for (const TensorDesc& desc : inferred.outputs()) outputs.emplace_back(desc, placement);
  return outputs;
}

void Problem::run_into(const Tensors& outputs, const PlanOptions& how, ThreadPool* pool) const {
  run_on_device(plan(outputs, how), inputs, outputs, is_on_cpu() ? pool : nullptr);
  for (const GuardedTensor& output : outputs) EXPECT_TRUE(output.gaps_untouched());
}

Tensors Problem::run(const PlanOptions& how, ThreadPool* pool) const {
  Tensors outputs = new_outputs();
  run_into(outputs, how, pool);
  return outputs;
}

std::vector<reference::Expected> Problem::expected() const {
  return reference::evaluate(op, std::vector<ConstTensorView>(inputs.begin(), inputs.end()),
                             options);
}

std::string Problem::name() const {
  std::string text = concat(op, " ", options.rounding, " epsilon ", options.epsilon);
  for (const GuardedTensor& input : inputs) {
    text += concat(", ", input.desc().dtype, input.desc().shape, input.desc().strides);
  }
  return text;
}

GuardedTensor random_tensor(const TensorDesc& desc, std::uint32_t seed, double scale) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal(0, scale);
  std::int64_t count = 1;
  for (const std::int64_t length : desc.shape) count *= length;
  // Large tensors repeat after a prime, so that no two rows are alike.
  std::vector<double> values(std::min<std::int64_t>(count, 100003));
  for (double& value : values) value = normal(random);
  return GuardedTensor(desc).fill(values);
}

Problem random_problem(DType dtype, std::int64_t rows, std::int64_t cols,
                       const reference::Settings& options, double scale) {
  const auto seed = static_cast<std::uint32_t>(3 * (rows + cols));
  return {{random_tensor({dtype, {rows, cols}}, seed, scale),
           random_tensor({dtype, {rows, cols}}, seed + 1, scale),
           random_tensor({dtype, {cols}}, seed + 2)},
          options};
}

Problem random_problem(const std::string& op, DType dtype, const Dims& shape,
                       const reference::Settings& options, bool with_optional, double scale) {
  // A letter per input: x, another activation, weights, a statistic or none; upper case if
  // optional.
  static const std::map<std::string, std::string_view> kinds{{"AddRmsNormCast", "xxw"},
                                                             {"AddRmsNorm", "xxw"},
                                                             {"RmsNorm", "xW"},
                                                             {"LayerNorm", "xWW"},
                                                             {"AddLayerNorm", "xxwwW"},
                                                             {"RmsNormGrad", "axsWA"},
                                                             {"LayerNormGrad", "axssWA"},
                                                             {"GatedRmsNorm", "xxW"},
                                                             {"GatedRmsNormGrad", "axxsW"},
                                                             {"GatedActivation", "xa"},
                                                             {"GatedActivationGrad", "axa"},
                                                             {"Rope", "xaa"},
                                                             {"RopeGrad", "xaa"},
                                                             {"RmsNormRope", "xWaa"},
                                                             {"Quantize", "x---"},
                                                             {"RmsNormQuant", "xW----"},
                                                             {"AddRmsNormQuant", "xxw----"},
                                                             {"LayerNormQuant", "xWW---"},
                                                             {"GatedActivationQuant", "xa---"}};
  const Dims row(std::span(shape.end() - options.axes, shape.end()));
  Problem problem{{}, options, op};
  auto seed = static_cast<std::uint32_t>(10 * shape[shape.size() - 1]);
  for (const char kind : kinds.at(op)) {
    if (kind == 's' || kind == '-' || (std::isupper(kind) != 0 && !with_optional)) {
      problem.inputs.emplace_back();
    } else {
      problem.inputs.push_back(random_tensor({dtype, std::tolower(kind) == 'w' ? row : shape},
                                             ++seed, kind == 'x' ? scale : 1));
    }
  }
  if (op.ends_with("NormGrad")) set_statistics(problem);
  return problem;
}

void set_statistics(Problem& gradient) {
  const bool is_gated = gradient.op == "GatedRmsNormGrad";
  const reference::Settings& options = gradient.options;
  const GuardedTensor& x = gradient.inputs[1];
  const std::vector<reference::Expected> forward =
      reference::evaluate(gradient.op.substr(0, gradient.op.rfind("Grad")),
                          {x, is_gated ? gradient.inputs[2] : GuardedTensor(), {}},
                          {.epsilon = options.epsilon,
                           .axes = options.axes,
                           .order = options.order,
                           .activation = options.activation});
  Dims shape = x.desc().shape;
  for (int i = 1; i <= gradient.options.axes; ++i) shape[shape.size() - i] = 1;
  for (std::size_t i = 1; i < forward.size(); ++i) {
    gradient.inputs[(is_gated ? 2 : 1) + i] =
        GuardedTensor({DType::float32, shape}).fill(forward[i].values);
  }
}

Problem problem_of(DType dtype, const Dims& shape, const std::vector<double>& x1,
                   const std::vector<double>& x2, const std::vector<double>& gamma,
                   const reference::Settings& options) {
  return {{GuardedTensor({dtype, shape}).fill(x1), GuardedTensor({dtype, shape}).fill(x2),
           GuardedTensor({dtype, {shape[shape.size() - 1]}}).fill(gamma)},
          options};
}

void for_each_arithmetic(const std::function<void(DType, Rounding)>& body) {
  for (const DType dtype : kHalfTypes) {
    for (const Rounding rounding : kRoundings) {
      SCOPED_TRACE(concat(dtype, " ", rounding));
      body(dtype, rounding);
      if (testing::Test::HasFailure()) return;
    }
  }
}

void for_each_variant(const Variant& body) {
  if (!is_on_cpu()) return for_each_target(body);
  for_each_target([&](PlanOptions how) {
    for (const TilingMode mode : kModes) {
      SCOPED_TRACE(name_of(mode));
      how.mode = mode;
      body(how);
      if (testing::Test::HasFailure()) return;
    }
  });
}

Bits bits_of(const Tensors& tensors) {
  Bits bits;
  for (const GuardedTensor& tensor : tensors) bits.push_back(tensor.bits());
  return bits;
}

testing::AssertionResult same_bits(const Bits& got, const Bits& wanted) {
  if (got == wanted) return testing::AssertionSuccess();
  for (std::size_t output = 0; output < std::min(got.size(), wanted.size()); ++output) {
    const auto [ours, theirs] = std::ranges::mismatch(got[output], wanted[output]);
    if (ours != got[output].end() && theirs != wanted[output].end()) {
      return testing::AssertionFailure() << "output " << output << " has bits " << *ours << " at "
                                         << ours - got[output].begin() << ", not " << *theirs;
    }
  }
  return testing::AssertionFailure() << "the sizes differ";
}

testing::AssertionResult accurate(const Tensors& outputs,
                                  const std::vector<reference::Expected>& expected) {
  for (std::size_t output = 0; output < expected.size(); ++output) {
    const reference::Comparison found = reference::compare(outputs.at(output), expected[output]);
    if (found.beyond_tolerance > 0) {
      return testing::AssertionFailure()
             << concat("output ", output, " has ", found.beyond_tolerance,
                       " elements beyond tolerance; at ", found.where, " it has ", found.got,
                       ", not ", found.wanted);
    }
  }
  return testing::AssertionSuccess();
}

Tensors check_everywhere(const Problem& problem) {
  SCOPED_TRACE(problem.name());
  const std::vector<reference::Expected> expected = problem.expected();
  std::map<bool, Bits> first_by_fma;
  for_each_variant([&](const PlanOptions& how) {
    const Tensors outputs = problem.run(how);
    const Bits bits = bits_of(outputs);
    const auto [first, is_first] = first_by_fma.try_emplace(has_fma(how.target), bits);
    EXPECT_TRUE(is_first ? accurate(outputs, expected) : same_bits(bits, first->second));
  });
  return problem.run();
}

testing::AssertionResult refused(const std::function<void()>& action, ErrorCode code,
                                 const std::string& text) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code && std::string(error.what()).find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "code " << int(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace test
}  // namespace normfuse
