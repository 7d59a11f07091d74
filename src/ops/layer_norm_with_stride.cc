// LayerNorm of a view whose strides and offset arrive as data, so that only a run can place x.
#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

#include "core/layout.h"
#include "ops/cuda_row_kernel.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/packing.h"
#include "ops/row_kernel.h"
#include "prototype/memory_rules.h"
#include "support/fail.h"

namespace normfuse {
namespace {

constexpr std::string_view kName = "LayerNormWithStride";
enum : std::size_t { kInX, kInGamma, kInBeta, kInStrides, kInOffset, kInCount };

// Unknown lengths pass.
void expect_shape(std::string_view name, const Dims& shape, const Dims& expected) {
  const auto agree = [](std::int64_t a, std::int64_t b) { return a == b || a < 0 || b < 0; };
  if (shape != Dims{kUnknownRank} && !std::ranges::equal(shape, expected, agree)) {
    fail(ErrorCode::invalid_shape, kName, ": ", name, " has shape ", shape, ", but must have ",
         expected);
  }
}

void check_view_shapes(const TensorDesc& x, const TensorDesc& strides, const TensorDesc& offset) {
  if (!is_dense(x, x.strides.size())) {
    fail(ErrorCode::invalid_layout, kName, ": x has strides ", x.strides,
         " of its own, but must leave them to xStrides");
  }
  const bool rank_is_known = x.shape != Dims{kUnknownRank};
  expect_shape("xStrides", strides.shape, {rank_is_known ? std::ssize(x.shape) : kUnknownLength});
  expect_shape("xOffset", offset.shape, {1});
}

void check(const Signature& call) {
  const Dims& x = call.inputs()[kInX].shape;
  expect_shape("gamma", call.inputs()[kInGamma].shape, {1, x[x.size() - 1]});
  expect_shape("beta", call.inputs()[kInBeta].shape, {1, x[x.size() - 1]});
  check_view_shapes(call.inputs()[kInX], call.inputs()[kInStrides], call.inputs()[kInOffset]);
}

Dims read_numbers(const ConstTensorView& tensor, std::string_view name) {
  const Argument argument{kName, name};
  if (tensor.desc.dtype != DType::int32) {
    fail(ErrorCode::invalid_dtype, kName, ": ", name, " has dtype ", tensor.desc.dtype,
         ", but must have int32");
  }
  check_shape(tensor.desc, argument, /*allow_unknown=*/false);
  check_on_cpu(tensor.desc.device, argument);
  checked_span(tensor.desc, argument);
  if (tensor.data == nullptr)
    fail(ErrorCode::missing_argument, kName, ": ", name, " has null data");
  const std::int64_t stride = strides_of(tensor.desc)[0];
  Dims numbers;
  for (std::int64_t i = 0; i < tensor.desc.shape[0]; ++i) {
    std::int32_t number = 0;
    std::memcpy(&number, static_cast<const char*>(tensor.data) + i * stride * 4, sizeof number);
    numbers.push_back(number);
  }
  return numbers;
}

// The tiling does not depend on strides, so it is chosen once. Each run checks the real view, and
// lays out its rows, on the stack.
template <class DenseKernel>
class StridedKernel final : public Kernel {
 public:
  StridedKernel(const Signature& call, const RowBinding& binding, const PlanOptions& options)
      : call_(call),
        binding_(binding),
        as_if_dense_({call, binding}, options),
        threads_(options.threads) {}

  void run(InputData inputs, OutputData outputs, const Context& context) const override {
    const auto input = [&](std::size_t i) { return ConstTensorView{inputs[i], call_.inputs()[i]}; };
    const ConstTensorView x = place_strided(input(kInX), input(kInStrides), input(kInOffset));
    CheckedCall placed = CheckedCall::behind(call_);
    placed.input_descs[kInX] = x.desc;
    std::array<const void*, kInCount> addresses{};
    std::copy_n(inputs.begin(), kInCount, addresses.begin());
    addresses[kInX] = x.data;
    MemoryRules(placed, MemoryRules::When::running)
        .check_addresses(addresses, {outputs[0]}, context.workspace.first(workspace_size()));

    if constexpr (std::is_same_v<DenseKernel, CudaRowKernel>) {
      as_if_dense_.for_view(x.desc).run(addresses, outputs, context);
    } else {
      const Tiling chosen = tiling();
      RowKernel({placed, binding_}, {chosen.mode, chosen.streaming, chosen.target, threads_})
          .run(addresses, outputs, context);
    }
  }

