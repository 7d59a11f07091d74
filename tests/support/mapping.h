// Running an operator that has one output and no tiling modes.
#pragma once

#include <random>

#include "support/problem.h"

namespace normfuse::test {

/// Runs between guard pages on each target and kind of store, and passes each result to `judge`.
void run_everywhere(const std::string& op, const Tensors& inputs, const Attributes& attributes,
                    const std::function<void(const GuardedTensor&)>& judge,
                    Placement placement = {});

/// Strides that permute the axes, leave gaps, and run backwards, at random.
Dims random_strides(const Dims& shape, std::mt19937& random);

/// Seeded by --gtest_random_seed, or else always alike.
std::mt19937 seeded_random();

}  // namespace normfuse::test
