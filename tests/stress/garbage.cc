#include "stress/garbage.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "reference/mappings.h"
#include "reference/operators.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

bool fits_in_memory(const TensorDesc& desc) {
  if (size_of(desc.dtype) == 0) return false;
  if (!desc.strides.empty() && desc.strides.size() != desc.shape.size()) return false;
  double count = 1;
  double reach = 0;
  for (std::size_t axis = 0; axis < desc.shape.size(); ++axis) {
    if (desc.shape[axis] < 0) return false;
    count *= std::max(double(desc.shape[axis]), 1.0);
    if (!desc.strides.empty())
      reach += std::abs(double(desc.strides[axis])) * double(desc.shape[axis]);
  }
  return count < 1e5 && reach < 1e6;
}

bool is_exactly(const ConstTensorView& output, const reference::Expected& expected) {
  std::size_t index = 0;
  return std::ranges::all_of(reference::read_exactly(output), [&](reference::Exact value) {
    return value == expected.exact_value(index++);
  });
}

}  // namespace

bool Garbage::strikes() {
  if (faults_left_ == 0 || below(4) != 0) return false;
  --faults_left_;
  return true;
}

std::int64_t Garbage::integer() {
  if (below(2) == 0) return std::int64_t(below(12)) - 3;
  return one_of<std::int64_t>({0, 1, 16, 33, kMaxLength, kMaxLength + 1, -kMaxLength - 1, 1LL << 32,
                               (1LL << 32) + 1, 1LL << 61, 1LL << 62, INT64_MAX, INT64_MIN});
}

double Garbage::number() {
  const double infinity = std::numeric_limits<double>::infinity();
  return one_of<double>({0, -0.0, -1, 2.5, 1e-30, 1e-60, 1e10, 1e300, infinity, -infinity, NAN});
}

std::vector<TensorDesc> Garbage::inputs_for(const std::string& op, std::int64_t unit) {
  const DType type = one_of(op == "AddRmsNormCast" ? kHalfTypes : kFloatTypes);
  const bool is_image = op == "TransData" || op == "InterleaveRope";
  const auto cols =
      std::int64_t(1 + below(70 / unit)) * (op.find("Rope") != std::string::npos ? 2 : unit);
  Dims shape;
  for (std::size_t axes = is_image ? 3 : below(3); axes > 0; --axes)
    shape.push_back(std::int64_t(1 + below(3)));
  Dims per_row = shape;
  shape.push_back(cols);
  per_row.push_back(1);

  const TensorDesc x{type, shape};
  const TensorDesc weights{type, {cols}};
  const TensorDesc statistic{DType::float32, per_row};
  if (op == "Cast") return {x};
  if (const std::size_t end = op.find("Quant"); end != std::string::npos) {
    std::vector inputs(op.starts_with("Add") || op.starts_with("Gated") ? 2 : 1, x);
    if (op.find("Norm") < end) inputs.insert(inputs.end(), 2, weights);
    const std::size_t calibrated = below(4);
    for (std::size_t i = 0; i < 3; ++i) inputs.push_back(i < calibrated ? weights : TensorDesc());
    return inputs;
  }
  if (op == "TransData") return {{type, shape, {}, Format::nchw}};
  if (op == "InterleaveRope") {
    const TensorDesc angles{type, {shape[0], 1, shape[2], cols}};
    return {x, angles, angles};
  }
  if (op == "Rope" || op == "RopeGrad") return {x, weights, weights};
  if (op == "RmsNormRope") return {x, weights, weights, weights};
  if (op == "GatedActivation") return {x, x};
  if (op == "GatedActivationGrad") return {x, x, x};
  if (op == "GatedRmsNormGrad") return {x, x, x, statistic, weights};
  if (op == "LayerNorm") return {x, weights, weights};
  if (op == "AddLayerNorm") return {x, x, weights, weights, weights};
  if (op == "RmsNormGrad") return {x, x, statistic, weights, x};
  if (op == "LayerNormGrad") return {x, x, statistic, statistic, weights, x};
  if (op.starts_with("AddRms") || op == "GatedRmsNorm") return {x, x, weights};
  return {x, weights};
}

