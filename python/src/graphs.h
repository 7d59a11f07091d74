#pragma once

#include "arguments.h"

namespace normfuse::python {

/// _core.pyi describes what these add.
void define_graphs(nb::module_& module);
void define_schedules(nb::module_& module);

}  // namespace normfuse::python
