// What binaries that were built against 0.1.0 import. The headers now define these inline.
#include <string>

#include "atb/atb_infer.h"

#define NORMFUSE_KEEP_CREATE(Param, symbol)                                                     \
  NORMFUSE_ATB_API Status create(const infer::Param& param, Operation** operation) asm(symbol); \
  Status create(const infer::Param& param, Operation** operation) {                             \
    return CreateOperation(param, operation);                                                   \
  }

namespace atb::released {

NORMFUSE_KEEP_CREATE(LayerNormParam,
                     "_ZN3atb15CreateOperationINS_5infer14LayerNormParamEEEiRKT_PPNS_9OperationE")
NORMFUSE_KEEP_CREATE(
    LayerNormWithStrideParam,
    "_ZN3atb15CreateOperationINS_5infer24LayerNormWithStrideParamEEEiRKT_PPNS_9OperationE")
NORMFUSE_KEEP_CREATE(RmsNormParam,
                     "_ZN3atb15CreateOperationINS_5infer12RmsNormParamEEEiRKT_PPNS_9OperationE")

NORMFUSE_ATB_API std::string version() asm("_ZN3atb5Utils13GetAtbVersionB5cxx11Ev");
std::string version() { return "normfuse " NORMFUSE_VERSION_TEXT; }

}  // namespace atb::released
