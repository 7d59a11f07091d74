// Operators as the nodes of a graph, which is optimised once and then runs on any shapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "normfuse/attributes.h"
#include "normfuse/export.h"
#include "normfuse/list_view.h"
#include "normfuse/plan.h"
#include "normfuse/schedule.h"
#include "normfuse/tensor.h"

namespace normfuse {

/// Both ends are included.
struct IntegerRange {
  std::int64_t least;
  std::int64_t most;
};

struct InputOptions {
  /// A promise about an integer input, which can prove a cast needless. Each run checks it.
  std::optional<IntegerRange> range{};
};

namespace detail {
struct GraphText;
}  // namespace detail

/// Nodes that refer to each other by name, so they can come in any order. A name is any text but
/// the empty one, and is used once. A call that throws changes nothing.
class NORMFUSE_API Graph {
 public:
  Graph();
  Graph(const Graph& other);
  Graph& operator=(const Graph& other);
  ~Graph();

  /// The next of a run's feeds. Its shape may have unknowns, and its strides are the feed's.
  Graph& input(std::string_view name, const TensorDesc& desc, const InputOptions& options = {});
  /// The tensor is copied.
  Graph& constant(std::string_view name, const ConstTensorView& tensor);
  /// Any registered operator. Optional inputs are left out as `Source{}`, or at the end by a
  /// shorter list.
  Graph& node(std::string_view name, std::string_view op, ListView<Source> inputs,
              const Attributes& attributes = {});
  /// The next of a run's results.
  Graph& output(const Source& source);

 private:
  friend class CompiledGraph;
  std::unique_ptr<detail::GraphText> text_;
};

struct CompileOptions {
  /// The passes to switch off. With `passes()`, the graph runs as it was written.
  std::vector<Pass> skip{};
  /// Lets passes drop and add roundings. Without it they change no bit, but for NaN payloads.
  bool allow_precision_change = false;
  /// For how many different shapes and strides of the feeds it keeps plans.
  std::size_t max_plans = 16;
};

struct ProfileOptions {
  /// Each duration is the median of so many.
  int runs = 15;
  /// Null for `get_thread_pool()`.
  ThreadPool* pool = nullptr;
};

/// A graph that is checked and ready to run. Copies are cheap and share their plans, and any number
/// of threads may use one at once. Feeds go in the order of the graph's inputs.
class NORMFUSE_API CompiledGraph {
 public:
  explicit CompiledGraph(const Graph& graph, const CompileOptions& options = {});

  // Declared so that a move copies, and none is ever empty.
  CompiledGraph(const CompiledGraph&) = default;
  CompiledGraph& operator=(const CompiledGraph&) = default;

  /// Once it has met these shapes, it allocates only the outputs. Intermediates go in the context's
  /// workspace if there is one, and else in memory that the graph keeps.
  std::vector<Tensor> run(ListView<ConstTensorView> feeds, const Context& context = {}) const;
  /// The outputs are contiguous, and overlap neither each other nor a feed.
  void run_into(ListView<ConstTensorView> feeds, ListView<TensorView> outputs,
                const Context& context = {}) const;
  /// The outputs that `run_into` needs. It keeps its plans for that run, as a run does.
  std::vector<TensorDesc> infer(ListView<ConstTensorView> feeds, const Context& context = {}) const;

  /// What the passes make of the declared shapes. A rewrite that an unknown length could rule out
  /// says so, and is decided anew for each shape.
  Schedule schedule() const;
  /// What runs for such feeds.
  Schedule schedule(ListView<TensorDesc> feeds) const;

  /// Times the graph as it was written and as it runs, in turns.
  Profile profile(ListView<ConstTensorView> feeds, const ProfileOptions& options = {}) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace normfuse
