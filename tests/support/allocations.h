// A program that links allocations.cc counts its calls of operator new, and can make one fail.
// Not so under the sanitizers, which bring their own.
#pragma once

#include <atomic>
#include <cstddef>

namespace normfuse::test {

inline std::atomic<std::size_t> allocations = 0;
/// The one that brings `allocations` to this fails.
inline std::atomic<std::size_t> failing_allocation = 0;

}  // namespace normfuse::test
