#include "atb/context.h"

#include <atomic>

#include "acl/streams.h"
#include "atb/status.h"

namespace atb {
namespace {

using namespace normfuse::cann;

class CpuContext final : public Context {
 public:
  Status SetExecuteStream(aclrtStream stream) override {
    return atb_call("atb::Context::SetExecuteStream", [&] {
      check_stream(stream);
      stream_ = stream;
    });
  }
  aclrtStream GetExecuteStream() const override { return stream_; }

  Status SetAsyncTilingCopyStatus(bool enable) override {
    copies_tiling_async_ = enable;
    return NO_ERROR;
  }
  bool GetAsyncTilingCopyStatus() const override { return copies_tiling_async_; }

 private:
  std::atomic<aclrtStream> stream_ = nullptr;
  std::atomic<bool> copies_tiling_async_ = false;
};

}  // namespace

Status CreateContext(Context** context) {
  return atb_call("atb::CreateContext", [&] {
    if (context == nullptr) refuse(ERROR_INVALID_PARAM, "context is null");
    *context = new CpuContext;
  });
}

Status DestroyContext(Context* context) {
  delete context;
  return NO_ERROR;
}

}  // namespace atb
