// The statuses of GE's graph classes. A call that fails leaves a message for GEGetErrorMsg.
//
// GE's headers include each other by relative paths, since clients differ in which folders they
// search. Nothing that the library exports mentions std::string, since many of them are built with
// _GLIBCXX_USE_CXX11_ABI=0.
#pragma once

#include <cstdint>

#define NORMFUSE_GE_API __attribute__((visibility("default")))

namespace ge {

using graphStatus = uint32_t;

constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;

namespace detail {
/// The library's way to the state behind a handle.
struct Access;
}  // namespace detail

}  // namespace ge
