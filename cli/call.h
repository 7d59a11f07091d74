// From NAME=VALUE arguments to a checked call.
#pragma once

#include <functional>
#include <map>

#include "commands.h"
#include "manifest.h"
#include "normfuse/plan.h"
#include "tensor_sources.h"

namespace normfuse::cli {

/// What differs among the cases of a sweep.
struct Case {
  /// For the inputs that are not given, which are then random.
  std::optional<Dims> shape{};
  DType dtype = DType::bfloat16;
  int threads = 0;
};

/// Every combination of the request's shapes, dtypes and threads.
std::vector<Case> cases_of(const Request& request);
/// Refuses a sweep.
Case only_case(const Request& request);

class Call {
 public:
  enum class Purpose { planning, running, checking };

  Call(const Request& request, const Case& of, Purpose purpose);

  /// What was typed for that name.
  const std::string* find(const std::string& name) const;
  /// With the pitch and offset that were typed for it.
  Operand load(const std::string& source, SourceContext context);
  /// With --float64-as applied.
  Operand convert(Operand operand, DType dtype);
  /// Once all tensors are read: refuses a --float64-as that met none.
  void check_conversion_was_used() const;

  std::vector<ConstTensorView> input_views() const;
  std::vector<Tensor> make_outputs() const;
  /// Runs the plan into `outputs`, which must outlive the result, as must this.
  std::function<void()> runner(std::vector<Tensor>& outputs) const;

  const Plan& plan() const { return *plan_; }

  Manifest op;
  /// In the operator's order.
  std::vector<Operand> inputs;
  /// The same as they came, before NAME.shape.
  std::vector<Operand> buffers;
  Attributes attributes;
  /// Files that were read, and hold more than that.
  Names shared_files;

 private:
  void read_arguments(const Names& arguments, Purpose purpose);
  Operand read_input(const Manifest::Port& port, const Request& request, const Case& of,
                     SourceContext context);
  void make_plan(const Request& request, int threads);
  void check_strided_view() const;

  std::map<std::string, std::string> typed_;
  std::optional<DType> float64_as_;
  bool has_converted_ = false;
  bool has_random_input_ = false;
  bool has_random_activation_ = false;
  bool has_made_input_ = false;
  bool has_found_input_ = false;
  std::optional<Plan> plan_;
};

/// The end of a message about a float64 tensor.
inline constexpr std::string_view kFloat64Hint =
    ". float64 is NumPy's default: save a.astype(numpy.float16), or add --float64-as float16 (or "
    "bfloat16, or float32)";

}  // namespace normfuse::cli
