#include "pins.h"

#include <algorithm>

namespace normfuse::python {

Pins::Pins(const nb::tuple& pins) {
  for (const nb::handle pin : pins) pins_.push_back({pin[0], nb::cast<nb::tuple>(pin[1]), pin[2]});
}

bool Pins::hold(nb::handle object) const {
  return std::ranges::all_of(pins_, [&](const Pin& pin) {
    nb::object found = pin.root.is_none() ? nb::borrow(object) : pin.root;
    for (const nb::handle name : pin.path) found = nb::getattr(found, name, nb::none());
    return found.is(pin.value) || (found.type().is(pin.value.type()) && found.equal(pin.value));
  });
}

}  // namespace normfuse::python
