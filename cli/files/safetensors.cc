#include "files/safetensors.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "files/json_text.h"

namespace normfuse::cli {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLengthBytes = 8;
// Room for some 100,000 tensors. The format allows more, which would take gigabytes to parse.
constexpr std::size_t kMostJsonBytes = 16 << 20;

using TypeName = std::pair<std::string_view, DType>;
constexpr std::array kTypeNames{TypeName{"F64", DType::float64},
                                TypeName{"F32", DType::float32},
                                TypeName{"F16", DType::float16},
                                TypeName{"BF16", DType::bfloat16},
                                TypeName{"I64", DType::int64},
                                TypeName{"I32", DType::int32},
                                TypeName{"I16", DType::int16},
                                TypeName{"I8", DType::int8},
                                TypeName{"U8", DType::uint8},
                                TypeName{"BOOL", DType::boolean},
                                TypeName{"F8_E4M3", DType::float8_e4m3fn},
                                TypeName{"F8_E5M2", DType::float8_e5m2}};

DType dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name, &TypeName::first);
  return found != kTypeNames.end() ? found->second : DType::none;
}

std::vector<std::uint64_t> numbers_in(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(),
                   [](const Json& item) { return item.is_number_unsigned(); })) {
    refuse("its ", key, " must be a list of whole numbers from 0 up");
  }
  return list->get<std::vector<std::uint64_t>>();
}

}  // namespace

Safetensors::Safetensors(std::string_view file) {
  if (file.size() < kLengthBytes) refuse("it is truncated: the file ends inside its header");
  const std::uint64_t header_bytes = read_little_endian(file.substr(0, kLengthBytes));
  if (header_bytes > kMostJsonBytes)
    refuse("its header claims ", header_bytes, " bytes, but the most is ", kMostJsonBytes);
  if (header_bytes > file.size() - kLengthBytes)
    refuse("it is truncated: the file ends inside its header");
  const std::string_view data = file.substr(kLengthBytes + header_bytes);
  const Json header = parse_object("its header", file.substr(kLengthBytes, header_bytes));

  if (header.contains("__metadata__")) metadata_ = header.at("__metadata__").dump();
  std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string_view>> ranges;
  for (auto item = header.begin(); item != header.end(); ++item) {
    if (item.key() == "__metadata__") continue;
    concerning(concat("tensor ", excerpt(item.key())), [&] {
      const auto dtype = item->find("dtype");
      if (dtype == item->end() || !dtype->is_string()) refuse("its dtype must be a string");
      const std::vector<std::uint64_t> ends = numbers_in(*item, "data_offsets");
      if (ends.size() != 2 || ends[0] > ends[1])
        refuse("its data_offsets must be a start and an end");
      if (ends[1] > data.size())
        refuse("it ends at ", ends[1], ", but the file has ", data.size(),
               " bytes of data; is it truncated?");
      Entry entry{dtype->get<std::string>(), numbers_in(*item, "shape"),
                  data.substr(ends[0], ends[1] - ends[0])};
      const DType known = dtype_named(entry.dtype);
      if (known != DType::none && bytes_needed(entry.shape, known) != entry.bytes.size())
        refuse("its offsets span ", entry.bytes.size(),
               " bytes, which does not fit its dtype and shape");
      ranges.emplace_back(ends[0], ends[1], item.key());
      entries_.emplace(item.key(), std::move(entry));
    });
  }

  std::ranges::sort(ranges);
  std::uint64_t covered = 0;
  for (const auto& [first, last, name] : ranges) {
    if (first != covered)
      refuse("tensor ", excerpt(name), ": it starts at ", first,
             ", but the data before it ends at ", covered);
    covered = last;
    order_.emplace_back(name);
  }
  if (covered != data.size())
    refuse("it has ", data.size(), " bytes of data, but its tensors have ", covered);
}

std::vector<std::string> Safetensors::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) all.push_back(name);
  return all;
}

StoredTensor Safetensors::tensor(const std::string& name) const {
  return concerning(concat("tensor ", excerpt(name)), [&] {
    const Entry& entry = entries_.at(name);
    const DType dtype = dtype_named(entry.dtype);
    if (dtype == DType::none)
      refuse("its dtype is ", excerpt(entry.dtype), ", which no operator takes");
    return stored_tensor(dtype, entry.shape, entry.bytes);
  });
}

void Safetensors::put(const std::string& name, const TensorDesc& desc, std::string_view bytes) {
  entries_[name] = {
      std::string(std::ranges::find(kTypeNames, desc.dtype, &TypeName::second)->first),
      {desc.shape.begin(), desc.shape.end()},
      bytes};
  std::erase(order_, name);
  order_.push_back(name);
}

FileContents Safetensors::contents(const std::filesystem::path& path) const {
  // The widest elements first, so that all are aligned.
  std::vector<std::string> order = order_;
  std::ranges::stable_sort(order, std::greater(), [&](const std::string& name) {
    const Entry& entry = entries_.at(name);
    const std::uint64_t count = bytes_needed(entry.shape, DType::uint8).value_or(0);
    return count != 0 ? entry.bytes.size() / count : size_of(dtype_named(entry.dtype));
  });
  FileContents file{path, "", {}};
  Json header = Json::object();
  if (!metadata_.empty()) header["__metadata__"] = Json::parse(metadata_);
  std::uint64_t start = 0;
  for (const std::string& name : order) {
    const auto& [dtype, shape, bytes] = entries_.at(name);
    header[name] = {
        {"dtype", dtype}, {"shape", shape}, {"data_offsets", {start, start + bytes.size()}}};
    start += bytes.size();
    file.data.push_back(bytes);
  }
  std::string text = header.dump();
  text.append((0 - text.size()) % kLengthBytes, ' ');
  file.header = to_little_endian(text.size(), kLengthBytes) + text;
  return file;
}

}  // namespace normfuse::cli
