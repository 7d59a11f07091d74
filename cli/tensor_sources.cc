#include "tensor_sources.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "files/mapped_file.h"
#include "files/npy.h"
#include "files/safetensors.h"
#include "files/shard_index.h"
#include "normfuse/elementwise.h"
#include "support/limits.h"
#include "words.h"

namespace normfuse::cli {
namespace {

constexpr std::string_view kRandom = "random:";
constexpr std::string_view kValues = "values:";

bool exists(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

// The longest start of the text, up to a colon, that names something: paths and tensors' names may
// both have colons. Empty if none does.
std::string path_in(const std::string& text) {
  for (std::size_t end = text.size(); end != std::string::npos && end > 0;
       end = text.rfind(':', end - 1)) {
    std::string start = text.substr(0, end);
    if (exists(start) && end < text.size() && (start + ':' == kRandom || start + ':' == kValues))
      break;
    if (exists(start)) return start;
  }
  return "";
}

// "DTYPE:REST".
std::pair<DType, std::string_view> split_dtype(std::string_view text) {
  const std::size_t colon = text.find(':');
  return {read_dtype(text.substr(0, colon)),
          colon == std::string_view::npos ? "" : text.substr(colon + 1)};
}

TensorDesc read_desc(std::string_view text) {
  const auto [dtype, shape] = split_dtype(text);
  return {dtype, read_shape(shape)};
}

Operand read_values(std::string_view text) {
  const auto [dtype, list] = split_dtype(text);
  const std::vector<std::string_view> items = split(list, ",");
  const Dims shape{std::ssize(items)};
  if (!is_integer(dtype)) {
    Tensor numbers(DType::float64, shape);
    std::ranges::transform(items, numbers.values<double>().begin(), read_number);
    return Operand(cast(numbers, dtype));
  }
  Tensor numbers(DType::int64, shape);
  std::ranges::transform(items, numbers.values<std::int64_t>().begin(), read_integer);
  Tensor narrow = cast(numbers, dtype);
  const Tensor back = cast(narrow, DType::int64);
  if (!std::ranges::equal(back.values<std::int64_t>(), numbers.values<std::int64_t>()))
    refuse("a number does not fit in ", dtype);
  return Operand(std::move(narrow));
}

std::string pick_name(const Names& names, const std::optional<std::string>& asked,
                      const SourceContext& context) {
  std::string name = asked.value_or(context.name);
  if (std::ranges::count(names, name) == 1) return name;
  if (!asked && names.size() == 1) return names[0];
  refuse("it has no tensor ", excerpt(name), asked ? "" : ", so name one as FILE:TENSOR",
         suggest(name, names));
}

void note_shared(const std::string& path, const SourceContext& context) {
  if (context.shared_files != nullptr) context.shared_files->push_back(path);
}

void refuse_git_lfs_pointer(std::string_view bytes) {
  constexpr std::size_t kMostBytesBefore = 3;
  if (bytes.substr(0, 64).find("version https://git-lfs") <= kMostBytesBefore)
    refuse("it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
}

void refuse_pickles_and_archives(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("PK\x05\x06"))
    refuse(
        "it is a zip archive, such as an .npz or PyTorch's pickle; save the tensor as .npy or "
        ".safetensors");
  if (bytes.size() > 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5 &&
      bytes.ends_with('.'))
    refuse("it is a pickle, which is never read; save the tensor as .npy or .safetensors");
}

// By content where that tells, since names are often wrong.
StoredTensor parse_file(const std::string& path, std::string_view bytes,
                        const std::optional<std::string>& rest, const SourceContext& context) {
  const auto as_raw = [&](const TensorDesc& desc) {
    if (context.raw_layout.is_given()) note_shared(path, context);
    return parse_raw(bytes, desc, context.raw_layout, context.name);
  };
  const auto refuse_layout = [&] {
    if (context.raw_layout.is_given())
      refuse("it is not a raw file, so it takes no pitch or offset");
  };
  const auto as_safetensors = [&] {
    refuse_layout();
    note_shared(path, context);
    const Safetensors file(bytes);
    return file.tensor(pick_name(file.names(), rest, context));
  };
  if (bytes.starts_with(kNpyMagic)) {
    if (rest)
      refuse("it is a .npy file, which knows its dtype and shape, so nothing may follow its name");
    refuse_layout();
    return parse_npy(bytes);
  }
  const bool has_safetensors_name = path.ends_with(".safetensors");
  // Raw numbers can look like anything.
  const bool names_raw_type =
      rest && rest->find(':') != std::string::npos && find_dtype(rest->substr(0, rest->find(':')));
  if (names_raw_type && !has_safetensors_name) return as_raw(read_desc(*rest));
  if (!rest && context.raw_desc && !has_safetensors_name && !path.ends_with(".npy") &&
      bytes.size() == count_elements(context.raw_desc->shape) * size_of(context.raw_desc->dtype))
    return as_raw(*context.raw_desc);
  const bool begins_as_safetensors =
      bytes.size() > 9 && bytes.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6);
  if (begins_as_safetensors) return as_safetensors();
  if (rest && !has_safetensors_name && rest->find(':') != std::string::npos)
    return as_raw(read_desc(*rest));
  refuse_pickles_and_archives(bytes);
  if (has_safetensors_name) return as_safetensors();
  if (path.ends_with(".npy")) return parse_npy(bytes);
  if (!rest && context.raw_desc) return as_raw(*context.raw_desc);
  refuse("it is neither .npy nor safetensors; for raw data add the dtype and shape, as in ", path,
         ":float16:8x4096, or give both --shape and --dtype");
}

// Where it lies in the mapping, unless the library cannot read it there.
Operand load_file(const std::string& path, const std::optional<std::string>& rest,
                  const SourceContext& context) {
  const auto file = std::make_shared<const MappedFile>(path);
  refuse_git_lfs_pointer(file->bytes());
  if (is_shard_index(path) && file->bytes().substr(0, 64).find('{') != std::string_view::npos) {
    const ShardIndex index(path, file->bytes());
    note_shared(path, context);
    for (const auto& [name, shard] : index.shards) note_shared(shard, context);
    const std::string name = pick_name(index.names(), rest, context);
    const std::string& shard = index.shards.at(name);
    if (is_shard_index(shard)) refuse("the shard of ", excerpt(name), " is another index");
    return concerning(concat("shard ", excerpt(shard)),
                      [&] { return load_file(shard, name, context); });
  }
  const auto [desc, bytes, is_big_endian] = parse_file(path, file->bytes(), rest, context);
  const std::size_t size = size_of(desc.dtype);
  if (bytes.empty() || !context.needs_data) return {{nullptr, desc}, nullptr};
  if (!is_big_endian && (reinterpret_cast<std::uintptr_t>(bytes.data()) & (size - 1)) == 0)
    return {{static_cast<const void*>(bytes.data()), desc}, file};
  Tensor copy(DType::uint8, shape_for_bytes(bytes.size()));
  auto* first = static_cast<char*>(copy.data());
  std::memcpy(first, bytes.data(), bytes.size());
  for (std::size_t at = 0; is_big_endian && at < bytes.size(); at += size)
    std::reverse(first + at, first + at + size);
  Operand operand(std::move(copy));
  operand.view.desc = desc;
  return operand;
}

}  // namespace

Operand::Operand(Tensor tensor) {
  const auto held = std::make_shared<const Tensor>(std::move(tensor));
  view = *held;
  owner = held;
}

Tensor Operand::copy() const { return cast(view, view.desc.dtype); }

bool is_random(const std::string& text) {
  return text.starts_with(kRandom) && path_in(text).empty();
}

Operand load(const std::string& text, const SourceContext& context) {
  const std::string path = path_in(text);
  return concerning(path.empty() ? excerpt(text) : path, [&]() -> Operand {
    if (!path.empty())
      return load_file(
          path, path == text ? std::nullopt : std::optional(text.substr(path.size() + 1)), context);
    if (context.raw_layout.is_given() && (text.starts_with(kRandom) || text.starts_with(kValues)))
      refuse("it is not a raw file, so it takes no pitch or offset");
    if (text.starts_with(kRandom))
      return random_operand(read_desc(text.substr(kRandom.size())), context);
    if (text.starts_with(kValues)) return read_values(text.substr(kValues.size()));
    if (find_dtype(text.substr(0, text.find(':'))))
      refuse("there is no such file; for random data write ", kRandom, text);
    if (text.find_first_not_of("0123456789.eE+-") == std::string::npos &&
        text.find_first_of("0123456789") != std::string::npos)
      refuse("there is no such file; for a number write ", kValues, "float32:", text);
    // Opening it tells why it cannot be found.
    return load_file(text, {}, context);
  });
}

Operand random_operand(const TensorDesc& desc, const SourceContext& context) {
  if (!context.needs_data) return {{nullptr, desc}, nullptr};
  return Operand(random_tensor(desc, context.name, context.seed, context.data_kind));
}

std::optional<std::string> find_in(const std::string& place, const std::string& name) {
  namespace fs = std::filesystem;
  if (!fs::is_directory(place)) {
    const Names names = concerning(place, [&] {
      const MappedFile file(place);
      refuse_git_lfs_pointer(file.bytes());
      return is_shard_index(place) ? ShardIndex(place, file.bytes()).names()
                                   : Safetensors(file.bytes()).names();
    });
    return std::ranges::count(names, name) == 1 ? std::optional(concat(place, ":", name))
                                                : std::nullopt;
  }
  const fs::path npy = fs::path(place) / (name + ".npy");
  const fs::path raw = fs::path(place) / (name + ".bin");
  if (fs::exists(npy) && fs::exists(raw))
    refuse(place, " has both ", name, ".npy and ", name, ".bin; pick one with ", name, "=FILE");
  return fs::exists(npy)   ? npy.string()
         : fs::exists(raw) ? std::optional(raw.string())
                           : std::nullopt;
}

}  // namespace normfuse::cli
