// The operations' parameters. Only the NORM forms without quantisation are served: CreateOperation
// refuses any other, and any member that would have no effect unless it has its default.
// Structs with the same members are still distinct types, since clients overload on them.
#pragma once

#include <cstdint>

#include "atb/operation.h"

namespace atb {
namespace infer {

enum QuantType : int {
  QUANT_UNDEFINED = 0,
  QUANT_UNDEINFED = 0,  ///< As old releases spell it.
  QUANT_UNQUANT = 0,
  QUANT_INT4 = 1,
  QUANT_INT8 = 2,
  QUANT_INT16 = 3,
  QUANT_FLOAT8 = 4,
  QUANT_FLOAT16 = 5,
};

enum DynamicQuantType : int {
  DYNAMIC_QUANT_UNDEFINED = 0,
  DYNAMIC_QUANT_SYMMETRIC = 1,
  DYNAMIC_QUANT_ASYMMETRIC = 2,
};

/// x, gamma, beta -> y, normalised from the axis `beginNormAxis` on.
struct LayerNormParam {
  enum LayerNormType : int {
    LAYER_NORM_UNDEFINED = 0,
    LAYER_NORM_NORM = 1,
    LAYER_NORM_PRENORM = 2,
    LAYER_NORM_POSTNORM = 3,
    LAYER_NORM_MAX = 4,
  };

  struct NormParam {
    QuantType quantType = QUANT_UNQUANT;
    float epsilon = 1e-5F;
    int32_t beginNormAxis = 0;
    int32_t beginParamsAxis = 0;
    DynamicQuantType dynamicQuantType = DYNAMIC_QUANT_UNDEFINED;
    uint8_t rsv[20] = {};
  };

  struct PreNormParam {
    QuantType quantType = QUANT_UNQUANT;
    float epsilon = 1e-5F;
    uint64_t opMode = 0;
    float zoomScaleValue = 1;
    uint8_t rsv[20] = {};
  };

  struct PostNormParam {
    QuantType quantType = QUANT_UNQUANT;
    float epsilon = 1e-5F;
    uint64_t opMode = 0;
    float zoomScaleValue = 1;
    uint8_t rsv[20] = {};
  };

  LayerNormType layerType = LAYER_NORM_UNDEFINED;
  NormParam normParam;
  PreNormParam preNormParam;
  PostNormParam postNormParam;
  uint8_t rsv[8] = {};
};

/// x, gamma, beta, xStrides, xOffset -> y. The last two are int32 host tensors.
struct LayerNormWithStrideParam {
  enum LayerNormType : int {
    LAYER_NORM_UNDEFINED = 0,
    LAYER_NORM_NORM = 1,
  };

  struct NormParam {
    QuantType quantType = QUANT_UNQUANT;
    float epsilon = 1e-5F;
    int32_t beginNormAxis = 0;
    int32_t beginParamsAxis = 0;
    DynamicQuantType dynamicQuantType = DYNAMIC_QUANT_UNDEFINED;
    uint8_t rsv[20] = {};
  };

  LayerNormType layerType = LAYER_NORM_UNDEFINED;
  NormParam normParam;
  uint8_t rsv[8] = {};
};

/// x, gamma -> y, and rstd too if `normParam.rstd`.
struct RmsNormParam {
  enum RmsNormType : int {
    RMS_NORM_UNDEFINED = 0,
    RMS_NORM_NORM = 1,
    RMS_NORM_PRENORM = 2,
    RMS_NORM_POSTNORM = 3,
  };

  enum PrecisionMode : int {
    HIGH_PRECISION_MODE = 0,
    HIGH_PERFORMANCE_MODE = 1,
  };

  enum ModelType : int {
    LLAMA_MODEL = 0,
    GEMMA_MODEL = 1,
  };

  struct NormParam {
    QuantType quantType = QUANT_UNQUANT;
    float epsilon = 1e-5F;
    double layerNormEps = 1e-5;
    bool rstd = false;
    PrecisionMode precisionMode = HIGH_PRECISION_MODE;
    ModelType modelType = LLAMA_MODEL;
    DynamicQuantType dynamicQuantType = DYNAMIC_QUANT_UNDEFINED;
    uint8_t rsv[32] = {};
  };

  struct PreNormParam {
    QuantType quantType = QUANT_UNQUANT;
    float epsilon = 1e-5F;
    bool hasBias = false;
    uint8_t rsv[23] = {};
  };

  struct PostNormParam {
    QuantType quantType = QUANT_UNQUANT;
    float epsilon = 1e-5F;
    bool hasBias = false;
    uint8_t rsv[23] = {};
  };

  RmsNormType layerType = RMS_NORM_UNDEFINED;
  NormParam normParam;
  PreNormParam preNormParam;
  PostNormParam postNormParam;
  uint8_t rsv[8] = {};
};

}  // namespace infer

namespace detail {
NORMFUSE_ATB_API Status CreateEngine(const infer::LayerNormParam& param, Engine** engine);
NORMFUSE_ATB_API Status CreateEngine(const infer::LayerNormWithStrideParam& param, Engine** engine);
NORMFUSE_ATB_API Status CreateEngine(const infer::RmsNormParam& param, Engine** engine);
}  // namespace detail

template <>
inline Status CreateOperation(const infer::LayerNormParam& opParam, Operation** operation) {
  return BuiltInOperation::Create(opParam, operation, detail::CreateEngine);
}

template <>
inline Status CreateOperation(const infer::LayerNormWithStrideParam& opParam,
                              Operation** operation) {
  return BuiltInOperation::Create(opParam, operation, detail::CreateEngine);
}

template <>
inline Status CreateOperation(const infer::RmsNormParam& opParam, Operation** operation) {
  return BuiltInOperation::Create(opParam, operation, detail::CreateEngine);
}

}  // namespace atb
