// An operator of your own that plans its work, has a workspace, and calls a built-in one: inference
// BatchNorm, from NCHW to NC1HWC0.
#include <normfuse/normfuse.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <string>

using namespace normfuse;

const Attributes kToBlocks{{"format", Format::nc1hwc0}};
constexpr std::array kPerChannel{"scale", "offset", "mean", "variance"};

class BatchNormKernel : public Kernel {
 public:
  explicit BatchNormKernel(const Signature& call)
      : shape_(call.input("x").shape),
        epsilon_(call.attribute<float>("epsilon")),
        to_blocks_("TransData", {call.input("x")}, {}, kToBlocks) {}

  // The result in NCHW, and then whatever TransData needs.
  std::size_t workspace_size() const override {
    return plain_bytes() + to_blocks_.workspace_size();
  }

  void run(InputData inputs, OutputData outputs, const Context& context) const override {
    const auto input = [&](std::size_t i) { return static_cast<const float*>(inputs[i]); };
    auto* plain = reinterpret_cast<float*>(context.workspace.data());
    const std::int64_t pixels = shape_[2] * shape_[3];
    const std::int64_t grain = 32768 / (pixels + 1) + 1;
    parallel_for(context, shape_[0] * shape_[1], grain, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t plane = first; plane < last; ++plane) {
        const std::int64_t c = plane % shape_[1];
        const float factor = input(1)[c] / std::sqrt(input(4)[c] + epsilon_);
        for (std::int64_t i = plane * pixels; i < (plane + 1) * pixels; ++i) {
          plain[i] = (input(0)[i] - input(3)[c]) * factor + input(2)[c];
        }
      }
    });
    to_blocks_.run({plain}, outputs, {context.workspace.subspan(plain_bytes()), context.pool});
  }

 private:
  // A multiple of 8, so that the rest of the workspace is aligned too.
  std::size_t plain_bytes() const { return (count_elements(shape_) + 1) / 2 * 8; }

  Dims shape_;
  float epsilon_;
  Plan to_blocks_;
};

void check_channels(const Signature& call) {
  const std::int64_t channels = call.input("x").shape[1];
  for (const std::string name : kPerChannel) {
    const Dims& shape = call.input(name).shape;
    if (shape[0] != channels && shape[0] != kUnknownLength && channels != kUnknownLength) {
      call.refuse(ErrorCode::invalid_shape, name + " has shape " + to_string(shape) +
                                                ", but must have " + to_string({channels}));
    }
  }
}

Dims blocked_shape(const Signature& call) {
  return infer("TransData", {call.input("x")}, kToBlocks)[0].shape;
}

Prototype declare_batch_norm() {
  Prototype prototype("acme_BatchNorm", "Normalises each channel with given statistics.");
  prototype.input(Port("x", "The images.").dtypes({DType::float32}).formats({Format::nchw}));
  for (const char* name : kPerChannel)
    prototype.input(Port(name, "One per channel.").dtype_of("x").rank(1, 1));
  return prototype
      .output(Port("y", "The result.")
                  .dtype_of("x")
                  .formats({Format::nc1hwc0})
                  .shape_from(blocked_shape, "x's, in blocks of 16 channels"))
      .attribute(AttributeSpec("epsilon", AttributeKind::floating, "Added to the variance.")
                     .default_to(1e-5)
                     .at_least(0))
      .check_shapes(check_channels)
      .planner([](const Signature& call, const PlanOptions& /*options*/) {
        return std::make_unique<BatchNormKernel>(call);
      });
}

int main() {
  register_operator(declare_batch_norm());

  const std::array<float, 4> x{1, 3, 10, 30};
  const std::array<float, 2> scale{1, 2};
  const std::array<float, 2> offset{0, 10};
  const std::array<float, 2> mean{2, 20};
  const std::array<float, 2> variance{1, 100};
  const TensorDesc two{DType::float32, {2}};
  const std::vector<Tensor> outputs =
      call("acme_BatchNorm",
           {{x.data(), {DType::float32, {1, 2, 1, 2}, {}, Format::nchw}},
            {scale.data(), two},
            {offset.data(), two},
            {mean.data(), two},
            {variance.data(), two}},
           {{"epsilon", 0}});

  // Two pixels, each with its two channels and then padding.
  const std::span<const float> y = outputs[0].values<float>();
  std::printf("%s %s: %g %g %g, %g %g %g\n", std::string(name_of(outputs[0].desc().format)).c_str(),
              to_string(outputs[0].shape()).c_str(), y[0], y[1], y[2], y[16], y[17], y[18]);
}
