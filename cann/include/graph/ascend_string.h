#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "ge_error_codes.h"

namespace ge {

/// Every name that GE takes may be one of these, a C string or a std::string.
class NORMFUSE_GE_API AscendString {
 public:
  AscendString() = default;
  /// Null is the empty string.
  AscendString(const char* text) {
    if (text != nullptr) text_.assign(text, text + std::strlen(text) + 1);
  }
  AscendString(const std::string& text) : AscendString(text.c_str()) {}

  const char* GetString() const { return text_.empty() ? "" : text_.data(); }
  size_t GetLength() const { return std::strlen(GetString()); }

  bool operator==(const AscendString& other) const { return compare(other) == 0; }
  bool operator!=(const AscendString& other) const { return compare(other) != 0; }
  bool operator<(const AscendString& other) const { return compare(other) < 0; }

 private:
  int compare(const AscendString& other) const {
    return std::strcmp(GetString(), other.GetString());
  }

  std::vector<char> text_;
};

}  // namespace ge
