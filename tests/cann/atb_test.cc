// ATB.
#include <array>
#include <sstream>

#include "atb/atb_infer.h"
#include "cann/client.h"
#include "reference/numbers.h"

namespace normfuse::test {
namespace {

using atb::infer::LayerNormParam;
using atb::infer::LayerNormWithStrideParam;
using atb::infer::RmsNormParam;

atb::Tensor atb_tensor(void* data, aclDataType dtype, const Dims& shape) {
  atb::Tensor tensor{{dtype, ACL_FORMAT_ND, {{}, shape.size()}}, data};
  std::ranges::copy(shape, tensor.desc.shape.dims);
  tensor.dataSize = atb::Utils::GetTensorSize(tensor);
  return tensor;
}

atb::Tensor atb_tensor(const GuardedTensor& tensor) {
  return atb_tensor(tensor.data(), acl_type_of(tensor.desc().dtype), tensor.desc().shape);
}

class Atb : public CannTest {
 protected:
  Atb() {
    EXPECT_TRUE(succeeded(atb::CreateContext(&context_)));
    EXPECT_TRUE(succeeded(context_->SetExecuteStream(stream_)));
  }
  ~Atb() override {
    atb::DestroyOperation(operation_);
    atb::DestroyContext(context_);
  }

  template <class Param>
  int create(const Param& param) {
    atb::DestroyOperation(std::exchange(operation_, nullptr));
    return atb::CreateOperation(param, &operation_);
  }

  void use(const Problem& problem, std::size_t outputs) {
    problem_ = problem;
    outputs_ = problem.new_outputs();
    outputs_.resize(outputs);
    pack_ = {};
    for (const GuardedTensor& input : problem.inputs) pack_.inTensors.push_back(atb_tensor(input));
    for (const GuardedTensor& output : outputs_) pack_.outTensors.push_back(atb_tensor(output));
  }

  int setup() { return operation_->Setup(pack_, size_, context_); }
  int execute() {
    std::vector<std::uint8_t> workspace(size_);
    return operation_->Execute(pack_, workspace.data(), size_, context_);
  }

  testing::AssertionResult runs_right() {
    const int status = setup();
    const auto result = succeeded(status != 0 ? status : execute());
    Bits wanted = bits_of(problem_.run());
    wanted.resize(outputs_.size());
    return result ? same_bits(bits_of(outputs_), wanted) : result;
  }

  atb::Context* context_ = nullptr;
  atb::Operation* operation_ = nullptr;
  atb::VariantPack pack_;
  std::uint64_t size_ = 0;
  Problem problem_;
  Tensors outputs_;
};

// The k of 6 tokens of 2 heads of 16, in a block from aclrtMalloc.
class AtbStride : public Atb {
 protected:
  AtbStride() {
    param_.layerType = LayerNormWithStrideParam::LAYER_NORM_NORM;
    param_.normParam.epsilon = 0.25;
    EXPECT_TRUE(succeeded(create(param_)));
    aclrtMemcpy(block_.get(), 1152, qkv_.data(), 1152, ACL_MEMCPY_HOST_TO_DEVICE);
    reset();
  }

  void reset() {
    Problem dense = random_problem("LayerNorm", DType::bfloat16, {6, 2, 16}, {0.25});
    dense.inputs[0].fill(reference::read({static_cast<BFloat16*>(qkv_.data()) + offset_,
                                          {DType::bfloat16, {6, 2, 16}, {96, 16, 1}}}));
    use(dense, 1);
    pack_.inTensors[0].deviceData = block_.get();
    for (const int i : {1, 2}) pack_.inTensors[i].desc.shape = {{1, 16}, 2};
    pack_.inTensors.push_back(atb_tensor(strides_.data(), ACL_INT32, {3}));
    pack_.inTensors.push_back(atb_tensor(&offset_, ACL_INT32, {1}));
    for (const int i : {3, 4})
      std::swap(pack_.inTensors[i].deviceData, pack_.inTensors[i].hostData);
  }

  // Also puts the tensors right again.
  testing::AssertionResult refuses(int status, const std::string& text) {
    const auto result = failed(setup(), status, text);
    EXPECT_TRUE(failed(execute(), atb::ERROR_INVALID_PARAM, "no successful Setup"));
    EXPECT_TRUE(outputs_[0].untouched());
    reset();
    return result;
  }

