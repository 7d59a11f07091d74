// aclnn's tensors, arrays and lists.
#include <array>

#include "cann/client.h"

namespace normfuse::test {
namespace {

using Objects = CannTest;
using testing::ElementsAre;

std::vector<std::int64_t> numbers(decltype(aclGetViewShape) get, const aclTensor* tensor) {
  std::int64_t* values = nullptr;
  std::uint64_t count = 0;
  EXPECT_TRUE(succeeded(get(tensor, &values, &count)));
  std::vector<std::int64_t> copy(values, values + count);
  delete[] values;
  return copy;
}

TEST_F(Objects, ATensorKeepsCopies) {
  std::array<std::int64_t, 5> given{2, 3, 10, 1, 99};
  aclTensor* tensor =
      aclCreateTensor(&given[0], 2, ACL_UINT16, &given[2], 7, ACL_FORMAT_NC, &given[4], 1, &given);
  given.fill(-1);
  EXPECT_THAT(numbers(aclGetViewShape, tensor), ElementsAre(2, 3));
  EXPECT_THAT(numbers(aclGetViewStrides, tensor), ElementsAre(10, 1));
  EXPECT_THAT(numbers(aclGetStorageShape, tensor), ElementsAre(99));
  std::int64_t offset = 0;
  aclDataType type{};
  aclFormat format{};
  void* address = nullptr;
  EXPECT_TRUE(succeeded(aclGetViewOffset(tensor, &offset) | aclGetDataType(tensor, &type) |
                        aclGetFormat(tensor, &format) | aclGetRawTensorAddr(tensor, &address)));
  EXPECT_EQ(std::tuple(offset, type, format, address),
            std::tuple(7, ACL_UINT16, ACL_FORMAT_NC, &given));

  given = {4, 5, 6};
  EXPECT_TRUE(succeeded(aclInitTensor(tensor, given.data(), 3, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND,
                                      nullptr, 0, nullptr)));
  EXPECT_THAT(numbers(aclGetViewStrides, tensor), ElementsAre(30, 6, 1));
  EXPECT_TRUE(failed(aclGetViewShape(tensor, nullptr, nullptr), 161001, "values is null"));
  EXPECT_TRUE(failed(aclGetDataType(nullptr, &type), 161001, "tensor is null"));
  EXPECT_TRUE(succeeded(aclDestroyTensor(tensor) | aclDestroyTensor(nullptr)));
  EXPECT_TRUE(failed(aclDestroyTensor(tensor), 161002, "tensor has been destroyed"));
}

TEST_F(Objects, BadTensorsAreNull) {
  const auto is_refused = [](const std::int64_t* shape, std::uint64_t rank, std::int64_t offset,
                             const char* text) {
    EXPECT_EQ(aclCreateTensor(shape, rank, ACL_FLOAT, nullptr, offset, ACL_FORMAT_ND, nullptr, 0,
                              nullptr),
              nullptr);
    return failed(0, 0, text);
  };
  const std::array<std::int64_t, 2> shape{4, -1};
  EXPECT_TRUE(is_refused(shape.data(), 2, 0, "viewDims is [4, -1]"));
  EXPECT_TRUE(is_refused(shape.data(), 1, -1, "offset is -1"));
  EXPECT_TRUE(is_refused(nullptr, 1, 0, "viewDims is null"));
  EXPECT_TRUE(is_refused(shape.data(), UINT64_MAX, 0, "viewDimsNum"));
  EXPECT_NE(describe(nullptr, {DType::float32, {}}), nullptr) << "rank 0 is fine";
}

TEST_F(Objects, ScalarsAndArrays) {
  const std::array<std::int64_t, 3> integers{};
  std::array<float, 2> floats{};
  const bool flag = true;
  aclScalar* scalar = aclCreateScalar(floats.data(), ACL_FLOAT);
  aclIntArray* int_array = aclCreateIntArray(integers.data(), 3);
  aclFloatArray* float_array = aclCreateFloatArray(floats.data(), 2);
  aclBoolArray* bool_array = aclCreateBoolArray(&flag, 1);
  std::array<std::uint64_t, 3> sizes{};
  EXPECT_TRUE(succeeded(aclGetIntArraySize(int_array, &sizes[0]) |
                        aclGetFloatArraySize(float_array, &sizes[1]) |
                        aclGetBoolArraySize(bool_array, &sizes[2])));
  EXPECT_THAT(sizes, ElementsAre(3, 2, 1));
  EXPECT_TRUE(succeeded(aclDestroyScalar(scalar) | aclDestroyIntArray(int_array) |
                        aclDestroyFloatArray(float_array) | aclDestroyBoolArray(bool_array)));
  EXPECT_TRUE(failed(aclDestroyScalar(scalar), 161002, "destroyed"));
  EXPECT_EQ(aclCreateScalar(nullptr, ACL_FLOAT), nullptr);
  EXPECT_EQ(aclCreateScalar(floats.data(), ACL_STRING), nullptr);
  EXPECT_EQ(aclCreateIntArray(integers.data(), UINT64_MAX), nullptr);
}

TEST_F(Objects, AListOwnsItsTensors) {
  const std::array<const aclTensor*, 2> members{
      aclCreateTensor(nullptr, 0, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr)};
  aclTensorList* list = aclCreateTensorList(members.data(), 2);
  std::uint64_t size = 0;
  EXPECT_TRUE(succeeded(aclGetTensorListSize(list, &size)));
  EXPECT_EQ(size, 2);
  EXPECT_TRUE(succeeded(aclDestroyTensorList(list)));
  EXPECT_TRUE(failed(aclDestroyTensor(members[0]), 161002, "destroyed"));
  EXPECT_EQ(aclCreateTensorList(members.data(), 2), nullptr);
}

}  // namespace
}  // namespace normfuse::test
