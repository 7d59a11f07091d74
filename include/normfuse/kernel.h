// What an operator's own code works with: the call that it serves, its kernel, and threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "normfuse/error.h"
#include "normfuse/export.h"
#include "normfuse/plan.h"
#include "normfuse/tensor.h"

namespace normfuse {

/// A call's dtypes, shapes, formats and attributes, checked against its prototype. A plan keeps its
/// signature for as long as its kernel.
class NORMFUSE_API Signature {
 public:
  std::string_view op() const noexcept;

  /// In the prototype's order. One that is left out has `DType::none`. During inference, an output
  /// is what the caller gave, or left out.
  std::span<const TensorDesc> inputs() const noexcept;
  std::span<const TensorDesc> outputs() const noexcept;
  const TensorDesc& input(std::string_view name) const;
  const TensorDesc& output(std::string_view name) const;

  /// As given, or its default. By its kind, T is `std::int64_t`, `float`, `bool`,
  /// `std::string_view`, `std::span<const std::int64_t>`, `std::span<const float>` or
  /// `const Tensor*`. An Error for another kind's T, or an optional attribute that was left out.
  template <class T>
  T attribute(std::string_view name) const {
    return std::get<T>(find_attribute(name, Value(std::in_place_type<T>).index()));
  }
  /// Whether the call itself set that attribute.
  bool is_given(std::string_view attribute_name) const;

  /// How many trailing axes make a row of the input that is `in_rows`. Empty if there is none, or
  /// while that is unknown.
  std::optional<std::size_t> row_axes() const noexcept;
  /// Where its tensors are, but for those that are `on_host`.
  Device device() const noexcept;
  /// The product whose limits the call is held to.
  std::optional<Product> product() const noexcept;

  /// Throws an Error whose message starts with the operator's name.
  [[noreturn]] void refuse(ErrorCode code, std::string_view message) const;

 private:
  friend struct CheckedCall;
  friend class AttributeValues;
  using Value = std::variant<std::int64_t, float, bool, std::string_view,
                             std::span<const std::int64_t>, std::span<const float>, const Tensor*>;

  Signature() = default;
  Signature(const Signature&) = default;
  ~Signature() = default;

  const Value& find_attribute(std::string_view name, std::size_t kind) const;
};

/// Addresses, in the prototype's order; null for a tensor that is left out.
using InputData = std::span<const void* const>;
using OutputData = std::span<void* const>;

/// What an operator's planner makes of one Signature: its choices, and the code to run.
class NORMFUSE_API Kernel {
 public:
  virtual ~Kernel() = default;

  /// The addresses and the context have been checked, and the floating-point mode is the default.
  /// It must be safe on many threads at once, and should not allocate.
  virtual void run(InputData inputs, OutputData outputs, const Context& context) const = 0;
  /// The bytes that `run` needs in `context.workspace`.
  virtual std::size_t workspace_size() const { return 0; }
  /// For `Plan::tiling`. A forced mode, kind of store or target that it does not show is refused.
  virtual Tiling tiling() const;
};

namespace detail {
using RangeTask = void (*)(const void* body, std::int64_t first, std::int64_t last);
NORMFUSE_API void parallel_for(const Context& context, std::int64_t count, std::int64_t grain,
                               RangeTask task, const void* body);
}  // namespace detail

/// Cuts [0, count) into ranges of at least `grain`, and calls `body(first, last)` for each on the
/// context's threads. If any throws, one of the exceptions is thrown here once all are done.
template <class Body>
void parallel_for(const Context& context, std::int64_t count, std::int64_t grain,
                  const Body& body) {
  const auto task = [](const void* state, std::int64_t first, std::int64_t last) {
    (*static_cast<const Body*>(state))(first, last);
  };
  detail::parallel_for(context, count, grain, task, &body);
}

}  // namespace normfuse