  LayerNormWithStrideParam param_;
  const GuardedTensor qkv_ = random_tensor({DType::bfloat16, {6, 96}}, 1);
  const std::shared_ptr<void> block_ = device_memory(1152);
  std::array<std::int32_t, 3> strides_{96, 16, 1};
  std::int32_t offset_ = 32;
};

TEST_F(AtbStride, DescribesItself) {
  EXPECT_EQ(operation_->GetName(), "LayerNormWithStrideOperation");
  EXPECT_EQ(operation_->GetInputNum(), 5);
  EXPECT_EQ(operation_->GetOutputNum(), 1);
  atb::SVector<atb::TensorDesc> in;
  atb::SVector<atb::TensorDesc> out;
  for (const atb::Tensor& tensor : pack_.inTensors) in.push_back(tensor.desc);
  ASSERT_TRUE(succeeded(operation_->InferShape(in, out)));
  ASSERT_EQ(out.size(), 1);
  EXPECT_EQ(out[0].dtype, ACL_BF16);
  EXPECT_THAT(std::span(out[0].shape.dims, out[0].shape.dimNum), testing::ElementsAre(6, 2, 16));
  static_assert(sizeof(LayerNormWithStrideParam) == 4 + 40 + 8);
}

TEST_F(AtbStride, ReadsTheHostTensorsAgainInExecute) {
  EXPECT_TRUE(runs_right());
  offset_ = 64;
  reset();
  ASSERT_TRUE(succeeded(execute()));
  EXPECT_EQ(outputs_[0].bits(), problem_.run()[0].bits());

  reset();
  offset_ = 65;
  EXPECT_TRUE(failed(execute(), atb::ERROR_INVALID_TENSOR_SIZE, "of its aclrtMalloc block"));
  strides_[2] = 2;
  EXPECT_TRUE(failed(execute(), atb::ERROR_INVALID_PARAM, "xStrides is [96, 16, 2]"));
  EXPECT_TRUE(outputs_[0].untouched());
}

TEST_F(AtbStride, OtherMemoryIsBoundedByDataSize) {
  pack_.inTensors[0].deviceData = qkv_.data();
  EXPECT_TRUE(
      refuses(atb::ERROR_INVALID_TENSOR_SIZE, "x reaches byte 1088, but its dataSize is 384"));
  pack_.inTensors[0].deviceData = qkv_.data();
  pack_.inTensors[0].dataSize = 1088;
  EXPECT_TRUE(runs_right());
}

TEST_F(AtbStride, BadTensors) {
  pack_.inTensors.resize(4);
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_IN_TENSOR_NUM, "got 4 tensors"));
  pack_.outTensors.clear();
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_NUM, "got 0 tensors"));
  pack_.inTensors[0].desc.dtype = ACL_FLOAT;
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_DTYPE, "float16 or bfloat16"));
  pack_.inTensors[2].desc.dtype = ACL_FLOAT;
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_DTYPE, "beta has dtype float32"));
  pack_.inTensors[3].desc.dtype = ACL_INT64;
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_DTYPE, "xStrides has dtype int64"));
  pack_.inTensors[0].desc.format = ACL_FORMAT_FRACTAL_NZ;
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_FORMAT, "aclFormat 29"));
  pack_.inTensors[0].desc.shape.dims[2] = 8;
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_DIM, "multiple of 32 bytes"));
  pack_.inTensors[1].desc.shape = {{16}, 1};
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_DIM, "must have [1, 16]"));
  pack_.outTensors[0].desc.shape.dimNum = 9;
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_DIM_NUM, "y has rank 9"));
  pack_.inTensors[3].dataSize = 8;
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_SIZE, "xStrides reaches byte 12"));
  pack_.inTensors[4].hostData = nullptr;
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_TENSOR_ADDR, "xOffset has no hostData"));
  restart_with("NORMFUSE_SOC", "ascend950");
  EXPECT_TRUE(refuses(atb::ERROR_INVALID_PARAM, "does not exist on ascend950"));
}

TEST_F(AtbStride, BadExecutes) {
  ASSERT_TRUE(succeeded(setup()));
  EXPECT_TRUE(failed(operation_->Execute(pack_, nullptr, 0, nullptr),
                     atb::ERROR_INVALID_CONTEXT_ADDR, "context is null"));
  pack_.inTensors[0].deviceData = nullptr;
  EXPECT_TRUE(failed(execute(), atb::ERROR_INVALID_TENSOR_ADDR, "x has null data"));
  pack_.inTensors[0].desc.shape.dims[0] = pack_.outTensors[0].desc.shape.dims[0] = 5;
  EXPECT_TRUE(failed(execute(), atb::ERROR_INVALID_TENSOR_DIM, "not those of Setup"));
  aclrtDestroyStream(stream_);
  EXPECT_TRUE(failed(execute(), atb::ERROR_INVALID_STREAM, "destroyed"));
  EXPECT_TRUE(outputs_[0].untouched());
}

