// aclnnAdd. The operator Add has the three float types, and the other dtypes go through 64 bits.
#include <array>
#include <cmath>

#include "aclnn/any_output.h"
#include "aclnn/values.h"
#include "aclnnop/aclnn_add.h"
#include "normfuse/call.h"
#include "support/dtypes.h"

using namespace normfuse;
using namespace normfuse::cann;

namespace {

using Addends = std::array<Call::Operand, 2>;

DType promoted(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  if (is_integer(a) != is_integer(b)) return is_integer(a) ? b : a;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  return is_integer(a) ? DType::int16 : DType::float32;
}

Call::Operand converted(Call& call, Call::Operand x, DType dtype) {
  const Call::Operand result = call.scratch(dtype, call.checked_desc(x).shape);
  call.step("Cast", {x}, {result}, {{"dtype", dtype}});
  return result;
}

Call::Operand spread(Call& call, Call::Operand x, const Dims& shape) {
  const TensorDesc& desc = call.checked_desc(x);
  const Dims own = strides_of(desc);
  Dims strides = shape;
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const bool has_axis = back <= own.size() && desc.shape[own.size() - back] != 1;
    strides[shape.size() - back] = has_axis ? own[own.size() - back] : 0;
  }
  return call.view(x, shape, strides);
}

// Integers are unsigned here, so that they wrap.
template <class T>
PlainStep add_in_place(std::int64_t count, T alpha) {
  return [=](InputData other, OutputData sum) {
    for (std::int64_t i = 0; i < count; ++i)
      static_cast<T*>(sum[0])[i] += alpha * static_cast<const T*>(other[0])[i];
  };
}

Call::Operand add_in_64_bits(Call& call, const Addends& in, double alpha, Call::Operand out,
                             DType dtype) {
  const auto as_floats = [&](Call::Operand x) {
    return TensorDesc{DType::float32, call.checked_desc(x).shape};
  };
  const Dims shape = infer("Add", {as_floats(in[0]), as_floats(in[1])})[0].shape;
  call.require_shape(out, shape);
  if (is_integer(dtype) && (alpha != std::trunc(alpha) || std::abs(alpha) >= 0x1p53))
    refuse(ACLNN_ERR_PARAM_INVALID, "alpha is ", alpha, ", but for ", dtype,
           " must be a whole number below 2^53");
  if (is_integer(call.desc(out).dtype) && !is_integer(dtype)) call.require_dtype(out, {dtype});
  const DType wide = is_integer(dtype) ? DType::int64 : DType::float64;
  const Call::Operand sum = converted(call, spread(call, in[0], shape), wide);
  const Call::Operand other = converted(call, spread(call, in[1], shape), wide);
  const std::int64_t count = count_elements(shape);
  call.step(is_integer(dtype) ? add_in_place<std::uint64_t>(count, std::int64_t(alpha))
                              : add_in_place(count, alpha),
            {other}, {sum});
  return dtype == wide ? sum : converted(call, sum, dtype);
}

void plan_add(Call& call, Addends in, double alpha, Call::Operand out) {
  for (const Call::Operand& operand : {in[0], in[1], out}) {
    if (is_float8(call.desc(operand).dtype))
      call.require_dtype(operand, std::span(kAllDTypes).first(kAllDTypes.size() - 2));
  }
  const DType dtype = promoted(call.desc(in[0]).dtype, call.desc(in[1]).dtype);
  const TensorDesc& result = call.desc(out);
  write_output(call, out, is_contiguous(result), [&](Call::Operand to) {
    if (!is_float_type(dtype))
      return call.step("Cast", {add_in_64_bits(call, in, alpha, out, dtype)}, {to},
                       {{"dtype", result.dtype}});
    for (Call::Operand& addend : in) {
      if (is_integer(call.desc(addend).dtype)) addend = converted(call, addend, dtype);
    }
    call.plan("Add", in, {to}, {{"alpha", alpha}});
  });
}

}  // namespace

aclnnStatus aclnnAddGetWorkspaceSize(const aclTensor* self, const aclTensor* other,
                                     const aclScalar* alpha, aclTensor* out,
                                     uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("self", self), call.input("other", other)};
    plan_add(call, in, read_number(alpha, "alpha"), call.output("out", out));
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAdd)

aclnnStatus aclnnInplaceAddGetWorkspaceSize(const aclTensor* selfRef, const aclTensor* other,
                                            const aclScalar* alpha, uint64_t* workspaceSize,
                                            aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("selfRef", selfRef), call.input("other", other)};
    plan_add(call, in, read_number(alpha, "alpha"), in[0]);
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnInplaceAdd)
