/* For programs that include this and call nothing from it. normfuse has none of its functions. */
#pragma once

#include "acl/acl.h"