TEST_F(AtbStride, NoParameterIsIgnored) {
  const auto is_refused = [&](void (*change)(LayerNormWithStrideParam&), const char* text) {
    LayerNormWithStrideParam param = param_;
    change(param);
    return failed(create(param), atb::ERROR_INVALID_PARAM, text);
  };
  EXPECT_TRUE(is_refused([](auto& p) { p = {}; }, "layerType is 0"));
  EXPECT_TRUE(is_refused([](auto& p) { p.normParam.epsilon = 0; }, "must be above 0"));
  EXPECT_TRUE(
      is_refused([](auto& p) { p.normParam.quantType = atb::infer::QUANT_INT8; }, "quantType"));
  EXPECT_TRUE(is_refused(
      [](auto& p) { p.normParam.dynamicQuantType = atb::infer::DYNAMIC_QUANT_SYMMETRIC; },
      "dynamic"));
  EXPECT_TRUE(is_refused([](auto& p) { p.normParam.beginNormAxis = 2; }, "beginNormAxis is 2"));
  EXPECT_TRUE(is_refused([](auto& p) { p.normParam.beginParamsAxis = 2; }, "beginParamsAxis"));
  EXPECT_TRUE(is_refused([](auto& p) { p.normParam.rsv[19] = 1; }, "normParam.rsv"));
  EXPECT_TRUE(is_refused([](auto& p) { p.rsv[7] = 1; }, "rsv must be"));
  EXPECT_EQ(operation_, nullptr);
}

TEST_F(Atb, LayerNorm) {
  LayerNormParam param;
  param.layerType = LayerNormParam::LAYER_NORM_NORM;
  use(random_problem("LayerNorm", DType::float32, {2, 3, 5}, {.epsilon = 1e-5F, .axes = 2}), 1);
  for (const auto& [norm, params] : {std::pair{1, 1}, {-2, 1}, {1, 0}}) {
    param.normParam.beginNormAxis = norm;
    param.normParam.beginParamsAxis = params;
    ASSERT_TRUE(succeeded(create(param)));
    EXPECT_TRUE(runs_right());
  }
  const auto setup_with = [&](int norm, int params) {
    param.normParam = {.beginNormAxis = norm, .beginParamsAxis = params};
    EXPECT_TRUE(succeeded(create(param)));
    return setup();
  };
  EXPECT_TRUE(failed(setup_with(2, 2), atb::ERROR_INVALID_TENSOR_DIM, "gamma has shape [3, 5]"));
  EXPECT_TRUE(failed(setup_with(3, 3), atb::ERROR_INVALID_PARAM, "beginNormAxis is 3"));
  EXPECT_TRUE(failed(setup_with(1, 2), atb::ERROR_INVALID_PARAM, "beginParamsAxis is 2"));
  param.postNormParam.zoomScaleValue = 2;
  EXPECT_TRUE(failed(create(param), atb::ERROR_INVALID_PARAM, "postNormParam.zoomScaleValue"));
  param.layerType = LayerNormParam::LAYER_NORM_POSTNORM;
  EXPECT_TRUE(failed(create(param), atb::ERROR_INVALID_PARAM, "layerType is 3"));
}

TEST_F(Atb, RmsNorm) {
  RmsNormParam param;
  param.layerType = RmsNormParam::RMS_NORM_NORM;
  param.normParam = {.epsilon = 0.5, .modelType = RmsNormParam::GEMMA_MODEL};
  ASSERT_TRUE(succeeded(create(param)));
  use(random_problem("RmsNorm", DType::bfloat16, {2, 3, 48}, {0.5, Rounding::unfused, 1}), 1);
  pack_.inTensors[1].desc.shape = {{1, 1, 48}, 3};
  EXPECT_TRUE(runs_right());

  param.normParam = {.epsilon = 0.5, .precisionMode = RmsNormParam::HIGH_PERFORMANCE_MODE};
  ASSERT_TRUE(succeeded(create(param)));
  EXPECT_TRUE(failed(setup(), atb::ERROR_INVALID_TENSOR_DTYPE, "needs float16"));
  use(random_problem("RmsNorm", DType::float16, {9, 48}, {0.5, Rounding::llama}), 1);
  EXPECT_TRUE(runs_right());

  param.normParam = {.epsilon = 0.5, .rstd = true};
  ASSERT_TRUE(succeeded(create(param)));
  use(random_problem("RmsNorm", DType::float32, {2, 3, 8}, {.epsilon = 0.5, .axes = 2}), 2);
  EXPECT_TRUE(runs_right());

  param.normParam.layerNormEps = 1e-6;
  EXPECT_TRUE(failed(create(param), atb::ERROR_INVALID_PARAM, "layerNormEps"));
  param.preNormParam.epsilon = 1e-6;
  EXPECT_TRUE(failed(create(param), atb::ERROR_INVALID_PARAM, "preNormParam.epsilon"));
}

