#pragma once

#include <vector>

#include "arguments.h"

namespace normfuse::python {

/// What `first_change` in _pins.py compares. A patched module does so just after a matrix product
/// has emptied the caches, when each line of Python costs several times as much.
class Pins {
 public:
  explicit Pins(const nb::tuple& pins);

  bool hold(nb::handle object) const;

 private:
  struct Pin {
    nb::object root;
    nb::tuple path;
    nb::object value;
  };

  std::vector<Pin> pins_;
};

}  // namespace normfuse::python
