// "The same bits" across CPUs, compilers, versions of Highway and releases. The inputs come from
// integers alone, so that no maths library has a say. digests.txt has what the outputs must give.
#include <cmath>
#include <fstream>
#include <random>
#include <set>
#include <sstream>

#include "support/dtypes.h"
#include "support/fail.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

const std::vector<DType> kCodeTypes{DType::int8, DType::float8_e4m3fn, DType::float8_e5m2};
// Those of the first release, on which its digests rest.
const std::vector<DType> kAllTypes{DType::float64, DType::float32, DType::float16, DType::bfloat16,
                                   DType::int64,   DType::int32,   DType::int16,   DType::int8,
                                   DType::uint8,   DType::boolean};

struct Recorded {
  std::string op;
  std::string dtype;
  std::string rounding;
  std::string with_fma;
  std::string without_fma;
};

std::vector<Recorded> read_digests() {
  std::vector<Recorded> all;
  std::ifstream file(NORMFUSE_DIGESTS);
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    Recorded& one = all.emplace_back();
    std::istringstream(line) >> one.op >> one.dtype >> one.rounding >> one.with_fma >>
        one.without_fma;
  }
  return all;
}

struct Call {
  Tensors inputs;
  Attributes attributes{};
};

// Where a tensor's values lie.
struct Spread {
  double scale = 4;
  double centre = 0;
  bool has_inf_and_nan = false;
};

// The calls behind one line. Each line has random numbers of its own, so it depends on no other.
class Calls {
 public:
  explicit Calls(const Recorded& line)
      : op_(line.op),
        dtype_(*std::ranges::find(kAllDTypes, line.dtype, [](DType of) { return name_of(of); })),
        rounding_(line.rounding) {
    if (is_float8(dtype_)) {
      add_float8_casts();
    } else if (op_ == "Cast") {
      add_casts();
    } else if (op_.find("Quant") != std::string::npos) {
      add_quantising();
    } else if (op_ == "Add" || op_ == "Sub" || op_ == "Mul") {
      add_arithmetic();
    } else if (op_ == "TransData") {
      add_images();
    } else if (op_ == "InterleaveRope") {
      const TensorDesc angles{dtype_, {2, 1, 5, 70}};
      all.push_back({{make({dtype_, {2, 3, 5, 70}}), make(angles, {1}), make(angles, {1})}});
    } else if (op_.find("Rope") != std::string::npos) {
      add_rotations();
    } else if (op_.starts_with("GatedActivation")) {
      add_activations();
    } else {
      add_norms();
    }
  }

  std::vector<Call> all;

 private:
  // Each value has 24 random bits.
  GuardedTensor make(const TensorDesc& desc, const Spread& spread = {}) {
    if (desc.dtype == DType::none) return GuardedTensor();
    std::vector<double> values(count_elements(desc.shape));
    for (double& value : values)
      value = spread.centre + spread.scale * (double(random_() >> 8) * 0x1p-23 - 1);
    if (spread.has_inf_and_nan) values.front() = -HUGE_VAL, values.back() = std::nan("");
    return GuardedTensor(desc).fill(values);
  }

  void add_norms() {
    const bool is_half = dtype_ == DType::float16;
    for (const Dims& shape : {Dims{37, 1}, Dims{40, 100}, Dims{5, 1027}, Dims{1, 20001}})
      add_norm(shape, {}, dtype_);
    for (const DType weights : {dtype_, DType::float32, DType::none}) {
      // Plain, a large mean, subnormals, overflow, and values that are not finite.
      for (const Spread& spread : {Spread{}, Spread{1, 100}, Spread{is_half ? 0x1p-16 : 0x1p-128},
                                   Spread{is_half ? 0x1p16 : 0x1p100}, Spread{4, 0, true}})
        add_norm({3, 531}, spread, weights);
    }
  }

