// How a prototype's ports and attributes meet a formula's operands and settings.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "cpu/rows/compiled.h"
#include "formulas/operand_table.h"
#include "prototype/rules.h"

namespace normfuse {

/// Which operand each port of a prototype is.
struct RowBinding {
  /// A port's name, and the formula's for it. Other ports have the same name in both.
  using Renames = std::initializer_list<std::pair<std::string_view, std::string_view>>;
  /// For a port that is not the formula's business: one on the host, or the quantiser's.
  static constexpr std::uint8_t kUnbound = formulas::kMostOperands;

  /// An Error if the prototype has a port or an attribute that the formula would ignore.
  RowBinding(const Prototype& prototype, const cpu::CompiledFormula& of, Renames renames = {});

  const cpu::CompiledFormula* formula;
  std::array<std::uint8_t, kMaxPorts> inputs{};
  std::array<std::uint8_t, kMaxPorts> outputs{};
  formulas::Operand first_output;
  formulas::Operand rstd;
  /// Whether the prototype has the ports of `quantised`.
  bool quantises;
  /// A bit for each attribute that the prototype has, of those that a formula can read.
  std::uint32_t settings = 0;
};

/// A checked call in its formula's terms. The signature must outlive it.
class RowCall {
 public:
  RowCall(const Signature& signature, const RowBinding& binding);

  /// Has the first pass store x for the later ones, where that changes no bit. If the caller has
  /// skipped x, the result's memory holds it until the result is written.
  void keep_x();
  bool discards_x() const { return lender_ != formulas::kX; }

  formulas::Addresses addresses(InputData inputs, OutputData outputs) const;

  const Signature& signature() const { return signature_; }
  const cpu::CompiledFormula& formula() const { return *binding_.formula; }
  const formulas::OperandTable& operands() const { return operands_; }

 private:
  void choose_walk(const Dims& shape);

  const Signature& signature_;
  RowBinding binding_;
  formulas::OperandTable operands_;
  formulas::Operand lender_ = formulas::kX;
};

}  // namespace normfuse
