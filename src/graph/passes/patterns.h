// What several passes look for.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <string_view>
#include <vector>

#include "graph/program.h"

namespace normfuse::graph {

constexpr bool is_16_bit_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16;
}

/// Add, Sub or Mul.
bool is_arithmetic(const Node& node);
/// RmsNorm or LayerNorm. Their first input is x, and the others are weights.
bool is_plain_norm(const Node& node);

/// For a Cast: its mode, with "none" as "rint".
std::string_view mode_of(const Node& cast);
/// For a Cast: whether it rounds as an operator's store does, to nearest and without saturating.
bool is_plain(const Node& cast);

/// What a Cast widened into this float32 value, if that is a 16-bit float. Else kAbsent.
ValueId widened_from(const Program& program, ValueId value);

/// Makes a node read what was widened into that input.
void skip_widening(Program& program, Node& node, std::size_t input);
/// Makes arithmetic or a norm, which gave float32, round that to `dtype` instead.
void set_result_dtype(Program& program, Node& node, DType dtype);
/// The same where its inputs have been narrowed too.
void narrow_result(Program& program, Node& node, DType dtype);

enum class Likeness { different, unknown, same };

/// An unknown length is taken to differ from 1, which would hardly be declared if it did not.
Likeness compare_shapes(const Dims& a, const Dims& b);
/// The end of a sentence in the report.
std::string_view caveat(Likeness likeness);

/// Whether the node's inputs after its first may wait for that value. A fused node could not wait
/// for one of its own outputs.
bool later_inputs_may_need(const Program& program, const Node& node, ValueId output);

/// `sink` and the nodes whose first output is read by nothing but each other and it, in order. Only
/// the inputs that `is_followed` count, and only the nodes that `may_join`.
std::vector<Node*> gather_feeders(
    Program& program, Node& sink,
    const std::function<bool(const Node&, std::size_t input)>& is_followed,
    const std::function<bool(const Node&)>& may_join,
    std::size_t most = std::numeric_limits<std::size_t>::max());

}  // namespace normfuse::graph
