#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "graph/chain_plan.h"
#include "graph/program.h"

namespace normfuse::graph {

/// The memory of one run. The outputs are `given`, or else `made`.
struct Memory {
  std::span<const ConstTensorView> feeds;
  std::span<const TensorView> given{};
  std::span<Tensor> made{};
  std::span<std::byte> workspace{};
};

/// An optimised program of known shapes, with a plan for each node and a place for each value. It
/// is immutable. Making one needs the default floating-point mode.
class Execution {
 public:
  Execution(Program program, int threads);

  const Program& program() const { return program_; }
  std::uint64_t workspace_size() const { return workspace_size_; }

  std::vector<Tensor> make_outputs() const;
  /// One for each node that computes, in order.
  std::size_t step_count() const { return steps_.size(); }
  /// `memory` has been checked.
  void run_step(std::size_t index, const Memory& memory, ThreadPool* threads) const;

 private:
  enum class Region : std::uint8_t { none, feed, constant, output, workspace };

  struct Place {
    Region region = Region::none;
    /// The index of a feed, a constant's node or an output, or an offset in the workspace.
    std::uint64_t at = 0;
  };

  struct Step {
    std::variant<Plan, ChainPlan> plan;
    NodeId node;
    std::size_t input_count;
    std::size_t output_count;
    /// Into `places_`, where its outputs follow its inputs.
    std::size_t first_place = 0;
    std::uint64_t scratch_offset = 0;
    std::size_t scratch_size = 0;
  };

  void plan_steps(int threads);
  void place_values();
  void* address(const Place& place, const Memory& memory, std::byte* arena) const;

  Program program_;
  std::vector<Step> steps_;
  std::vector<Place> places_;
  std::uint64_t workspace_size_ = 0;
};

}  // namespace normfuse::graph
