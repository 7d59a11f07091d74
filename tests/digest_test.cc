// "The same bits" across CPUs, compilers and versions of Highway. The inputs come from integers
// alone, so that no maths library has a say, and the digests were taken on x86-64.
#include <random>

#include "support/problem.h"

namespace normfuse::test {
namespace {

class Digest {
 public:
  explicit Digest(const PlanOptions& how) : how_(how) {}

  /// Each value has 24 random bits, and lies within `scale` of `centre`.
  GuardedTensor make(const TensorDesc& desc, double scale = 4, double centre = 0) {
    std::vector<double> values(count_elements(desc.shape));
    for (double& value : values) value = centre + scale * (double(random_() >> 8) * 0x1p-23 - 1);
    return GuardedTensor(desc).fill(values);
  }

  Tensors run(const char* op, const Tensors& inputs, const Attributes& attributes = {}) {
    const Plan plan(op, descs_on_device(inputs), {}, attributes, how_);
    Tensors outputs(plan.outputs().begin(), plan.outputs().end());
    run_on_device(plan, inputs, outputs);
    for (const GuardedTensor& output : outputs) {
      const DType dtype = output.desc().dtype;
      std::ranges::count(kFloatTypes, dtype) == 1 ? add(output.bits()) : add(output.raw());
    }
    return outputs;
  }

  std::uint64_t value() const { return value_; }

 private:
  template <class Number>
  void add(const std::vector<Number>& numbers) {
    for (const Number number : numbers) {
      value_ = (value_ ^ number) * 0x9E3779B97F4A7C15;
      value_ ^= value_ >> 32;
    }
  }

  PlanOptions how_;
  std::mt19937 random_;
  std::uint64_t value_ = 1;
};

void add_norms(Digest& digest, DType dtype, const Dims& shape, double scale, double centre) {
  const GuardedTensor x1 = digest.make({dtype, shape}, scale, centre);
  const GuardedTensor x2 = digest.make({dtype, shape}, scale);
  const GuardedTensor gamma = digest.make({dtype, {shape[1]}});
  const GuardedTensor beta = digest.make({dtype, {shape[1]}});
  for (const Rounding rounding : kRoundings) {
    digest.run(dtype == DType::float32 ? "AddRmsNorm" : "AddRmsNormCast", {x1, x2, gamma},
               {{"rounding", rounding}});
  }
  digest.run("AddLayerNorm", {x1, x2, gamma, beta, beta});
  const Tensors rms = digest.run("RmsNorm", {x1, gamma}, {{"gamma_offset", 1}});
  digest.run("RmsNormGrad", {x2, x1, rms[1], gamma});
  const Tensors layer = digest.run("LayerNorm", {x1, gamma, beta});
  digest.run("LayerNormGrad", {x2, x1, layer[1], layer[2], gamma, x2});
}

TEST(Digest, OfTheNormsAndRope) {
  for_each_target([](const PlanOptions& how) {
    Digest digest(how);
    for (const DType dtype : kFloatTypes) {
      for (const Dims& shape : {Dims{37, 1}, Dims{40, 100}, Dims{5, 1027}, Dims{1, 20001}})
        add_norms(digest, dtype, shape, 4, 0);
      // A large mean, subnormals, and overflow.
      add_norms(digest, dtype, {3, 531}, 1, 100);
      add_norms(digest, dtype, {3, 531}, dtype == DType::float16 ? 0x1p-16 : 0x1p-128, 0);
      add_norms(digest, dtype, {3, 531}, dtype == DType::float16 ? 0x1p16 : 0x1p100, 0);
      const GuardedTensor x = digest.make({dtype, {2, 3, 5, 70}});
      const GuardedTensor cos = digest.make({dtype, {2, 1, 5, 70}}, 1);
      digest.run("InterleaveRope", {x, cos, digest.make(cos.desc(), 1)});
    }
    const bool has_fma = how.target != "ssse3" && how.target != "scalar";
    EXPECT_EQ(digest.value(), has_fma ? 0x43A7795AA0779DF2U : 0x873CE689B75FEE3BU);
  });
}

TEST(Digest, OfCastsAndArithmetic) {
  for_each_target([](const PlanOptions& how) {
    using enum CastMode;
    Digest digest(how);
    for (const DType from : kFloatTypes) {
      for (const double scale : {0x1p-130, 0x1p-15, 0x1p8, 0x1p17, 0x1p40}) {
        const GuardedTensor x = digest.make({from, {1003}}, scale);
        for (const DType to :
             {DType::float32, DType::float16, DType::bfloat16, DType::int32, DType::int8}) {
          for (const CastMode mode : {rint, floor, ceil, round, trunc}) {
            for (const bool saturate : {false, true})
              digest.run("Cast", {x}, {{"dtype", to}, {"mode", mode}, {"saturate", saturate}});
          }
        }
        const GuardedTensor other = digest.make(x.desc(), scale);
        digest.run("Add", {x, other}, {{"alpha", 0.3}});
        digest.run("Mul", {x, other});
      }
    }
    EXPECT_EQ(digest.value(), 0x47B201918B629A6AU);
  });
}

}  // namespace
}  // namespace normfuse::test
