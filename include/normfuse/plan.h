// The lower level of the API: check and plan once, then run many times on your own memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "normfuse/attributes.h"
#include "normfuse/export.h"
#include "normfuse/list_view.h"
#include "normfuse/tensor.h"
#include "normfuse/threads.h"

namespace normfuse {

/// How a norm's rows are scheduled. No mode changes a bit of the result.
enum class TilingMode : std::uint8_t {
  normal = 0,    ///< Blocks of rows per thread, one row in cache at a time.
  split_d = 1,   ///< Each row cut among the threads.
  merge_n = 2,   ///< Short rows, many reduced together.
  single_n = 3,  ///< At most a row per thread, for the least latency.
  multi_n = 4,   ///< Medium rows, a few per step, sharing the loads of gamma.
};

/// "Normal", "SplitD", "MergeN", "SingleN" or "MultiN".
NORMFUSE_API std::string_view name_of(TilingMode mode) noexcept;

/// An Ascend product, whose limits a plan can be held to.
enum class Product : std::uint8_t { ascend910b, ascend910_93, ascend950, kirinx90, kirin9030 };

NORMFUSE_API std::string_view name_of(Product product) noexcept;

/// The vector targets that can run here, best first, from the one that NORMFUSE_TARGET names down.
NORMFUSE_API std::vector<std::string_view> targets();

/// Overrides of the planner's choices. One that the operator has no use for is an Error.
struct PlanOptions {
  std::optional<TilingMode> mode{};
  /// Whether outputs bypass the caches. By default they do when the tensors do not fit.
  std::optional<bool> streaming{};
  /// One of `targets()`; empty for the best.
  std::string_view target{};
  /// Plan for this many threads and never use more. 0 plans for `get_num_threads()`, and uses
  /// what each run finds.
  int threads = 0;
  /// Also refuse what this product refuses: some dtypes, and outputs that are not contiguous.
  std::optional<Product> product{};
  /// If not 0, the plan is for `run_batch`, with any batch from 0 to this. The batch is the first
  /// length of each tensor that has kUnknownLength there.
  std::int64_t max_batch = 0;
};

/// What the planner chose. The strings are static.
struct Tiling {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  TilingMode mode = TilingMode::normal;
  /// For a norm: 10 * (1 for float16, 2 for float32, 3 for bfloat16) + the mode's number.
  int key = 0;
  std::string_view reason{};
  /// The most threads that the work is worth; a run may find fewer.
  int threads = 1;
  bool streaming = false;
  std::string_view target{};

  // The rest is for norms on the CPU, and is otherwise 0 or empty.

  /// How many rows go through each pass together.
  std::int64_t group_rows = 0;
  /// How many columns of a row do; 0 for all.
  std::int64_t piece_cols = 0;
  /// What is asked for ahead of time: "none", "next rows", "next piece" or "across passes".
  std::string_view prefetch{};
  /// "forward", or "by address" if a run writes backwards where an output lies just past an input.
  std::string_view direction{};
  /// "tuned" if the call has loops of its own, and else "general".
  std::string_view form{};
};

/// What one run may use.
struct Context {
  /// At least `Plan::workspace_size()` bytes, 8-byte aligned, and used by one run at a time. It
  /// is on the plan's device.
  std::span<std::byte> workspace{};
  /// Null for `get_thread_pool()`, and on a GPU.
  ThreadPool* pool = nullptr;
  /// A `cudaStream_t`, where null is the legacy default stream. It must be null on the CPU.
  void* stream = nullptr;
};

/// An operator, checked and planned for given dtypes, shapes, strides and attributes. It is
/// immutable: copies are cheap, and any number of threads may run it at once.
class NORMFUSE_API Plan {
 public:
  /// Tensors go in the operator's order, and optional inputs at the end may be left off, here and
  /// in `run`. With `outputs` empty, they are inferred, row-major.
  Plan(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs = {},
       const Attributes& attributes = {}, const PlanOptions& options = {});

  // Declared so that a move copies, and no Plan is ever empty.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;

  /// Runs on memory laid out as planned, and allocates nothing. Checks the addresses (null,
  /// alignment, overlap) and the context first. On a GPU it returns once the work is enqueued.
  void run(ListView<const void*> inputs, ListView<void*> outputs,
           const Context& context = {}) const;
  /// The same for a plan with a `max_batch`. The tensors need only be as long as this batch.
  void run_batch(std::int64_t batch, ListView<const void*> inputs, ListView<void*> outputs,
                 const Context& context = {}) const;

  std::span<const TensorDesc> inputs() const noexcept;
  std::span<const TensorDesc> outputs() const noexcept;
  /// With a `max_batch`, that of the largest.
  const Tiling& tiling() const noexcept;
  /// In bytes. It serves any number of threads and any batch, and is mostly 0.
  std::size_t workspace_size() const noexcept;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace normfuse
