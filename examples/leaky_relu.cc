// An operator of your own, whose kernel is a function.
#include <normfuse/normfuse.h>

#include <array>
#include <cstdio>

using namespace normfuse;

void leaky_relu(const Signature& call, InputData inputs, OutputData outputs,
                const Context& context) {
  const auto* x = static_cast<const float*>(inputs[0]);
  auto* y = static_cast<float*>(outputs[0]);
  const auto alpha = call.attribute<float>("alpha");
  const std::int64_t count = count_elements(call.input("x").shape);
  parallel_for(context, count, /*grain=*/32768, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) y[i] = x[i] < 0 ? alpha * x[i] : x[i];
  });
}

void show(const char* title, const Attributes& attributes) {
  const std::array x{-2.0F, 3.0F};
  const std::vector<Tensor> y =
      call("acme_LeakyRelu", {{x.data(), {DType::float32, {2}}}}, attributes);
  std::printf("%s: %g %g\n", title, y[0].values<float>()[0], y[0].values<float>()[1]);
}

int main() {
  register_operator(
      Prototype("acme_LeakyRelu", "Scales the negative values.")
          .input(Port("x", "The values.").dtypes({DType::float32}))
          .output(Port("y", "The result.").dtype_of("x").shape_of("x").may_overwrite({"x"}))
          .attribute(AttributeSpec("alpha", AttributeKind::floating, "The slope below 0.")
                         .default_to(0.01)
                         .at_least(0)
                         .at_most(1))
          .kernel(leaky_relu));

  show("default", {});
  show("alpha 0.5", {{"alpha", 0.5}});
  try {
    show("alpha 2", {{"alpha", 2}});
  } catch (const Error& error) {
    std::puts(error.what());
  }
}
