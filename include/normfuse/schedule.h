// What a compiled graph tells about itself: its nodes, the passes' report, and measurements.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "normfuse/export.h"
#include "normfuse/tensor.h"

namespace normfuse {

/// An output of a node: `"norm"` for its first, or `{"norm", "rstd"}`. Inputs and constants are
/// nodes with one output, y.
struct Source {
  /// An optional input that is left out.
  Source() = default;
  template <std::convertible_to<std::string_view> Text>
  Source(const Text& node_name, std::string_view output_name = {})
      : node(std::string_view(node_name)), output(output_name) {}
  Source(std::nullptr_t, std::string_view = {}) = delete;

  friend bool operator==(const Source&, const Source&) = default;

  std::string node;
  std::string output;
};

/// Later releases may add passes.
enum class Pass : std::uint8_t {
  dead_nodes,        ///< Removes nodes that no output needs.
  trans_data_pairs,  ///< Removes a TransData that undoes another.
  remove_casts,      ///< Tier A: casts to the same dtype, and round trips.
  narrow_chains,     ///< Tier A: computes in 16 bits what lies between two casts.
  merge_casts,       ///< Tier B: repeated casts of one value become one.
  fold_casts,        ///< Tier C: an operator's own loads and stores convert.
  fuse_norms,        ///< Add, a norm and Cast, or a norm and Rope, become one operator.
  tile_chains,       ///< Tier B: elementwise nodes run together, a tile at a time.
  fuse_quantize,     ///< An operator and the Quantize after it become one.
};

NORMFUSE_API std::string_view name_of(Pass pass) noexcept;
/// All of them, in the order in which they run.
NORMFUSE_API std::vector<Pass> passes();

/// A change that a pass made, or weighed and refused.
struct Rewrite {
  Pass pass = Pass::dead_nodes;
  bool is_applied = false;
  std::vector<std::string> nodes{};
  /// What was done, or why not.
  std::string text{};
};

struct ScheduledNode {
  struct Output {
    std::string name;
    /// Of `DType::none` if it is optional and nothing reads it.
    TensorDesc desc;
  };

  std::string name{};
  /// An operator's name, or "Input", "Constant", "ElementwiseChain" or "Copy".
  std::string op{};
  /// The nodes that are gone because it does their work.
  std::vector<std::string> absorbed{};
  std::vector<Source> inputs{};
  std::vector<Output> outputs{};
  /// 0 outside a Profile.
  double seconds = 0;
};

struct Schedule {
  /// In the order in which they run.
  std::vector<ScheduledNode> nodes{};
  /// Where each result comes from, and what it is.
  std::vector<Source> outputs{};
  std::vector<TensorDesc> output_descs{};
  std::vector<Rewrite> rewrites{};

  // These two are 0 for the declared shapes.

  /// Each intermediate tensor's size, once for its writer and once for each reader.
  std::uint64_t intermediate_bytes = 0;
  /// The memory that the intermediates share: what a `Context::workspace` must hold.
  std::size_t workspace_size = 0;

  // These two are 0 outside a Profile.

  /// The sum over the nodes.
  double seconds = 0;
  /// From 0 to 1: how much of that is in nodes that do nothing but cast.
  double cast_share = 0;
};

struct Profile {
  /// As written, and after the passes.
  Schedule before{};
  Schedule after{};
  /// If casts take over 20% of either: for each cast, the pass that takes it or what keeps it.
  std::vector<std::string> advice{};
};

/// For people. The wording may change.
NORMFUSE_API std::string to_string(const Schedule& schedule);
NORMFUSE_API std::string to_string(const Profile& profile);

/// For Graphviz. A Profile is drawn as two graphs side by side.
NORMFUSE_API std::string to_dot(const Schedule& schedule);
NORMFUSE_API std::string to_dot(const Profile& profile);

/// For Perfetto: a track each for before and after, with the nodes' durations end to end.
NORMFUSE_API std::string to_chrome_trace(const Profile& profile);

}  // namespace normfuse