TEST_F(Atb, PrenormGivesTheResultAndThenTheSum) {
  RmsNormParam param;
  param.layerType = RmsNormParam::RMS_NORM_PRENORM;
  param.preNormParam.epsilon = 0.5;
  ASSERT_TRUE(succeeded(create(param)));
  EXPECT_EQ(operation_->GetName(), "RmsNormOperation");
  use(random_problem("AddRmsNorm", DType::bfloat16, {5, 48}, {0.5}), 3);
  pack_.outTensors = {pack_.outTensors[0], pack_.outTensors[2]};
  ASSERT_TRUE(succeeded(setup()));
  ASSERT_TRUE(succeeded(execute()));
  const auto wanted = problem_.expected();
  EXPECT_TRUE(accurate({outputs_[0], outputs_[2]}, {wanted[0], wanted[2]}));

  param.preNormParam.hasBias = true;
  EXPECT_TRUE(failed(create(param), atb::ERROR_INVALID_PARAM, "hasBias"));
  param.preNormParam = {.quantType = atb::infer::QUANT_INT8};
  EXPECT_TRUE(failed(create(param), atb::ERROR_INVALID_PARAM, "preNormParam.quantType"));
  param.layerType = RmsNormParam::RMS_NORM_POSTNORM;
  EXPECT_TRUE(failed(create(param), atb::ERROR_INVALID_PARAM, "PRENORM"));
}

TEST_F(Atb, RmsNormToInt8) {
  // The norm is 63.5, -7, 63.5, -7 and so on.
  const auto half = [](const Dims& shape, const std::vector<double>& values) {
    return GuardedTensor({DType::float16, shape}).fill(values);
  };
  const Tensors in{half({2, 32}, {4, -4}), half({1, 32}, {62.5, 8}), half({1, 32}, {1}),
                   half({1}, {2}), GuardedTensor({DType::int8, {1}}).fill_raw({10})};
  const GuardedTensor y({DType::int8, {2, 32}});
  const GuardedTensor scale({DType::float32, {2}});
  RmsNormParam param;
  param.layerType = RmsNormParam::RMS_NORM_NORM;
  param.normParam = {.quantType = atb::infer::QUANT_INT8, .epsilon = 0};
  ASSERT_TRUE(succeeded(create(param)));
  for (const GuardedTensor& each : in) pack_.inTensors.push_back(atb_tensor(each));
  pack_.outTensors = {atb_tensor(y)};
  ASSERT_TRUE(succeeded(setup()));
  ASSERT_TRUE(succeeded(execute()));
  EXPECT_EQ(y.raw(), GuardedTensor(y.desc()).fill_raw({42, 6}).raw());

  param.normParam.dynamicQuantType = atb::infer::DYNAMIC_QUANT_SYMMETRIC;
  ASSERT_TRUE(succeeded(create(param)));
  pack_.inTensors.resize(3);
  pack_.outTensors.push_back(atb_tensor(scale));
  atb::SVector<atb::TensorDesc> out;
  ASSERT_TRUE(succeeded(operation_->InferShape(
      {pack_.inTensors[0].desc, pack_.inTensors[1].desc, pack_.inTensors[2].desc}, out)));
  EXPECT_THAT(std::span(out[1].shape.dims, out[1].shape.dimNum), testing::ElementsAre(2));
  ASSERT_TRUE(succeeded(setup()));
  ASSERT_TRUE(succeeded(execute()));
  EXPECT_EQ(y.raw(), GuardedTensor(y.desc()).fill_raw({127, 256 - 14}).raw());
  EXPECT_THAT(scale.values(), testing::Each(0.5));

  param.normParam.dynamicQuantType = atb::infer::DYNAMIC_QUANT_ASYMMETRIC;
  EXPECT_TRUE(failed(create(param), atb::ERROR_INVALID_PARAM, "dynamicQuantType"));
}

