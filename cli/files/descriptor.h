#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "files/stored_tensor.h"

namespace normfuse::cli {

/// For a system call that has just returned.
inline void check_errno(bool has_succeeded) {
  if (!has_succeeded) refuse(std::strerror(errno));
}

/// Owns what `open` gave, which must be no failure.
struct Descriptor {
  explicit Descriptor(int opened) : number(opened) { check_errno(number >= 0); }
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { close(number); }

  int number;
};

}  // namespace normfuse::cli
