#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/layout.h"
#include "normfuse/list_view.h"
#include "prototype/checked_call.h"
#include "support/inline_vector.h"

namespace normfuse {

/// The rules on where a call's tensors lie: devices and strides when it is made, and addresses at
/// every run.
class MemoryRules {
 public:
  /// In planning, an input that the kernel places is passed over.
  enum class When { planning, running };

  /// `signature` must outlive this.
  explicit MemoryRules(const CheckedCall& signature, When when = When::planning);

  /// `workspace` is the part that the kernel will write. The run's batch is `shortfall` less
  /// than the signature's.
  void check_addresses(ListView<const void*> inputs, ListView<void*> outputs,
                       std::span<const std::byte> workspace, std::int64_t shortfall = 0) const;

 private:
  // Operands are numbered inputs first, then outputs, then the workspace.
  struct Operand {
    std::int64_t first_byte;
    std::uintptr_t size;
    std::uintptr_t misalignment_mask;
    /// 0 if it has no batch.
    std::int64_t batch_stride_bytes;
    bool is_absent;
  };

  void add_operand(const TensorDesc& desc, const PortRules& port, bool has_batch);
  void check_placement(const PortRules& port, Device device, const Argument& argument) const;
  void check_output_layout(const PortRules& port, const TensorDesc& desc) const;
  void check_overlap(std::size_t read, std::size_t written, bool same_address) const;
  [[noreturn]] void refuse_address(std::size_t operand, std::uintptr_t address) const;
  std::string_view name_of_operand(std::size_t operand) const;

  const CheckedCall& signature_;
  InlineVector<Operand, 2 * kMaxPorts> operands_;
};

}  // namespace normfuse
