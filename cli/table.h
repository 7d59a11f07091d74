#pragma once

#include <string>
#include <vector>

namespace normfuse::cli {

using Table = std::vector<std::vector<std::string>>;

/// On standard output, in aligned columns.
void print_table(const Table& rows);
void print_line(const std::string& line = "");

/// To three significant digits.
std::string rounded(double number);

}  // namespace normfuse::cli
