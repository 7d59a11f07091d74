#include "files/raw.h"

#include <string>
#include <vector>

namespace normfuse::cli {
namespace {

std::string size_hint(std::uint64_t has, std::uint64_t needed, std::uint64_t rows,
                      std::uint64_t size, std::string_view name) {
  if (needed == 0 || has == 0) return "";
  std::string hint = has == 2 * needed || 2 * has == needed
                         ? concat("; it may have ", size * has / needed, "-byte elements")
                         : "";
  if (has < needed) return hint;
  if (rows > 1 && has % (rows * size) == 0)
    hint += concat("; if its rows are padded, add ", name, ".pitch=", has / rows / size);
  return concat(hint, "; if it has more than the tensor, add ", name, ".offset=BYTES");
}

}  // namespace

StoredTensor parse_raw(std::string_view file, const TensorDesc& desc, const RawLayout& layout,
                       std::string_view name) {
  std::vector<std::uint64_t> lengths(desc.shape.begin(), desc.shape.end());
  const std::uint64_t size = size_of(desc.dtype);
  const std::uint64_t cols = lengths.empty() ? 1 : lengths.back();
  const std::uint64_t pitch = layout.pitch.value_or(cols);
  if (layout.pitch && (lengths.size() < 2 || *layout.pitch < std::int64_t(cols)))
    refuse(name, ".pitch is ", *layout.pitch, ", but ", desc.shape,
           lengths.size() < 2 ? " has only one row" : " has longer rows");
  const std::uint64_t offset = layout.offset.value_or(0);
  if (offset > file.size())
    refuse(name, ".offset is ", *layout.offset, ", but must be 0 to the file's ", file.size(),
           " bytes");
  file.remove_prefix(offset);

  if (layout.pitch) lengths.back() = pitch;
  const std::optional<std::uint64_t> padded = bytes_needed(lengths, desc.dtype);
  // The last row needs no padding.
  const std::uint64_t needed = padded.value_or(0) == 0 ? 0 : *padded - (pitch - cols) * size;
  if (!padded || file.size() < needed || (file.size() > *padded && !layout.offset)) {
    refuse("it has ", file.size(), " bytes of data, but ", desc.dtype, " ", desc.shape,
           layout.pitch ? " with that pitch" : "", " needs ",
           padded ? text_of(*padded) : "more than any file has",
           layout.is_given() || needed == 0
               ? ""
               : size_hint(file.size(), needed, needed / size / cols, size, name));
  }
  StoredTensor tensor{{desc.dtype, desc.shape}, file.substr(0, needed)};
  if (pitch == cols || needed == 0) return tensor;
  Dims whole = desc.shape;
  whole[whole.size() - 1] = std::int64_t(pitch);
  tensor.desc.strides = strides_of({desc.dtype, whole});
  return tensor;
}

}  // namespace normfuse::cli
