#include "api/c_structs.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>

#include "support/dtypes.h"
#include "support/limits.h"

namespace normfuse::c {
namespace {

static_assert(NORMFUSE_MAX_RANK == kMaxRank && NORMFUSE_BATCH == kUnknownLength);
static_assert(NORMFUSE_DTYPE_FLOAT8_E5M2 == kAllDTypes.size(), "Add the new dtype to the C API");
// A later member in what is padding now could not be told from garbage.
static_assert(std::has_unique_object_representations_v<normfuse_tensor_desc> &&
              std::has_unique_object_representations_v<normfuse_options> &&
              std::has_unique_object_representations_v<normfuse_context>);

bool is_zero(const auto& items) { return std::ranges::all_of(items, std::logical_not()); }

template <class T>
T up_to(T most, std::int64_t value, ErrorCode code, std::string_view member) {
  const auto last = static_cast<std::int64_t>(most);
  if (value < 0 || value > last) fail(code, member, " is ", value, ", but must be 0 to ", last);
  return static_cast<T>(value);
}

// The caller's structs may be larger than ours, so they lie as far apart as the first one says.
template <class Struct, class Convert>
auto read_each(const Struct* given, std::size_t count, std::string_view name, Convert convert) {
  std::vector<decltype(convert(*given))> all;
  if (list_of(given, count, name).empty()) return all;
  const std::size_t step = checked_size(given, sizeof(Struct), concat(name, "[0]"));
  for (std::size_t i = 0; i < count; ++i) {
    const std::string item = concat(name, "[", i, "]");
    const auto* each =
        reinterpret_cast<const Struct*>(reinterpret_cast<const char*>(given) + i * step);
    if (each->struct_size != step) {
      fail(ErrorCode::invalid_argument, item, ": struct_size is ", each->struct_size,
           ", but must be ", step);
    }
    const Struct known = read(each, item);
    all.push_back(concerning(item, [&] { return convert(known); }));
  }
  return all;
}

TensorDesc desc_of(const normfuse_tensor_desc& given) {
  using enum ErrorCode;
  const std::size_t rank = up_to(kMaxRank, given.rank, invalid_shape, "rank");
  const std::size_t strides =
      up_to(true, given.has_strides, invalid_layout, "has_strides") ? rank : 0;
  if (!is_zero(std::span(given.shape).subspan(rank)))
    fail(invalid_shape, "rank is ", rank, ", but shape has more lengths");
  if (!is_zero(std::span(given.strides).subspan(strides)))
    fail(invalid_layout, "strides are set that rank and has_strides do not ask for");
  return {up_to(kAllDTypes.back(), given.dtype, invalid_dtype, "dtype"),
          Dims(std::span(given.shape, rank)),
          Dims(std::span(given.strides, strides)),
          up_to(Format::nc1hwc0, given.format, invalid_format, "format"),
          {up_to(DeviceKind::cuda, given.device, invalid_argument, "device"), given.device_index}};
}

template <class Number>
std::vector<Number> numbers_of(const normfuse_attribute& given) {
  if (given.count == 0) return {};
  up_to(kMaxLength, std::int64_t(given.count), ErrorCode::invalid_attribute, "count");
  const auto* first = static_cast<const Number*>(required(given.list, "list"));
  return {first, first + given.count};
}

AttributeValue value_of(const normfuse_attribute& given) {
  const std::int64_t kind = given.kind;
  const bool is_list = kind == NORMFUSE_ATTRIBUTE_INT_LIST || kind == NORMFUSE_ATTRIBUTE_FLOAT_LIST;
  if (kind < NORMFUSE_ATTRIBUTE_INT || kind > NORMFUSE_ATTRIBUTE_FLOAT_LIST)
    fail(ErrorCode::invalid_attribute, "kind is ", kind, ", but must be a NORMFUSE_ATTRIBUTE_*");
  if ((given.integer != 0 && kind != NORMFUSE_ATTRIBUTE_INT && kind != NORMFUSE_ATTRIBUTE_BOOL) ||
      (given.real != 0 && kind != NORMFUSE_ATTRIBUTE_FLOAT) ||
      (given.string != nullptr && kind != NORMFUSE_ATTRIBUTE_STRING) ||
      ((given.list != nullptr || given.count != 0) && !is_list)) {
    fail(ErrorCode::invalid_attribute, given.name, " sets a member that is not for its kind");
  }
  switch (kind) {
    case NORMFUSE_ATTRIBUTE_INT:
      return given.integer;
    case NORMFUSE_ATTRIBUTE_FLOAT:
      return given.real;
    case NORMFUSE_ATTRIBUTE_BOOL:
      return up_to(true, given.integer, ErrorCode::invalid_attribute, given.name);
    case NORMFUSE_ATTRIBUTE_STRING:
      return required(given.string, "string");
    case NORMFUSE_ATTRIBUTE_INT_LIST:
      return numbers_of<std::int64_t>(given);
    default:
      return numbers_of<double>(given);
  }
}

}  // namespace

std::size_t checked_size(const void* given, std::size_t known, std::string_view name) {
  constexpr std::size_t kMostGrowth = 256;
  const std::size_t size = *static_cast<const std::size_t*>(given);
  if (size < known || size > known + kMostGrowth || size % alignof(std::int64_t) != 0) {
    fail(ErrorCode::invalid_argument, name, ": struct_size is ", size,
         ", but must be the struct's sizeof, ", known);
  }
  return size;
}

void check_known(const void* given, std::size_t known, std::string_view name) {
  const std::span bytes(static_cast<const char*>(given), checked_size(given, known, name));
  if (!is_zero(bytes.subspan(known)))
    fail(ErrorCode::unsupported, name, " sets a member that only a later release has");
}

std::vector<TensorDesc> read_descs(const normfuse_tensor_desc* given, std::size_t count,
                                   std::string_view name) {
  return read_each(given, count, name, desc_of);
}

Attributes read_attributes(const normfuse_attribute* given, std::size_t count) {
  return read_each(given, count, "attributes", [](const normfuse_attribute& each) {
    const char* name = required(each.name, "name");
    return Attribute(name, value_of(each));
  });
}

PlanOptions read_options(const normfuse_options* given) {
  const normfuse_options options = read(given, "options");
  return {.threads = up_to(kMaxThreads, options.threads, ErrorCode::invalid_argument, "threads"),
          .max_batch = options.max_batch};
}

void write_desc(const TensorDesc& desc, normfuse_tensor_desc* to) {
  const std::size_t size = checked_size(required(to, "desc"), sizeof *to, "desc");
  std::memset(to, 0, size);
  to->struct_size = size;
  to->dtype = std::int32_t(desc.dtype);
  to->rank = std::int32_t(desc.shape.size());
  std::ranges::copy(desc.shape, to->shape);
  std::ranges::copy(desc.strides, to->strides);
  to->has_strides = desc.strides.empty() ? 0 : 1;
  to->format = std::int32_t(desc.format);
  to->device = std::int32_t(desc.device.kind);
  to->device_index = desc.device.index;
}

}  // namespace normfuse::c