  Tiling tiling() const override { return as_if_dense_.tiling(); }
  std::size_t workspace_size() const override { return as_if_dense_.workspace_size(); }

 private:
  const Signature& call_;
  RowBinding binding_;
  DenseKernel as_if_dense_;
  int threads_;
};

std::unique_ptr<const Kernel> plan_strided(const Signature& call, const RowBinding& binding,
                                           const PlanOptions& options) {
  if (call.device() == Device())
    return std::make_unique<StridedKernel<RowKernel>>(call, binding, options);
  if (auto packing = plan_with_dense_rows(call, options)) return packing;
  return std::make_unique<StridedKernel<CudaRowKernel>>(call, binding, options);
}

}  // namespace

ConstTensorView place_strided(const ConstTensorView& x, const ConstTensorView& x_strides,
                              const ConstTensorView& x_offset) {
  check_shape(x.desc, {kName, "x"}, /*allow_unknown=*/false);
  checked_span(x.desc, {kName, "x"});
  check_view_shapes(x.desc, x_strides.desc, x_offset.desc);
  ConstTensorView view = x;
  const Dims& strides = view.desc.strides = read_numbers(x_strides, "xStrides");
  if (strides.empty() || strides[strides.size() - 1] != 1 || std::ranges::min(strides) <= 0) {
    fail(ErrorCode::invalid_argument, kName, ": xStrides is ", strides,
         ", but must be positive and end in 1");
  }
  checked_span(view.desc, {kName, "x"});
  const std::int64_t offset = read_numbers(x_offset, "xOffset")[0];
  if (offset < 0) {
    fail(ErrorCode::invalid_argument, kName, ": xOffset is ", offset, ", but must be 0 or more");
  }
  if (x.data != nullptr)
    view.data = static_cast<const char*>(x.data) + offset * size_of(x.desc.dtype);
  return view;
}

Prototype declare_layer_norm_with_stride() {
  const auto row_of_weights = [](std::string name, std::string description) {
    return Port(std::move(name), std::move(description))
        .dtype_of("x")
        .dtypes({DType::float32})
        .dtypes_on(kAllProducts, {})
        .any_strides();
  };
  Prototype prototype =
      Prototype(std::string(kName), "LayerNorm of the last axis of a strided view.")
          .devices({DeviceKind::cpu, DeviceKind::cuda})
          .only_on({Product::ascend910b, Product::ascend910_93})
          .input(PortRules::placed_by_kernel(
              activation("x", "The view's shape, and the address of the buffer that it lies in.")
                  .dtypes_on(kAllProducts, {DType::float16, DType::bfloat16})))
          .input(row_of_weights("gamma", "The weights, of shape [1, n]."))
          .input(row_of_weights("beta", "Added after gamma is applied, of shape [1, n]."))
          .input(Port("xStrides",
                      "The view's strides, in elements: one per axis, all above 0, the last 1.")
                     .dtypes({DType::int32})
                     .on_host()
                     .any_strides())
          .input(Port("xOffset", "Where the view starts, in elements: one number, 0 or more.")
                     .dtypes({DType::int32})
                     .on_host()
                     .any_strides())
          .output(Port("y", "The result.").dtype_of("x").shape_of("x"))
          .attribute(epsilon_attribute(LayerNormWithStrideOptions().epsilon).above(0))
          .check(check);
  return prototype.planner([binding = RowBinding(prototype, cpu::kLayerNorm)](
                               const Signature& call, const PlanOptions& options) {
    return plan_strided(call, binding, options);
  });
}

}  // namespace normfuse
