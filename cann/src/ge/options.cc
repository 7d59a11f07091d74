#include "ge/options.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "support/fail.h"

namespace normfuse::cann {
namespace {

void check_choice(std::string_view what, std::string_view value,
                  std::initializer_list<std::string_view> choices) {
  if (std::ranges::find(choices, value) != choices.end()) return;
  fail(ErrorCode::invalid_argument, what, " is \"", value, "\", but must be ", join(choices));
}

}  // namespace

CompileOptions with_options(CompileOptions inherited, const ge::detail::Options& options) {
  constexpr std::string_view kDevice = "ge.exec.deviceId";
  constexpr std::string_view kRunMode = "ge.graphRunMode";
  constexpr std::string_view kPrecision = "ge.exec.precision_mode";
  for (const auto& option : options) {
    const std::string_view key = option.first.GetString();
    const std::string_view value = option.second.GetString();
    check_choice("an option", key, {kDevice, kRunMode, kPrecision});
    if (key == kDevice) check_choice(key, value, {"0"});
    if (key == kRunMode) check_choice(key, value, {"0", "1"});
    if (key == kPrecision) {
      check_choice(key, value,
                   {"must_keep_origin_dtype", "allow_fp32_to_fp16", "allow_fp32_to_bf16",
                    "force_fp32", "force_fp16", "allow_mix_precision"});
      inherited.allow_precision_change = value == "allow_mix_precision";
    }
  }
  return inherited;
}

}  // namespace normfuse::cann
