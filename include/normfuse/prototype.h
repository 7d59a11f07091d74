// Declaring an operator. Its checks, inference and manifest follow from the declaration, which
// `register_operator` examines for faults.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "normfuse/attributes.h"
#include "normfuse/export.h"
#include "normfuse/kernel.h"
#include "normfuse/list_view.h"

namespace normfuse {

// What the builders hold, which is not API. Each declares its copying, so that a move never leaves
// one empty.
struct PortRules;
struct AttributeRules;
struct OperatorRules;

/// An input or an output. Its rules name required inputs. Each call replaces an earlier one that
/// set the same thing.
class NORMFUSE_API Port {
 public:
  /// Works out a property of an output. For a dtype or a format, an input's rank may be unknown.
  template <class T>
  using Inference = std::function<T(const Signature&)>;

  Port(std::string name, std::string description);
  Port(const Port&) = default;
  Port& operator=(const Port&) = default;

  /// The caller may leave it out.
  Port& optional();

  Port& dtypes(std::vector<DType> allowed);
  /// That input's dtype, or else any of `dtypes`. An inferred output has the input's.
  Port& dtype_of(std::string input);
  /// For an output: the one of `dtypes` that `infer` picks. `rule` says how, for the manifest.
  Port& dtype_from(Inference<DType> infer, std::string rule);
  /// For an output: the one of `dtypes` that a string attribute names, such as "float32". If the
  /// attribute is left out, it is the one that `dtype_of` gives.
  Port& dtype_named_by(std::string attribute);
  /// What takes the place of `dtypes` on these products.
  Port& dtypes_on(ListView<Product> products, const std::vector<DType>& allowed);

  /// ND unless this is called. The other formats fix the rank.
  Port& formats(std::vector<Format> allowed);
  Port& format_of(std::string input);
  /// For an output: the one of `formats` that `infer` picks.
  Port& format_from(Inference<Format> infer, std::string rule);

  Port& rank(std::size_t least, std::size_t most);
  Port& shape_of(std::string input);
  /// That input's last k axes, k >= 1. If it is `in_rows`, as it must be for an output, they are
  /// its row.
  Port& trailing_axes_of(std::string input);
  /// For an output. It is not called while an input's rank is unknown, but lengths may be
  /// kUnknownLength.
  Port& shape_from(Inference<Dims> infer, std::string rule);

  /// For the input that a norm sees as rows and columns. A row has the axes of the inputs that are
  /// its `trailing_axes_of`, or as many as the integer attribute says, or else one.
  Port& in_rows(std::string axes_attribute = "");
  /// That input's shape, with 1 on each axis of its row.
  Port& one_per_row_of(std::string input);

  // A kernel gets row-major tensors unless it says that it takes more. An input that is laid out
  // otherwise is copied into the workspace for it, and such an output is refused. A desc may
  // leave row-major strides out, so read them with `strides_of`.

  /// Rows (the last axis, if nothing is `in_rows`) are dense, and other axes have any strides.
  Port& dense_rows();
  /// For an input.
  Port& any_strides();
  /// For an input that stays on the CPU, whichever device the call runs on.
  Port& on_host();
  /// For an output that may be exactly one of these inputs. Any other overlap is refused.
  Port& may_overwrite(const std::vector<std::string>& inputs);

 private:
  friend class Prototype;
  friend struct PortRules;
  std::shared_ptr<PortRules> rules_;
};

/// Floats are rounded to float32 on entry.
enum class AttributeKind : std::uint8_t {
  integer,
  floating,
  boolean,
  string,
  integer_list,
  float_list,
  tensor,
};

/// "int", "float", "bool", "string", "list of int", "list of float" or "tensor".
NORMFUSE_API std::string_view name_of(AttributeKind kind) noexcept;

/// An attribute's declaration. It is required, unless it has a default or is optional.
class NORMFUSE_API AttributeSpec {
 public:
  AttributeSpec(std::string name, AttributeKind kind, std::string description);
  AttributeSpec(const AttributeSpec&) = default;
  AttributeSpec& operator=(const AttributeSpec&) = default;

  AttributeSpec& default_to(AttributeValue value);
  /// It may be left out, and then has no value.
  AttributeSpec& optional();

  // These hold for a number, and for each in a list. NaN is always refused, and so is an infinity
  // unless `at_least` or `at_most` names it.
  AttributeSpec& at_least(double bound);
  AttributeSpec& above(double bound);
  AttributeSpec& at_most(double bound);
  AttributeSpec& below(double bound);
  /// Numbers or strings.
  AttributeSpec& choices(std::vector<AttributeValue> allowed);

 private:
  friend class Prototype;
  std::shared_ptr<AttributeRules> rules_;
};

/// An operator, with up to 12 each of inputs, outputs and attributes. Its functions may be called
/// on several threads at once.
class NORMFUSE_API Prototype {
 public:
  using Check = std::function<void(const Signature&)>;
  using Function = std::function<void(const Signature&, InputData, OutputData, const Context&)>;
  using Planner =
      std::function<std::unique_ptr<const Kernel>(const Signature&, const PlanOptions&)>;

  Prototype(std::string name, std::string description);
  Prototype(const Prototype&) = default;
  Prototype& operator=(const Prototype&) = default;

  Prototype& input(const Port& port);
  Prototype& output(const Port& port);
  Prototype& attribute(const AttributeSpec& spec);
  // Each of these adds a rule that ports cannot express, which calls `Signature::refuse`. They run
  // before the outputs are inferred.

  /// For attributes, dtypes and formats. It always runs, so an input's rank may be unknown.
  Prototype& check(Check rule);
  /// It sees what `Port::shape_from` would.
  Prototype& check_shapes(Check rule);

  /// Names the operator that computes its gradients, for the manifest.
  Prototype& gradient(std::string op);

  /// By default it exists on all products.
  Prototype& only_on(std::vector<Product> products);

  /// What its kernel runs on: by default the CPU alone. A call on any other is refused.
  Prototype& devices(std::vector<DeviceKind> kinds);

  /// The kernel, as a function that is called like `Kernel::run`.
  Prototype& kernel(Function run);
  /// Or as an object made for each plan, which can prepare its work and ask for a workspace.
  Prototype& planner(Planner make_kernel);

 private:
  friend struct OperatorRules;
  std::shared_ptr<OperatorRules> rules_;
};

}  // namespace normfuse
