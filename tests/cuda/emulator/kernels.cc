// The kernels' own source, compiled for the host with this folder's cuda/primitives.h.
#include "cuda/casts.cu"
#include "cuda/norms.cu"
