#include "files/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>
#include <vector>

namespace normfuse::cli {
namespace {

constexpr std::size_t kMostHeaderBytes = 64 << 10;

using TypeCode = std::pair<std::string_view, DType>;
constexpr std::array kTypeCodes{
    TypeCode{"f8", DType::float64},       TypeCode{"f4", DType::float32},
    TypeCode{"f2", DType::float16},       TypeCode{"V2", DType::bfloat16},
    TypeCode{"i8", DType::int64},         TypeCode{"i4", DType::int32},
    TypeCode{"i2", DType::int16},         TypeCode{"i1", DType::int8},
    TypeCode{"u1", DType::uint8},         TypeCode{"b1", DType::boolean},
    TypeCode{"V1", DType::float8_e4m3fn}, TypeCode{"f1", DType::float8_e5m2}};
// NumPy saves e5m2 as "f1", but cannot load that. So it is written as "V1" with this comment.
constexpr std::string_view kE5M2Mark = "# float8_e5m2";

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::uint64_t>> shape;
};

// Reads the little of Python's syntax that a header has: one dict, of a string, a bool and a tuple.
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  Header read() {
    Header header;
    read_items("{", "}", [&] {
      const std::string_view key = read_string();
      expect(":");
      if (key == "descr" && !header.descr) {
        if (accept("[")) refuse("it holds records, but must hold plain numbers");
        header.descr = read_string();
      } else if (key == "fortran_order" && !header.fortran_order) {
        header.fortran_order = accept("True");
        if (!*header.fortran_order) expect("False");
      } else if (key == "shape" && !header.shape) {
        read_items("(", ")",
                   [&, &shape = header.shape.emplace()] { shape.push_back(read_length()); });
      } else {
        refuse("its header has an unknown or repeated key, ", excerpt(key));
      }
    });
    if (header.descr == "|V1" && accept(kE5M2Mark)) header.descr = "f1";
    skip_spaces();
    if (!rest_.empty()) refuse_syntax("its end");
    if (!header.descr || !header.fortran_order || !header.shape)
      refuse("its header lacks descr, fortran_order or shape");
    return header;
  }

 private:
  [[noreturn]] void refuse_syntax(std::string_view expected) const {
    refuse("its header is damaged: expected ", expected, " at ", excerpt(rest_.substr(0, 20)));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    const bool is_next = rest_.starts_with(token);
    if (is_next) rest_.remove_prefix(token.size());
    return is_next;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_syntax(excerpt(token));
  }

  template <class ReadItem>
  void read_items(std::string_view open, std::string_view close, const ReadItem& read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view read_string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) refuse_syntax("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  std::uint64_t read_length() {
    skip_spaces();
    std::uint64_t length = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
    if (error != std::errc()) refuse_syntax("a length");
    rest_.remove_prefix(end - rest_.data());
    // As Python 2 wrote it.
    accept("L");
    return length;
  }

  std::string_view rest_;
};

DType dtype_of(std::string_view descr) {
  const std::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::first);
  if (found != kTypeCodes.end() && descr.size() <= code.size() + 1) return found->second;
  if (code == "O")
    refuse("it holds pickled Python objects, which are never read; save a plain array");
  refuse("its dtype is ", excerpt(descr), ", which no operator takes",
         code == "u2" ? "; if those are the bits of bfloat16, save a.view('V2')" : "");
}

}  // namespace

StoredTensor parse_npy(std::string_view file) {
  const auto take = [&](std::size_t bytes) {
    if (file.size() < bytes) refuse("it is truncated: the file ends inside its header");
    return std::exchange(file, file.substr(bytes)).substr(0, bytes);
  };
  if (take(kNpyMagic.size()) != kNpyMagic) refuse("it does not begin as a .npy file does");
  const std::uint64_t major = read_little_endian(take(1));
  const std::uint64_t minor = read_little_endian(take(1));
  if (major < 1 || major > 3 || minor != 0)
    refuse("it is .npy version ", major, ".", minor, ", but must be 1.0, 2.0 or 3.0");
  const std::uint64_t header_bytes = read_little_endian(take(major == 1 ? 2 : 4));
  if (header_bytes > kMostHeaderBytes)
    refuse("its header has ", header_bytes, " bytes, but the most is ", kMostHeaderBytes);
  const Header header = HeaderReader(take(header_bytes)).read();

  StoredTensor tensor = stored_tensor(dtype_of(*header.descr), *header.shape, file);
  tensor.is_big_endian = header.descr->starts_with('>');
  std::int64_t stride = 1;
  for (std::size_t axis = 0; *header.fortran_order && axis < tensor.desc.shape.size(); ++axis) {
    tensor.desc.strides.push_back(stride);
    stride *= tensor.desc.shape[axis];
  }
  return tensor;
}

std::string npy_header(const TensorDesc& desc) {
  constexpr std::size_t kAlignment = 64;
  const std::string start = concat(kNpyMagic, to_little_endian(1, 2));
  const bool is_marked = desc.dtype == DType::float8_e5m2;
  std::string dict =
      concat("{'descr': '", size_of(desc.dtype) == 1 ? "|" : "<",
             is_marked ? "V1" : std::ranges::find(kTypeCodes, desc.dtype, &TypeCode::second)->first,
             "', 'fortran_order': False, 'shape': (", join(desc.shape, ", "),
             desc.shape.size() == 1 ? ",), }" : "), }", is_marked ? kE5M2Mark : "");
  dict.append(kAlignment - 1 - (start.size() + 2 + dict.size()) % kAlignment, ' ') += '\n';
  return start + to_little_endian(dict.size(), 2) + dict;
}

}  // namespace normfuse::cli
