// What must hold for any bytes at all. The fuzzers and the ordinary tests both call these.
#pragma once

#include <cstdlib>
#include <string_view>

#include "files/npy.h"
#include "files/safetensors.h"

namespace normfuse::test {

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline void require_inside(const cli::StoredTensor& tensor, std::string_view file) {
  require(tensor.bytes.data() >= file.data() &&
          tensor.bytes.data() + tensor.bytes.size() <= file.data() + file.size());
  require(tensor.bytes.size() == count_elements(tensor.desc.shape) * size_of(tensor.desc.dtype));
}

/// Each returns whether the file was accepted. What is accepted must survive being written again.
inline bool try_npy(std::string_view file) {
  cli::StoredTensor tensor;
  try {
    tensor = cli::parse_npy(file);
  } catch (const Error&) {
    return false;
  }
  require_inside(tensor, file);
  tensor.desc.strides = {};
  require(cli::parse_npy(cli::npy_header(tensor.desc) + std::string(tensor.bytes)).desc ==
          tensor.desc);
  return true;
}

inline bool try_safetensors(std::string_view file) {
  std::vector<std::pair<std::string, TensorDesc>> descs;
  std::string rewritten;
  try {
    cli::Safetensors parsed(file);
    for (const std::string& name : parsed.names()) {
      const cli::StoredTensor tensor = parsed.tensor(name);
      require_inside(tensor, file);
      descs.emplace_back(name, tensor.desc);
      parsed.put(name, tensor.desc, tensor.bytes);
    }
    const cli::FileContents contents = parsed.contents("");
    rewritten = contents.header;
    for (const std::string_view bytes : contents.data) rewritten += bytes;
  } catch (const Error&) {
    return false;
  }
  const cli::Safetensors again(rewritten);
  for (const auto& [name, desc] : descs) require(again.tensor(name).desc == desc);
  return true;
}

}  // namespace normfuse::test
