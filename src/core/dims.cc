#include "normfuse/dims.h"

#include "support/fail.h"

namespace normfuse {

void Dims::refuse_rank(std::size_t rank) {
  fail(ErrorCode::invalid_shape, "a tensor has rank ", rank, ", but the most is ", kMaxRank);
}

std::string to_string(const Dims& dims) { return concat("[", join(dims, ", "), "]"); }

}  // namespace normfuse