  // With `weights` none, whatever is optional is left out.
  void add_norm(const Dims& shape, const Spread& spread, DType weights) {
    const bool is_bare = weights == DType::none;
    const DType needed = is_bare ? dtype_ : weights;
    const Dims row{shape[1]};
    const Dims per_row{shape[0], 1};
    const GuardedTensor x = make({dtype_, shape}, spread);
    const GuardedTensor other = make({dtype_, shape}, {spread.scale});
    Call call;
    if (op_ == "RmsNorm") call.inputs = {x, make({weights, row})};
    if (op_ == "LayerNorm") call.inputs = {x, make({weights, row}), make({weights, row})};
    if (op_.starts_with("AddRmsNorm")) call.inputs = {x, other, make({needed, row})};
    if (op_ == "AddLayerNorm") {
      call.inputs = {x, other, make({needed, row}), make({needed, row}),
                     make({weights, shape[0] == 5 ? shape : row})};
    }
    if (op_ == "LayerNormWithStride") {
      call.inputs = {x, make({needed, {1, shape[1]}}), make({needed, {1, shape[1]}}),
                     GuardedTensor({DType::int32, {2}}).fill_raw({std::uint64_t(shape[1]), 1}),
                     GuardedTensor({DType::int32, {1}}).fill_raw({0})};
    }
    if (op_.ends_with("Grad")) {
      call.inputs = {make({needed, shape}, {spread.scale}), x};
      if (op_ == "LayerNormGrad")
        call.inputs.push_back(make({DType::float32, per_row}, {0.25, spread.centre}));
      call.inputs.push_back(make({DType::float32, per_row}, {0.25, 0.5}));
      call.inputs.push_back(make({weights, row}));
      call.inputs.push_back(is_bare ? GuardedTensor() : other);
    }
    if (op_ == "GatedRmsNormGrad") {
      call.inputs.back() = make({needed, shape}, {12});
      std::ranges::rotate(call.inputs.begin() + 2, call.inputs.end() - 1, call.inputs.end());
      return add_gated(call.inputs);
    }
    if (rounding_ != "-") call.attributes.emplace_back("rounding", rounding_);
    if (op_ == "GatedRmsNorm")
      return add_gated({x, make({needed, shape}, {12}), make({weights, row})});
    all.push_back(call);
    if (op_.find("Layer") != std::string::npos || is_bare || shape[0] != 3) return;
    call.attributes.emplace_back("gamma_offset", 1);
    all.push_back(call);
  }

  void add_gated(const Tensors& inputs) {
    // Each shape and spread takes the next activation, which keeps the run under QEMU short.
    const auto activation = static_cast<Activation>(all.size() / 2 % 4);
    for (const GateOrder order : {GateOrder::after, GateOrder::before})
      add_call(inputs, {{"order", order}, {"activation", activation}});
  }

  void add_call(const Tensors& inputs, Attributes attributes) {
    if (rounding_ != "-") attributes.emplace_back("rounding", rounding_);
    all.push_back({inputs, attributes});
  }

  void add_activations() {
    for (const Activation activation : kActivations) {
      for (const double scale : {0x1p-15, 12.0, 200.0}) {
        Tensors inputs{make({dtype_, {3, 171}}, {scale, 0, true}), make({dtype_, {3, 171}})};
        if (op_.ends_with("Grad")) inputs.insert(inputs.begin(), make({dtype_, {3, 171}}));
        add_call(inputs, {{"activation", activation}});
      }
    }
  }

  void add_rotations() {
    for (const RopeStyle style : {RopeStyle::half, RopeStyle::pairs}) {
      for (const TensorDesc& angles :
           {TensorDesc{dtype_, {5, 70}}, TensorDesc{DType::float32, {5, 35}}}) {
        Tensors inputs{make({dtype_, {3, 5, 75}}, {4, 0, true}), make(angles, {1}),
                       make(angles, {1})};
        if (op_ == "RmsNormRope") inputs.insert(inputs.begin() + 1, make({angles.dtype, {75}}));
        add_call(inputs, {{"style", style}, {"rotary_dim", 70}});
      }
    }
  }

  void add_casts() {
    Tensors sources;
    if (std::ranges::count(kFloatTypes, dtype_) == 1) {
      for (const double scale : {0x1p-130, 0x1p-15, 0x1p8, 0x1p17, 0x1p40})
        sources.push_back(make({dtype_, {203}}, {scale, 0, true}));
    } else {
      // Of every length; as float64, from 2^-160 to 2^160.
      std::vector<std::uint64_t> elements(1003);
      for (std::uint64_t& bits : elements) {
        bits = random_();
        bits = bits << 32 | random_();
        bits = dtype_ == DType::float64   ? (bits & ~(0x7FFULL << 52)) | (863 + bits % 320) << 52
               : dtype_ == DType::boolean ? bits % 2
                                          : std::int64_t(bits) >> bits % 64;
      }
      sources.push_back(GuardedTensor({dtype_, {1003}}).fill_raw(elements));
    }
    for (const std::string_view mode : {"rint", "floor", "ceil", "round", "trunc", "odd"}) {
      for (const DType to : kAllTypes) {
        const bool is_refused = mode == "odd" && to >= DType::int64;
        if (is_refused || (rounding_ != "-" && rounding_ != mode)) continue;
        for (const GuardedTensor& x : sources) {
          for (const bool saturate : {false, true})
            all.push_back({{x}, {{"dtype", to}, {"mode", mode}, {"saturate", saturate}}});
        }
      }
    }
  }

  void add_float8_casts() {
    for (const DType other : kFloatTypes) {
      for (const double scale : {0x1p-15, 0x1p-7, 0x1p9, 0x1p16}) {
        all.push_back({{make({dtype_, {203}}, {scale, 0, true})}, {{"dtype", other}}});
        for (const bool saturate : {false, true}) {
          all.push_back({{make({other, {203}}, {scale, 0, true})},
                         {{"dtype", dtype_}, {"saturate", saturate}}});
        }
      }
    }
  }

