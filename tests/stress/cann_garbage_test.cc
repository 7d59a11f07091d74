// Garbage through aclnn, ATB and GE ends in a right result, or in a status and a message.
#include <array>

#include "aclnnop/aclnn_add_rms_norm_cast.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "all_ops.h"
#include "atb/atb_infer.h"
#include "cann/client.h"
#include "ge/ge_api.h"
#include "stress/garbage.h"
#include "support/dtypes.h"

namespace normfuse::test {
namespace {

using CannGarbage = CannTest;
using Views = std::vector<ConstTensorView>;

// The three interfaces number these alike. The last format and dtype have no meaning here.
constexpr std::array kTypeNumbers{28, 11, 0, 1, 27, 9, 3, 6, 2, 4, 12, 16};
constexpr std::array kFormatNumbers{2, 0, 1, 3, 29};

template <class Enum>
Enum number_of(DType dtype) {
  return static_cast<Enum>(kTypeNumbers.at(static_cast<std::size_t>(dtype)));
}

template <class Enum>
Enum number_of(Format format) {
  return static_cast<Enum>(kFormatNumbers.at(static_cast<std::size_t>(format)));
}

bool is_accepted(std::int64_t status) {
  if (status != 0) {
    EXPECT_NE(aclGetRecentErrMsg(), nullptr);
  }
  return status == 0;
}

struct Operands {
  Operands(Garbage& garbage, const std::string& op, const Attributes& attributes, bool has_strides,
           std::int64_t unit = 1)
      : sound(garbage.inputs_for(op, unit)) {
    for (const TensorDesc& desc : sound)
      inputs.push_back(garbage.place(garbage.spoilt(desc, has_strides)));
    for (const TensorDesc& desc : infer(op, sound, attributes))
      outputs.push_back(garbage.place(garbage.spoilt(desc, has_strides), /*is_output=*/true));
  }

  /// These interfaces let weights have leading axes of length 1.
  Views with_plain_weights(std::size_t first_weights) const {
    Views plain = inputs;
    for (std::size_t i = first_weights; i < plain.size(); ++i) {
      TensorDesc& desc = plain[i].desc;
      while (desc.shape.size() > 1 && desc.shape[0] == 1) {
        desc.shape = Dims(std::span(desc.shape.begin() + 1, desc.shape.end()));
        if (!desc.strides.empty())
          desc.strides = Dims(std::span(desc.strides.begin() + 1, desc.strides.end()));
      }
    }
    return plain;
  }

  std::vector<TensorDesc> sound;
  Views inputs;
  Views outputs;
};

class AclnnCall {
 public:
  explicit AclnnCall(Operands& operands) {
    for (Views* views : {&operands.inputs, &operands.outputs}) {
      for (ConstTensorView& view : *views) handles_.push_back(handle_of(view));
    }
  }

  aclTensor* operator[](std::size_t index) const { return handles_[index].get(); }

  /// A tensor that could not be described has ended the call already.
  template <class Prepare, class Launch, class... Arguments>
  bool run(Prepare prepare, Launch launch, Arguments... arguments) const {
    std::uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    if (!is_accepted(status_) || !is_accepted(prepare(arguments..., &size, &executor)))
      return false;
    std::vector<std::byte> workspace(std::min<std::uint64_t>(size, 1 << 24));
    return is_accepted(launch(workspace.data(), workspace.size(), executor, nullptr));
  }

 private:
  TensorHandle handle_of(ConstTensorView& view) {
    TensorDesc& desc = view.desc;
    if (desc == TensorDesc()) return nullptr;
    // aclnn has one count for both.
    if (desc.strides.size() != desc.shape.size()) desc.strides = {};
    aclTensor* tensor = aclCreateTensor(
        desc.shape.begin(), desc.shape.size(), number_of<aclDataType>(desc.dtype),
        desc.strides.empty() ? nullptr : desc.strides.begin(), 0, number_of<aclFormat>(desc.format),
        desc.shape.begin(), desc.shape.size(), const_cast<void*>(view.data));
    if (tensor == nullptr) status_ = 1;
    return tensor != nullptr ? TensorHandle(tensor, aclDestroyTensor) : nullptr;
  }

