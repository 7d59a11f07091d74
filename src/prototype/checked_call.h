#pragma once

#include <bitset>
#include <cstddef>
#include <optional>

#include "normfuse/kernel.h"
#include "normfuse/list_view.h"
#include "prototype/attribute_values.h"
#include "prototype/rules.h"
#include "support/inline_vector.h"

namespace normfuse {

enum class Unknowns { refused, allowed };

/// The tensors whose first length is the batch, of which a run may take only a part.
struct BatchPorts {
  std::bitset<kMaxPorts> inputs;
  std::bitset<kMaxPorts> outputs;
};

/// What every Signature is. Making one checks a call and infers its outputs, and needs the default
/// floating-point mode.
struct CheckedCall final : Signature {
  /// `given_outputs` is empty, or is checked against what was inferred and then takes its place.
  CheckedCall(const OperatorRules& of, ListView<TensorDesc> given_inputs,
              ListView<TensorDesc> given_outputs, const Attributes& given_attributes,
              Unknowns unknowns, std::optional<Product> for_product = {},
              BatchPorts with_batch = {});

  static const CheckedCall& behind(const Signature& signature) {
    return static_cast<const CheckedCall&>(signature);
  }

  /// " on kirin9030", or nothing, to end a message with.
  std::string on_product() const;
  /// Whether a tensor is laid out as the port's kernel can take it.
  bool has_layout(const PortRules& port, const TensorDesc& desc) const;

  const OperatorRules& rules;
  std::optional<Product> held_to;
  BatchPorts batched;
  AttributeValues attributes;
  /// Unknown lengths are filled in where another input tells them.
  InlineVector<TensorDesc, kMaxPorts> input_descs;
  InlineVector<TensorDesc, kMaxPorts> output_descs;
  std::optional<std::size_t> axes_of_row;
  Device on_device;
};

}  // namespace normfuse
