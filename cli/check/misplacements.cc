#include <algorithm>
#include <cmath>

#include "check/patterns.h"
#include "reference/numbers.h"

namespace normfuse::cli {
namespace {

using Values = std::vector<double>;

constexpr std::size_t kProbes = 512;
constexpr std::size_t kLeastProbes = 4;
constexpr std::size_t kMostShift = 1 << 16;

// Whether nearly all of the first `count` pairs agree to a few steps of bfloat16. Zeros agree too
// easily.
template <class Pair>
bool agree(std::size_t count, const Pair& pair_at, std::size_t probes = kProbes) {
  std::size_t tried = 0;
  std::size_t missed = 0;
  probes = std::min(probes, count);
  for (std::size_t probe = 0; probe < probes && missed <= probes / 10; ++probe) {
    // A prime step, so that no period of the data hides anything.
    const auto [got, wanted] = pair_at(count <= kProbes ? probe : probe * 1000003 % count);
    if (got == 0 && wanted == 0) continue;
    ++tried;
    missed += std::abs(got - wanted) <= std::abs(wanted) / 32 ? 0 : 1;
  }
  return tried >= std::clamp<std::size_t>(count, 1, kLeastProbes) && missed <= tried / 10;
}

bool agree(const Values& got, const Values& wanted) {
  return got.size() == wanted.size() &&
         agree(got.size(), [&](std::size_t i) { return std::pair(got[i], wanted[i]); });
}

std::optional<Finding> find_other_tensor(const Trial& trial,
                                         const std::vector<reference::Expected>& expected,
                                         std::size_t port, const Values& got) {
  const std::string& name = trial.op->outputs[port].name;
  for (std::size_t other = 0; other < expected.size(); ++other) {
    const std::string& holds = trial.op->outputs[other].name;
    if (other != port && agree(got, expected[other].values))
      return Finding{"swapped_outputs",
                     concat(name, " holds what ", holds, " should."),
                     {{"output", name}, {"holds", holds}}};
  }
  for (std::size_t input = 0; input < trial.inputs.size(); ++input) {
    const ConstTensorView& view = trial.inputs[input].view;
    const std::string& holds = trial.op->inputs[input].name;
    if (view.desc.shape == trial.output_descs[port].shape && got == reference::read(view))
      return Finding{
          "unwritten",
          concat(name, " is a copy of the input ", holds, ", so it may never be written."),
          {{"output", name}, {"holds", holds}}};
  }
  return std::nullopt;
}

std::optional<Finding> find_other_layout(const std::string& name, const Values& got,
                                         const Values& wanted, std::size_t cols) {
  const std::size_t size = got.size();
  const std::size_t rows = size / cols;
  if (rows > 1 && cols > 1 && agree(size, [&](std::size_t i) {
        return std::pair(got[i % cols * rows + i / cols], wanted[i]);
      }))
    return Finding{"transposed",
                   concat(name, " is transposed: it holds ", cols, " rows of ", rows, "."),
                   {{"output", name}}};
  // A dump of padded rows, cut to the size of dense ones, still has some of the second row.
  for (std::size_t pitch = cols + 1;
       cols > 1 && pitch + 2 * kLeastProbes <= std::min(size, 5 * cols); ++pitch) {
    const auto in_second_row = [&](std::size_t i) {
      return std::pair(got[pitch + i], wanted[cols + i]);
    };
    const std::size_t kept = size / pitch * cols + std::min(size % pitch, cols);
    if (agree(std::min(cols, size - pitch), in_second_row, 2 * kLeastProbes) &&
        agree(kept, [&](std::size_t i) {
          return std::pair(got[i / cols * pitch + i % cols], wanted[i]);
        })) {
      return Finding{"padded",
                     concat("The rows of ", name, " lie ", pitch, " elements apart, not ", cols,
                            ". Dump all of it, and give ", name, ".pitch=", pitch, "."),
                     {{"output", name}, {"pitch", pitch}}};
    }
  }
  for (std::size_t shift = 1;
       shift + 2 * kLeastProbes <= size && shift <= std::min(size / 2, kMostShift); ++shift) {
    for (const bool is_late : {true, false}) {
      const auto shifted = [&](std::size_t i) {
        return std::pair(got[is_late ? i + shift : i], wanted[is_late ? i : i + shift]);
      };
      if (agree(size - shift, shifted, 2 * kLeastProbes) && agree(size - shift, shifted)) {
        return Finding{
            "shifted",
            concat("The numbers of ", name, " come ", shift,
                   shift == 1 ? " element too " : " elements too ", is_late ? "late." : "early."),
            {{"output", name}, {"elements", std::int64_t(shift) * (is_late ? 1 : -1)}}};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> find_misplacement(const Trial& trial,
                                         const std::vector<reference::Expected>& expected,
                                         std::size_t port) {
  const std::string& name = trial.op->outputs[port].name;
  ConstTensorView view = trial.outputs[port].view;
  const Values got = reference::read(view);
  const Values& wanted = expected[port].values;
  if (agree(got, wanted)) return std::nullopt;
  if (auto found = find_other_tensor(trial, expected, port, got)) return found;

  const DType dtype = view.desc.dtype;
  for (const DType other : kAllDTypes) {
    view.desc.dtype = other;
    if (size_of(other) == size_of(dtype) && agree(reference::read(view), wanted))
      return Finding{"dtype",
                     concat(name, " holds ", other, ", not ", dtype, "."),
                     {{"tensor", name}, {"fits", name_of(other)}}};
  }
  return find_other_layout(name, got, wanted, trial.cols_of(port));
}

}  // namespace normfuse::cli
