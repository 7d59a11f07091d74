// aclTensor and aclTensorList.
#include "aclnn/tensors.h"

#include <algorithm>
#include <vector>

#include "aclnn/values.h"
#include "errors.h"
#include "handle_table.h"
#include "types.h"

namespace normfuse::cann {
namespace {

using Numbers = std::vector<std::int64_t>;

// As the client gave it: what no operator takes is refused by the operator, with its own status.
struct Descriptor {
  Numbers shape;
  Numbers strides;
  Numbers storage_shape;
  bool is_row_major;
  aclDataType type;
  aclFormat format;
  std::int64_t offset;
  void* storage;
};

using TensorList = std::vector<const aclTensor*>;

auto& tensors() { return lasting_table<aclTensor, Descriptor>(HandleKind::tensor, "an aclTensor"); }
auto& lists() {
  return lasting_table<aclTensorList, TensorList>(HandleKind::tensor_list, "an aclTensorList");
}

Numbers read_shape(const std::int64_t* lengths, std::uint64_t rank, std::string_view name) {
  // Far above any operator's limit. A count beyond it is garbage, and reading that far would fault.
  constexpr std::uint64_t kMostAxes = 64;
  if (rank > kMostAxes) {
    fail(ErrorCode::invalid_argument, name, "Num is ", rank, ", but must be at most ", kMostAxes);
  }
  Numbers shape = copy_array(lengths, rank, name);
  if (std::ranges::any_of(shape, [](std::int64_t length) { return length < 0; })) {
    fail(ErrorCode::invalid_argument, name, " is [", join(shape, ", "),
         "], but must not be negative");
  }
  return shape;
}

Descriptor describe(const std::int64_t* lengths, std::uint64_t rank, aclDataType type,
                    const std::int64_t* strides, std::int64_t offset, aclFormat format,
                    const std::int64_t* storage_lengths, std::uint64_t storage_rank,
                    void* storage) {
  if (offset < 0)
    fail(ErrorCode::invalid_argument, "offset is ", offset, ", but must be 0 or more");
  Descriptor made{.shape = read_shape(lengths, rank, "viewDims"),
                  .strides = Numbers(rank),
                  .storage_shape = read_shape(storage_lengths, storage_rank, "storageDims"),
                  .is_row_major = true,
                  .type = type,
                  .format = format,
                  .offset = offset,
                  .storage = storage};
  // Unsigned, to wrap on a size that an operator will refuse anyway.
  std::uint64_t dense = 1;
  for (std::size_t axis = rank; axis-- > 0; dense *= static_cast<std::uint64_t>(lengths[axis])) {
    const auto dense_stride = static_cast<std::int64_t>(dense);
    made.strides[axis] = strides != nullptr ? strides[axis] : dense_stride;
    // Some clients leave the stride of an axis of length 1 undefined.
    if (lengths[axis] != 1 && made.strides[axis] != dense_stride) made.is_row_major = false;
  }
  return made;
}

template <class T>
aclnnStatus get_member(std::string_view function, const aclTensor* tensor, T Descriptor::*member,
                       T* result) {
  return aclnn_call(function, [&] {
    required(result, "the result pointer");
    tensors().visit(tensor, "tensor", [&](const Descriptor& found) { *result = found.*member; });
  });
}

aclnnStatus get_numbers(std::string_view function, const aclTensor* tensor,
                        Numbers Descriptor::*member, std::int64_t** values, std::uint64_t* count) {
  return aclnn_call(function, [&] {
    required(values, "values");
    required(count, "count");
    tensors().visit(tensor, "tensor", [&](const Descriptor& found) {
      const Numbers& numbers = found.*member;
      *values = new std::int64_t[numbers.size()];
      std::ranges::copy(numbers, *values);
      *count = numbers.size();
    });
  });
}

}  // namespace

TensorArgument read_tensor(const aclTensor* tensor, std::string_view name) {
  return tensors().visit(tensor, name, [&](const Descriptor& found) -> TensorArgument {
    const DType dtype = to_dtype(found.type, name);
    if (found.shape.size() > kMaxRank) {
      fail(ErrorCode::invalid_shape, name, " has rank ", found.shape.size(), ", but the most is ",
           kMaxRank);
    }
    return {{dtype, Dims(found.shape), found.is_row_major ? Dims() : Dims(found.strides),
             to_format(found.format, name)},
            found.storage,
            found.offset};
  });
}

void set_storage(aclTensor* tensor, void* storage) {
  tensors().visit(tensor, "tensor", [&](Descriptor& found) { found.storage = storage; });
}

}  // namespace normfuse::cann

using namespace normfuse::cann;

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t* stride, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageDimsNum, void* tensorData) {
  return aclnn_create(__func__, [&] {
    return tensors().add(describe(viewDims, viewDimsNum, dataType, stride, offset, format,
                                  storageDims, storageDimsNum, tensorData));
  });
}

aclnnStatus aclInitTensor(aclTensor* tensor, const int64_t* viewDims, uint64_t viewDimsNum,
                          aclDataType dataType, const int64_t* stride, int64_t offset,
                          aclFormat format, const int64_t* storageDims, uint64_t storageDimsNum,
                          void* tensorData) {
  return aclnn_call(__func__, [&] {
    tensors().visit(tensor, "tensor", [&](Descriptor& found) {
      found = describe(viewDims, viewDimsNum, dataType, stride, offset, format, storageDims,
                       storageDimsNum, tensorData);
    });
  });
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  return destroy(__func__, tensors(), tensor, "tensor");
}

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return get_numbers(__func__, tensor, &Descriptor::shape, values, count);
}

aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return get_numbers(__func__, tensor, &Descriptor::strides, values, count);
}

aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return get_numbers(__func__, tensor, &Descriptor::storage_shape, values, count);
}

aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
  return get_member(__func__, tensor, &Descriptor::offset, offset);
}

aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType) {
  return get_member(__func__, tensor, &Descriptor::type, dataType);
}

aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
  return get_member(__func__, tensor, &Descriptor::format, format);
}

aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** addr) {
  return get_member(__func__, tensor, &Descriptor::storage, addr);
}

aclTensorList* aclCreateTensorList(const aclTensor* const* value, uint64_t size) {
  return aclnn_create(__func__, [&] {
    TensorList members = copy_array(value, size, "value");
    for (const aclTensor* member : members) {
      if (member != nullptr) tensors().check(member, "a member");
    }
    return lists().add(std::move(members));
  });
}

aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  return aclnn_call(__func__, [&] {
    if (list == nullptr) return;
    for (const aclTensor* member : lists().remove(list, "list")) tensors().discard(member);
  });
}

aclnnStatus aclGetTensorListSize(const aclTensorList* list, uint64_t* size) {
  return get_size(__func__, lists(), list, size);
}
