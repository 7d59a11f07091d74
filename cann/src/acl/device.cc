// Initialisation, the one device, and contexts. A context holds nothing here but its lifetime.
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "aclnn/executor.h"
#include "errors.h"
#include "handle_table.h"
#include "settings.h"

namespace normfuse::cann {
namespace {

struct DeviceContext {};

auto& contexts() { return lasting_table<void, DeviceContext>(HandleKind::context, "a context"); }

aclrtContext default_context() {
  static void* const context = contexts().add({});
  return context;
}

// Null for the default one.
thread_local aclrtContext current_context = nullptr;

void check_device_id(std::int32_t id) {
  if (id != 0) refuse(ACL_ERROR_RT_INVALID_DEVICEID, "deviceId is ", id, ", but must be 0");
}

void initialise(const char* config_path) {
  if (config_path != nullptr && *config_path != '\0') {
    std::ifstream file(config_path);
    file.peek();
    if (file.fail()) {
      refuse(ACL_ERROR_INVALID_FILE, "cannot read \"", config_path,
             "\": ", std::generic_category().message(errno));
    }
  }
  reload_settings();
}

}  // namespace
}  // namespace normfuse::cann

using namespace normfuse::cann;

aclError aclInit(const char* configPath) {
  return runtime_call(__func__, [&] { initialise(configPath); });
}

aclError aclFinalize() { return runtime_call(__func__, free_all_executors); }

aclnnStatus aclnnInit(const char* configPath) {
  return aclInit(configPath) == ACL_SUCCESS ? ACLNN_SUCCESS : ACLNN_ERR_PARAM_INVALID;
}

aclnnStatus aclnnFinalize() { return aclnn_call(__func__, free_all_executors); }

const char* aclrtGetSocName() {
  constexpr std::array kNames{"Ascend910B", "Ascend910_93", "Ascend950", "KirinX90", "Kirin9030"};
  const char* name = nullptr;
  runtime_call(__func__, [&] { name = kNames.at(static_cast<std::size_t>(settings().product)); });
  return name;
}

aclError aclrtSetDevice(int32_t deviceId) {
  return runtime_call(__func__, [&] {
    check_device_id(deviceId);
    current_context = nullptr;
  });
}

aclError aclrtResetDevice(int32_t deviceId) {
  return runtime_call(__func__, [&] { check_device_id(deviceId); });
}

aclError aclrtGetDevice(int32_t* deviceId) {
  return runtime_call(__func__, [&] { *required(deviceId, "deviceId") = 0; });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return runtime_call(__func__, [&] { *required(count, "count") = 1; });
}

aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }

aclError aclrtGetRunMode(aclrtRunMode* runMode) {
  return runtime_call(__func__, [&] { *required(runMode, "runMode") = ACL_HOST; });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return runtime_call(__func__, [&] {
    required(context, "context");
    check_device_id(deviceId);
    *context = current_context = contexts().add({});
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return runtime_call(__func__, [&] {
    if (context == default_context()) {
      refuse(ACL_ERROR_INVALID_PARAM, "context is the default one, which cannot be destroyed");
    }
    contexts().remove(context, "context");
    if (current_context == context) current_context = nullptr;
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return runtime_call(__func__, [&] {
    contexts().check(context, "context");
    current_context = context;
  });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return runtime_call(__func__, [&] {
    required(context, "context");
    if (current_context != nullptr) contexts().check(current_context, "the current context");
    *context = current_context != nullptr ? current_context : default_context();
  });
}