TEST_F(AtbStride, ACaptureKeepsTheHostsValues) {
  aclmdlRI recording = nullptr;
  ASSERT_TRUE(succeeded(setup()));
  std::vector<std::uint8_t> workspace(size_);
  ASSERT_TRUE(succeeded(aclmdlRICaptureBegin(stream_, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL)));
  EXPECT_TRUE(succeeded(operation_->Execute(pack_, workspace.data(), size_, context_)));
  ASSERT_TRUE(succeeded(aclmdlRICaptureEnd(stream_, &recording)));
  EXPECT_TRUE(outputs_[0].untouched());
  offset_ = 0;
  atb::DestroyOperation(std::exchange(operation_, nullptr));
  EXPECT_TRUE(succeeded(aclmdlRIExecuteAsync(recording, stream_)));
  EXPECT_TRUE(accurate(outputs_, {problem_.expected()[0]}));
  EXPECT_TRUE(succeeded(aclmdlRIDestroy(recording)));
}

TEST_F(Atb, Workspace) {
  ASSERT_TRUE(succeeded(create(RmsNormParam{RmsNormParam::RMS_NORM_NORM, {}, {}, {}})));
  use(random_problem("RmsNorm", DType::float32, {1, 200000}, {1e-5F}), 1);
  EXPECT_TRUE(runs_right());
  std::vector<std::uint8_t> room(size_);
  EXPECT_TRUE(failed(operation_->Execute(pack_, nullptr, size_, context_),
                     atb::ERROR_INVALID_WORKSPACE_ADDR, "null"));
  EXPECT_TRUE(failed(operation_->Execute(pack_, room.data(), size_ - 1, context_),
                     atb::ERROR_INVALID_WORKSPACE_SIZE, "must have"));
}

TEST_F(Atb, AClientsOwnOperation) {
  struct Own : atb::Operation {
    std::string GetName() const override { return "Own"; }
    uint32_t GetInputNum() const override { return 0; }
    uint32_t GetOutputNum() const override { return 0; }
    atb::Status InferShape(const atb::SVector<atb::TensorDesc>& /*in*/,
                           atb::SVector<atb::TensorDesc>& /*out*/) const override {
      return 0;
    }
    atb::Status Setup(const atb::VariantPack& /*pack*/, uint64_t& /*size*/,
                      atb::Context* /*context*/) override {
      return 0;
    }
    atb::Status Execute(const atb::VariantPack& /*pack*/, uint8_t* /*workspace*/, uint64_t /*size*/,
                        atb::Context* /*context*/) override {
      return 0;
    }

    std::shared_ptr<int> held = std::make_shared<int>();
  };
  auto* own = new Own;
  const std::weak_ptr<int> watch = own->held;
  EXPECT_TRUE(succeeded(atb::DestroyOperation(own)));
  EXPECT_TRUE(watch.expired());
}

TEST_F(Atb, Utils) {
  atb::Tensor tensor = atb_tensor(nullptr, ACL_INT64, {3, 5});
  EXPECT_EQ(atb::Utils::GetTensorNumel(tensor), 15);
  EXPECT_EQ(atb::Utils::GetTensorSize(tensor.desc), 120);
  tensor.desc.shape.dims[0] = INT64_MAX;
  EXPECT_EQ(atb::Utils::GetTensorSize(tensor), 0);
  EXPECT_THAT(atb::Utils::GetAtbVersion(), testing::StartsWith("normfuse "));
}

TEST_F(Atb, SVector) {
  atb::SVector<std::string> words(2, "a");
  const std::string* first = &words[0];
  words.insert(1, "b");
  words.resize(64);
  EXPECT_EQ(&words[0], first);
  EXPECT_THROW(words.push_back("c"), atb::MaxSizeExceeded);
  words.resize(2);
  words.resize(3);
  atb::SVector<std::string> copy = words;
  words.reserve(256);
  EXPECT_TRUE(words.empty());
  EXPECT_NO_THROW(words.resize(256));
  EXPECT_THROW(words.reserve(257), atb::MaxSizeExceeded);
  EXPECT_THROW(copy.at(3), std::out_of_range);
  std::ostringstream text;
  text << copy;
  EXPECT_EQ(text.str(), "a,b,");
}

}  // namespace
}  // namespace normfuse::test
