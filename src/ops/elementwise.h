// The work of an elementwise call on a dense span, for its own kernel and for a graph's chains.
#pragma once

#include "cpu/elementwise/span.h"
#include "normfuse/kernel.h"

namespace normfuse {

cpu::SpanChain cast_spans(const Signature& call, const cpu::Target& target);
/// For Add, Sub and Mul.
cpu::SpanChain arithmetic_spans(const Signature& call, const cpu::Target& target);

}  // namespace normfuse