  void add_quantising() {
    const TensorDesc rows{dtype_, {4, 210}};
    const TensorDesc row{dtype_, {210}};
    const GuardedTensor none;
    for (const DType codes : kCodeTypes) {
      Tensors own{make(rows, {4, 0, true})};
      if (op_.starts_with("Add") || op_.starts_with("Gated")) own.push_back(make(rows));
      if (op_.find("Norm") != std::string::npos)
        own.insert(own.end(), {make(row), codes == DType::float8_e5m2 ? make(row) : none});
      const auto add = [&](Tensors calibration, Attributes attributes) {
        calibration.insert(calibration.begin(), own.begin(), own.end());
        attributes.emplace_back("dtype", codes);
        add_call(calibration, attributes);
      };
      add({none, none, none}, {});
      add({make(row), none, none}, {{"group", 70}});
      add({none, make(row, {0.01, 0.02}), codes == DType::int8 ? make(row) : none}, {});
    }
  }

  void add_arithmetic() {
    for (const double scale : {0x1p-130, 0x1p-15, 0x1p8, 0x1p40}) {
      for (const DType second : kFloatTypes) {
        for (const DType result : kFloatTypes) {
          all.push_back({{make({dtype_, {203}}, {scale, 0, true}), make({second, {203}}, {scale})},
                         {{"dtype", result}}});
          if (op_ == "Add") all.back().attributes.emplace_back("alpha", 0.3);
        }
      }
    }
  }

  void add_images() {
    for (const Format from : {Format::nchw, Format::nhwc}) {
      for (const Format to : {Format::nchw, Format::nhwc, Format::nc1hwc0})
        all.push_back({{make({dtype_, {2, 19, 5, 21}, {}, from})}, {{"format", to}}});
    }
  }

  std::string op_;
  DType dtype_;
  std::string rounding_;
  std::mt19937 random_;
};

std::string digest_of(const std::string& op, const std::vector<Call>& calls,
                      const PlanOptions& how) {
  std::uint64_t digest = 1;
  const auto add = [&](const auto& numbers) {
    for (const std::uint64_t number : numbers) {
      digest = (digest ^ number) * 0x9E3779B97F4A7C15;
      digest ^= digest >> 32;
    }
  };
  for (const auto& [inputs, attributes] : calls) {
    const Plan plan(op, descs_on_device(inputs), {}, attributes, how);
    const Tensors outputs(plan.outputs().begin(), plan.outputs().end());
    run_on_device(plan, inputs, outputs);
    for (const GuardedTensor& output : outputs) {
      const DType dtype = output.desc().dtype;
      if (is_float_type(dtype) || is_float8(dtype)) {
        add(output.bits());
        continue;
      }
      std::vector<std::uint64_t> elements = output.raw();
      for (std::uint64_t& bits : elements) {
        if (dtype == DType::float64 && std::isnan(std::bit_cast<double>(bits))) bits = ~0ULL;
      }
      add(elements);
    }
  }
  return (std::ostringstream() << std::hex << digest).str();
}

class Digest : public testing::TestWithParam<Recorded> {};

TEST_P(Digest, IsAsRecorded) {
  const Recorded& line = GetParam();
  const Calls calls(line);
  Recorded found = line;
  std::set<bool> groups_seen;
  for_each_target([&](const PlanOptions& how) {
    const bool has_fma = how.target != "ssse3" && how.target != "scalar";
    std::string& of_group = has_fma ? found.with_fma : found.without_fma;
    const std::string digest = digest_of(line.op, calls.all, how);
    if (groups_seen.insert(has_fma).second) of_group = digest;
    EXPECT_EQ(digest, of_group) << "the targets of one group disagree";
  });
  EXPECT_TRUE(found.with_fma == line.with_fma && found.without_fma == line.without_fma)
      << concat("This build gives: ", line.op, " ", line.dtype, " ", line.rounding, " ",
                found.with_fma, " ", found.without_fma);
}

INSTANTIATE_TEST_SUITE_P(Each, Digest, testing::ValuesIn(read_digests()), [](const auto& test) {
  const Recorded& line = test.param;
  return concat(line.op, "_", line.dtype, line.rounding != "-" ? "_" + line.rounding : "");
});

TEST(Digests, CoverEveryOperator) {
  for (const std::string_view op : operators()) {
    if (op.find('_') != std::string_view::npos) continue;
    EXPECT_GT(std::ranges::count(read_digests(), op, &Recorded::op), 0)
        << op << " needs lines in digests.txt";
  }
}

}  // namespace
}  // namespace normfuse::test
