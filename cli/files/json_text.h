#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "files/stored_tensor.h"

namespace normfuse::cli {

/// `what` names the text in a message.
nlohmann::json parse_object(std::string_view what, std::string_view text);

}  // namespace normfuse::cli
