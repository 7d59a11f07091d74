// Each tensor's memory is mirrored on the GPU, gaps and alignment included. The mirror ends where
// the guard pages start, so compute-sanitizer takes their place.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <map>
#include <utility>

#include "support/device.h"

namespace normfuse::test {
namespace {

// cudaMalloc and cudaFree would take most of the tests' time.
class Mirrors {
 public:
  ~Mirrors() {
    for (auto& [host, mirror] : by_host_) {
      if (mirror.size_bytes() <= 1 << 20) spare().emplace(mirror.size_bytes(), std::move(mirror));
    }
  }

  void* address_of(const GuardedTensor& tensor) {
    const std::span<std::byte> host = tensor.memory();
    if (host.empty()) return nullptr;
    auto [found, is_new] = by_host_.try_emplace(host.data());
    if (is_new) {
      auto kept = spare().extract(host.size());
      found->second =
          kept ? std::move(kept.mapped())
               : Tensor(DType::uint8, {std::ssize(host)}, Format::nd, device_under_test());
      EXPECT_EQ(cudaMemcpy(found->second.data(), host.data(), host.size(), cudaMemcpyDefault),
                cudaSuccess);
    }
    return static_cast<std::byte*>(found->second.data()) +
           (static_cast<std::byte*>(tensor.data()) - host.data());
  }

  void copy_back() const {
    for (const auto& [host, mirror] : by_host_)
      EXPECT_EQ(cudaMemcpy(host, mirror.data(), mirror.size_bytes(), cudaMemcpyDefault),
                cudaSuccess);
  }

 private:
  static std::multimap<std::size_t, Tensor>& spare() {
    static std::multimap<std::size_t, Tensor> by_size;
    return by_size;
  }

  std::map<std::byte*, Tensor> by_host_;
};

}  // namespace

Device device_under_test() { return {DeviceKind::cuda}; }

void for_each_target(const Variant& body) { body({}); }

void run_on_device(const Plan& plan, const Tensors& inputs, const Tensors& outputs,
                   ThreadPool* pool) {
  Mirrors mirrors;
  std::vector<const void*> from;
  std::vector<void*> to;
  from.reserve(inputs.size());
  to.reserve(outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    from.push_back(plan.inputs()[i].device == Device() ? inputs[i].data()
                                                       : mirrors.address_of(inputs[i]));
  for (const GuardedTensor& output : outputs) to.push_back(mirrors.address_of(output));
  const GuardedTensor workspace(
      {DType::int64, {static_cast<std::int64_t>(plan.workspace_size() + 7) / 8}});
  run_plan(plan, inputs, from, to,
           {{static_cast<std::byte*>(mirrors.address_of(workspace)), plan.workspace_size()}, pool});
  mirrors.copy_back();
}

}  // namespace normfuse::test