  std::vector<TensorHandle> handles_;
  int status_ = 0;
};

TEST_F(CannGarbage, AclnnAddRmsNormCast) {
  try_garbage(5000, [](Garbage& garbage) {
    const double epsilon = garbage.epsilon();
    Operands tensors(garbage, "AddRmsNormCast", {}, /*has_strides=*/true);
    const AclnnCall t(tensors);
    if (!t.run(aclnnAddRmsNormCastGetWorkspaceSize, aclnnAddRmsNormCast, t[0], t[1], t[2], epsilon,
               t[3], t[4], t[5], t[6]))
      return false;
    EXPECT_TRUE(is_right("AddRmsNormCast", tensors.with_plain_weights(2), tensors.outputs,
                         {{"epsilon", epsilon}}));
    return true;
  });
}

TEST_F(CannGarbage, AclnnLayerNorm) {
  try_garbage(5000, [](Garbage& garbage) {
    const double epsilon = garbage.epsilon();
    Operands tensors(garbage, "LayerNorm", {}, /*has_strides=*/true);
    const Dims row = garbage.spoilt(tensors.sound[1]).shape;
    const std::shared_ptr<aclIntArray> normalised(aclCreateIntArray(row.begin(), row.size()),
                                                  aclDestroyIntArray);
    const AclnnCall t(tensors);
    if (!t.run(aclnnLayerNormGetWorkspaceSize, aclnnLayerNorm, t[0], normalised.get(), t[1], t[2],
               epsilon, t[3], t[4], t[5]))
      return false;
    EXPECT_TRUE(is_right("LayerNorm", tensors.inputs, tensors.outputs,
                         {{"epsilon", epsilon}, {"axes", row.size()}}));
    return true;
  });
}

TEST_F(CannGarbage, AclnnCast) {
  try_garbage(5000, [](Garbage& garbage) {
    const auto to = static_cast<DType>(1 + garbage.below(10));
    const auto asked = garbage.below(6) == 0 ? static_cast<DType>(garbage.below(12)) : to;
    Operands tensors(garbage, "Cast", {{"dtype", to}}, /*has_strides=*/true);
    const AclnnCall t(tensors);
    if (!t.run(aclnnCastGetWorkspaceSize, aclnnCast, t[0], number_of<aclDataType>(asked), t[1]))
      return false;
    EXPECT_EQ(tensors.outputs[0].desc.dtype, asked);
    EXPECT_TRUE(is_right("Cast", tensors.inputs, tensors.outputs,
                         {{"mode", is_integer(asked) ? "trunc" : "none"}}));
    return true;
  });
}

atb::Tensor atb_tensor(const ConstTensorView& view) {
  const TensorDesc& desc = view.desc;
  atb::Tensor tensor{{number_of<aclDataType>(desc.dtype),
                      number_of<aclFormat>(desc.format),
                      {{}, desc.shape.size()}},
                     const_cast<void*>(view.data)};
  std::ranges::copy(desc.shape, tensor.desc.shape.dims);
  tensor.dataSize = atb::Utils::GetTensorSize(tensor);
  return tensor;
}

atb::VariantPack pack_of(Operands& tensors) {
  tensors.outputs.resize(1);
  atb::VariantPack pack;
  for (const ConstTensorView& input : tensors.inputs) pack.inTensors.push_back(atb_tensor(input));
  pack.outTensors.push_back(atb_tensor(tensors.outputs[0]));
  return pack;
}

template <class Param>
bool run_atb(const Param& param, const atb::VariantPack& pack, aclrtStream stream) {
  atb::Context* context = nullptr;
  atb::CreateContext(&context);
  context->SetExecuteStream(stream);
  atb::Operation* operation = nullptr;
  std::uint64_t size = 0;
  std::vector<std::uint8_t> workspace(1 << 16);
  const bool has_run = is_accepted(atb::CreateOperation(param, &operation)) &&
                       is_accepted(operation->Setup(pack, size, context)) &&
                       is_accepted(operation->Execute(pack, workspace.data(), 1 << 16, context));
  atb::DestroyOperation(operation);
  atb::DestroyContext(context);
  return has_run;
}

TEST_F(CannGarbage, AtbRmsNorm) {
  try_garbage(5000, [&](Garbage& garbage) {
    atb::infer::RmsNormParam param;
    param.layerType = atb::infer::RmsNormParam::RMS_NORM_NORM;
    param.normParam.epsilon = garbage.strikes() ? NAN : 0.125F;
    if (garbage.strikes())
      param.normParam.precisionMode = atb::infer::RmsNormParam::PrecisionMode(7);
    Operands tensors(garbage, "RmsNorm", {}, /*has_strides=*/false, /*unit=*/16);
    if (!run_atb(param, pack_of(tensors), stream_)) return false;
    EXPECT_TRUE(is_right("RmsNorm", tensors.with_plain_weights(1), tensors.outputs,
                         {{"epsilon", param.normParam.epsilon}}));
    return true;
  });
}

// The strides and the offset may point anywhere, and the buffer lies between guard pages.
TEST_F(CannGarbage, AtbLayerNormWithStride) {
  try_garbage(5000, [&](Garbage& garbage) {
    const auto or_garbage = [&](std::int32_t sound) {
      return garbage.strikes() ? static_cast<std::int32_t>(garbage.integer()) : sound;
    };
    const std::array strides{or_garbage(96), or_garbage(32), or_garbage(1)};
    const std::int32_t offset = or_garbage(16);
    const TensorDesc x{DType::float16, {or_garbage(4), 3, 16}};
    const TensorDesc weights{DType::float16, {1, 16}};
    const ConstTensorView buffer = garbage.place({DType::float16, {384}});
    const Views inputs{{buffer.data, x},
                       garbage.place(garbage.spoilt(weights, /*has_strides=*/false)),
                       garbage.place(weights),
                       {strides.data(), {DType::int32, {3}}},
                       {&offset, {DType::int32, {1}}}};
    const ConstTensorView y = garbage.place(x, /*is_output=*/true);
    atb::VariantPack pack;
    for (const ConstTensorView& input : inputs) pack.inTensors.push_back(atb_tensor(input));
    for (const int i : {3, 4}) std::swap(pack.inTensors[i].deviceData, pack.inTensors[i].hostData);
    pack.inTensors[0].dataSize = 768;
    pack.outTensors.push_back(atb_tensor(y));
    atb::infer::LayerNormWithStrideParam param;
    param.layerType = atb::infer::LayerNormWithStrideParam::LAYER_NORM_NORM;
    if (!run_atb(param, pack, stream_)) return false;
    EXPECT_TRUE(is_right("LayerNormWithStride", inputs, {y}, {}));
    return true;
  });
}

ge::TensorDesc ge_desc(const TensorDesc& desc) {
  return ge::TensorDesc(ge::Shape(std::vector(desc.shape.begin(), desc.shape.end())),
                        number_of<ge::Format>(desc.format), number_of<ge::DataType>(desc.dtype));
}

TEST_F(CannGarbage, Ge) {
  const std::map<ge::AscendString, ge::AscendString> no_options;
  ASSERT_EQ(ge::GEInitialize(no_options), ge::SUCCESS);
  try_garbage(2000, [&](Garbage& garbage) {
    const float epsilon = garbage.strikes() ? garbage.one_of<float>({-1, 0, 3e38F, NAN}) : 0.125F;
    const Operands tensors(garbage, "AddRmsNormCast", {}, /*has_strides=*/false);
    std::vector<ge::Operator> data;
    std::vector<ge::Tensor> feeds;
    for (const ConstTensorView& input : tensors.inputs) {
      ge::op::Data node;
      if (garbage.below(2) == 0)
        node.update_input_desc_x(ge_desc(garbage.spoilt(tensors.sound[data.size()], false)));
      data.push_back(node);
      std::size_t size =
          input.data == nullptr ? 0 : count_elements(input.desc.shape) * size_of(input.desc.dtype);
      if (garbage.strikes()) size /= 2;
      feeds.emplace_back(ge_desc(input.desc), static_cast<const std::uint8_t*>(input.data), size);
    }
    ge::op::AddRmsNormCast norm;
    norm.set_input_x1(data[0]).set_input_x2(data[1]).set_input_gamma(data[2]);
    norm.set_attr_epsilon(epsilon);
    if (garbage.strikes()) norm.SetAttr("rounding", garbage.integer());

    ge::Session session(no_options);
    std::vector<ge::Tensor> results;
    if (!is_accepted(session.AddGraph(1, ge::Graph().SetInputs(data).SetOutputs({norm}))) ||
        !is_accepted(session.RunGraph(1, feeds, results))) {
      EXPECT_TRUE(results.empty());
      return false;
    }
    const DType half = tensors.inputs[0].desc.dtype;
    Views outputs;
    for (const DType dtype : {DType::float32, half, DType::float32, half}) {
      const ge::Tensor& result = results.at(outputs.size());
      outputs.push_back({result.GetData(), {dtype, result.GetTensorDesc().GetShape().GetDims()}});
    }
    EXPECT_TRUE(is_right("AddRmsNormCast", tensors.inputs, outputs, {{"epsilon", epsilon}}));
    return true;
  });
  ge::GEFinalize();
}

}  // namespace
}  // namespace normfuse::test