TensorDesc Garbage::spoilt(TensorDesc desc, bool has_strides) {
  if (!strikes()) return desc;
  const std::size_t rank = desc.shape.size();
  std::vector<std::int64_t> shape(desc.shape.begin(), desc.shape.end());
  switch (below(has_strides ? 10 : 7)) {
    case 0:
      desc.dtype = dtype();
      break;
    case 1:
      desc.format = static_cast<Format>(below(5));
      break;
    case 2:
      return {};
    case 3:
      shape.insert(shape.begin() + long(below(rank + 1)), below(2) == 0 ? 1 : integer());
      break;
    case 4:
      if (rank > 0) shape.erase(shape.begin() + long(below(rank)));
      break;
    case 5:
      if (rank > 0) shape[below(rank)] = integer();
      break;
    case 6:
      shape.resize(below(kMaxRank + 1));
      for (std::int64_t& length : shape) length = integer();
      break;
    case 7:
      desc.strides = random_strides(desc.shape, random_);
      break;
    case 8:
      desc.strides = strides_of(desc);
      if (rank > 0) desc.strides[below(rank)] = integer();
      break;
    default:
      for (std::size_t axes = below(4); axes > 0; --axes) desc.strides.push_back(integer());
  }
  desc.shape = shape;
  return desc;
}

TensorView Garbage::place(const TensorDesc& desc, bool is_output) {
  if (!fits_in_memory(desc)) return {nullptr, desc};
  GuardedTensor& tensor =
      (is_output ? outputs_ : inputs_).emplace_back(desc, Placement{below(2) == 0});
  if (is_output) return tensor;
  if (std::ranges::count(kFloatTypes, desc.dtype) == 0) return tensor.fill_raw({1, 0, 1});
  // Above 0, as an rstd is.
  std::vector<double> values(97);
  for (double& value : values) value = double(1 + below(1000)) / 300;
  return tensor.fill(values);
}

bool Garbage::wrote_nothing() const {
  return std::ranges::all_of(outputs_, &GuardedTensor::untouched);
}

testing::AssertionResult is_right(const std::string& op, const std::vector<ConstTensorView>& inputs,
                                  const std::vector<ConstTensorView>& outputs,
                                  Attributes attributes) {
  const auto is_empty = [](const ConstTensorView& view) {
    return std::ranges::count(view.desc.shape, 0) > 0;
  };
  if (std::ranges::any_of(inputs, is_empty)) {
    return testing::AssertionResult(outputs[0].desc.dtype == DType::none || is_empty(outputs[0]))
           << "an empty input gave elements";
  }
  for (auto& [name, value] : attributes) {
    const auto* whole = value.get_if<std::int64_t>();
    if (whole != nullptr && (name == "epsilon" || name == "gamma_offset" || name == "alpha"))
      value = double(*whole);
  }
  // The reference knows no defaults, and takes the first of a name.
  attributes.emplace_back("epsilon", op.find("Rms") != std::string::npos ? 1e-6 : 1e-5);
  std::vector<TensorDesc> descs(outputs.size());
  std::ranges::transform(outputs, descs.begin(), &ConstTensorView::desc);
  const auto expected = reference::evaluate_call(op, inputs, descs, attributes);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (descs[i].dtype == DType::none) continue;
    if (count_elements(descs[i].shape) != std::ssize(expected[i].values))
      return testing::AssertionFailure() << op << ": output " << i << " has the wrong size";
    if (expected[i].is_exact()) {
      if (!is_exactly(outputs[i], expected[i]))
        return testing::AssertionFailure() << op << ": output " << i << " is not exact";
      continue;
    }
    const reference::Comparison found = reference::compare(outputs[i], expected[i]);
    if (found.beyond_tolerance > 0) {
      return testing::AssertionFailure() << op << ": output " << i << " has " << found.got << " at "
                                         << found.where << ", not " << found.wanted;
    }
  }
  return testing::AssertionSuccess();
}

void try_garbage(int count, const std::function<bool(Garbage&)>& attempt) {
  const auto first = static_cast<std::uint32_t>(GTEST_FLAG_GET(random_seed) * count);
  int accepted = 0;
  for (std::uint32_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Garbage garbage(seed);
    if (attempt(garbage)) {
      ++accepted;
    } else {
      EXPECT_TRUE(garbage.wrote_nothing());
    }
    if (testing::Test::HasFailure()) return;
  }
  EXPECT_GT(accepted, count / 5);
  EXPECT_LT(accepted, count - count / 5);
}

}  // namespace normfuse::test
