#pragma once

#include <cstddef>
#include <optional>

#include "normfuse/list_view.h"
#include "normfuse/tensor.h"
#include "prototype/attribute_values.h"
#include "prototype/prototype.h"
#include "support/inline_vector.h"

namespace normfuse {

enum class Unknowns { refused, allowed };

/// A call's dtypes, shapes, formats and attributes, checked against its prototype, with the
/// outputs inferred. It needs the default floating-point mode while it is made.
struct Signature {
  /// `given_outputs` is empty, or is checked against what was inferred and then takes its place.
  Signature(const Prototype& of, ListView<TensorDesc> given_inputs,
            ListView<TensorDesc> given_outputs, const Attributes& given_attributes,
            Unknowns unknowns, std::optional<Product> for_product = {});

  /// " on kirin9030", or nothing, to end a message with.
  std::string on_product() const;

  const Prototype& prototype;
  std::optional<Product> product;
  AttributeValues attributes;
  /// Unknown lengths are filled in where another input tells them.
  InlineVector<TensorDesc, kMaxPorts> inputs;
  InlineVector<TensorDesc, kMaxPorts> outputs;
  /// How many trailing axes make a row; empty if that is unknown or the operator has no rows.
  std::optional<std::size_t> row_axes;
};

}  // namespace normfuse
