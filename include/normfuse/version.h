/* The version of these headers, for C and C++. The build reads it from here. */
#pragma once

/* NOLINTBEGIN(modernize-macro-to-enum): they are for #if */
#define NORMFUSE_VERSION_MAJOR 0
#define NORMFUSE_VERSION_MINOR 2
#define NORMFUSE_VERSION_PATCH 0
/* NOLINTEND(modernize-macro-to-enum) */

/** One number that grows with each release: 1.2.3 is 10203. */
#define NORMFUSE_VERSION \
  (NORMFUSE_VERSION_MAJOR * 10000 + NORMFUSE_VERSION_MINOR * 100 + NORMFUSE_VERSION_PATCH)
