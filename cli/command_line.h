#pragma once

#include <string>
#include <vector>

namespace normfuse::cli {

/// The whole command, for the arguments after the program's name. Returns the exit status.
int run_command_line(const std::vector<std::string>& arguments);

}  // namespace normfuse::cli
