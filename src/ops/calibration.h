#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "formulas/calibration.h"
#include "ops/quant_ports.h"
#include "ops/row_call.h"

namespace normfuse {

/// Brings the calibration of a call that quantises to float32, on the call's device.
class CalibrationReader {
 public:
  CalibrationReader(const RowCall& call, const PlanOptions& options);

  /// What cannot be read where it lies goes to `room`.
  formulas::Calibration read(InputData inputs, std::byte* room, const Context& context) const;
  std::size_t room_size() const { return room_size_; }

 private:
  struct Factor {
    std::size_t input = 0;
    bool is_per_column = false;
    std::shared_ptr<const Kernel> widening;
    std::size_t offset = 0;
  };

  std::array<Factor, kCalibrationPorts.size()> factors_;
  std::size_t room_size_ = 0;
};

}  // namespace normfuse
