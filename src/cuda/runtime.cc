#include "cuda/runtime.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <limits>

#include "support/fail.h"

namespace normfuse::cuda {
namespace {

void check(cudaError_t status, std::string_view op, std::string_view call) {
  if (status == cudaSuccess) return;
  // Or the next call would report it again.
  static_cast<void>(cudaGetLastError());
  const ErrorCode code = status == cudaErrorMemoryAllocation         ? ErrorCode::out_of_memory
                         : status == cudaErrorNoKernelImageForDevice ? ErrorCode::unsupported
                                                                     : ErrorCode::device_failure;
  fail(code, op, ": ", call, " failed with ", cudaGetErrorName(status), ": ",
       cudaGetErrorString(status));
}

// The driver's own functions, which the runtime has loaded by the time that a device is used.
struct Contexts {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  decltype(&cuCtxGetCurrent) get =
      reinterpret_cast<decltype(get)>(dlsym(driver, "cuCtxGetCurrent"));
  decltype(&cuCtxSetCurrent) set =
      reinterpret_cast<decltype(set)>(dlsym(driver, "cuCtxSetCurrent"));
};

// Runs `call` with that device current, and leaves the thread as it was. It is the context that is
// put back, which may be none: cudaSetDevice would start one, on GPU 0 for a thread that had none.
template <class Call>
cudaError_t on_device(int device, const Call& call) {
  static const Contexts contexts;
  int current = 0;
  if (const cudaError_t status = cudaGetDevice(&current); status != cudaSuccess) return status;
  CUcontext before = nullptr;
  contexts.get(&before);
  if (before != nullptr && current == device) return call();
  if (const cudaError_t status = cudaSetDevice(device); status != cudaSuccess) return status;
  const cudaError_t status = call();
  contexts.set(before);
  return status;
}

// Asking for an attribute starts no context.
Census census_of(int count) {
  Census found{{}, concat("CUDA's count of devices is ", count)};
  for (int device = 0; device < count; ++device) {
    int major = 0;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device), "CUDA",
          "cudaDeviceGetAttribute");
    if (major >= 8) {
      found.devices.push_back(device);
    } else {
      found.explanation += concat("; cuda:", device, " is older than sm_80");
    }
  }
  return found;
}

Census take_census() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) return census_of(count);
  static_cast<void>(cudaGetLastError());
  if (int driver = 0; cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0)
    return {{}, "there is no CUDA driver"};
  return {{}, concat("CUDA does not start: ", cudaGetErrorString(status))};
}

}  // namespace

const Census& census() {
  static const Census taken = take_census();
  return taken;
}

void* allocate(int device, std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = on_device(device, [&] { return cudaMalloc(&memory, bytes); });
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    return nullptr;
  }
  check(status, "Tensor", "cudaMalloc");
  return memory;
}

void deallocate(int device, void* memory) noexcept {
  // It fails at exit, or once the context is broken, which every later call reports.
  if (on_device(device, [&] { return cudaFree(memory); }) != cudaSuccess)
    static_cast<void>(cudaGetLastError());
}

bool is_reachable(int device, const void* address) {
  cudaPointerAttributes found{};
  check(on_device(device, [&] { return cudaPointerGetAttributes(&found, address); }), "CUDA",
        "cudaPointerGetAttributes");
  if (found.type == cudaMemoryTypeDevice) return found.device == device;
  return found.type != cudaMemoryTypeUnregistered && found.devicePointer == address;
}

LoadedKernel::LoadedKernel(std::string_view op, int device, Entry entry)
    : op_(op), device_(device), entry_(entry), most_blocks_(std::numeric_limits<int>::max()) {
  // Asking about a kernel loads it.
  cudaFuncAttributes attributes{};
  check(on_device(device, [&] { return cudaFuncGetAttributes(&attributes, entry); }), op,
        "cudaFuncGetAttributes");
}

void LoadedKernel::launch_grid(void* arguments, std::int64_t blocks, int threads,
                               void* stream) const {
  const auto launch = [&] {
    return cudaLaunchKernel(entry_, dim3(static_cast<unsigned>(blocks)),
                            dim3(static_cast<unsigned>(threads)), &arguments, 0,
                            static_cast<cudaStream_t>(stream));
  };
  check(on_device(device_, launch), op_, "cudaLaunchKernel");
}

}  // namespace normfuse::cuda
