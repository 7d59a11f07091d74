#include "table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

namespace normfuse::cli {

void print_table(const Table& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    // A row's last cell may run on.
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      if (i + 1 < row.size()) line.append(widths[i] - row[i].size() + 2, ' ');
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_line(const std::string& line) { std::puts(line.c_str()); }

std::string rounded(double number) {
  std::array<char, 32> text{};
  const bool is_whole = std::abs(number) >= 100 && std::abs(number) < 1e7;
  std::snprintf(text.data(), text.size(), is_whole ? "%.0f" : "%.3g", number);
  return text.data();
}

}  // namespace normfuse::cli
