#include "graph/printing.h"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "prototype/shape_rules.h"
#include "support/fail.h"

namespace normfuse::graph {
namespace {

// In the largest unit of which there is one, with one decimal.
template <class Units>
std::string scaled(double amount, double step, const Units& units) {
  std::size_t unit = 0;
  for (; amount >= step && unit + 1 < units.size(); ++unit) amount /= step;
  return concat(std::round(amount * 10) / 10, " ", units[unit]);
}

}  // namespace

std::string printable(std::string_view text) {
  using Json = nlohmann::json;
  const std::string quoted = Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  std::string shown;
  for (const unsigned char byte : Json::parse(quoted).get<std::string>()) {
    if (byte >= ' ' && byte != 0x7F) {
      shown += static_cast<char>(byte);
    } else {
      constexpr std::string_view kDigits = "0123456789abcdef";
      shown += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return shown;
}

std::string text_of_desc(const TensorDesc& desc) {
  std::string lengths;
  for (const std::int64_t length : desc.shape)
    lengths += concat(lengths.empty() ? "" : ", ", length < 0 ? "?" : text_of(length));
  return concat(desc.dtype, "[", has_unknown_rank(desc.shape) ? "..." : lengths, "]",
                desc.format == Format::nd ? "" : concat(" ", desc.format));
}

std::string text_of_seconds(double seconds) {
  return scaled(seconds * 1e9, 1000, std::array{"ns", "us", "ms", "s"});
}

std::string summary_of(const Schedule& schedule) {
  return concat(text_of_seconds(schedule.seconds), ", ", std::round(100 * schedule.cast_share),
                "% in casts, ",
                scaled(static_cast<double>(schedule.intermediate_bytes), 1024,
                       std::array{"B", "KiB", "MiB", "GiB"}),
                " through intermediates");
}

}  // namespace normfuse::graph
