// Other ways from values to a scale and codes.
#include <string>

#include "check/guesses.h"
#include "reference/numbers.h"

namespace normfuse::cli {

std::vector<Guess> quantiser_guesses(const Trial& trial) {
  if (trial.op->outputs[0].name != "q") return {};
  std::vector<Guess> guesses;
  const auto add = [&](const Finding& finding, const reference::QuantiserFaults& faults) {
    guesses.push_back(
        guess(finding, [=](Trial& changed) { changed.variation.quantiser = faults; }));
  };
  const auto add_step = [&](const std::string& text, std::string_view fits,
                            const reference::QuantiserFaults& faults) {
    add({"quantiser", text, {{"fits", fits}}}, faults);
  };
  add({"reciprocal",
       "The kernel multiplies by a reciprocal where the formula divides, which moves a scale's "
       "last bit or a code at a tie."},
      {.uses_reciprocals = true});
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    add_step(concat("The quotient is rounded to ", dtype, " on its way to a code."),
             concat(dtype, "_quotient"), {.quotient_dtype = dtype});
    add_step(concat("The scale is rounded to ", dtype, "."), concat(dtype, "_scale"),
             {.scale_dtype = dtype});
  }
  add_step("The values are multiplied by the scale, not divided by it.", "multiplied",
           {.multiplies = true});
  add_step("The scale comes from the largest value, not from the largest magnitude.",
           "signed_maximum", {.keeps_signs = true});
  for (const double most : {128.0, 127.5, 240.0, 224.0})
    add_step(concat("The scale is the largest magnitude over ", most, "."), concat("over_", most),
             {.largest_code = most});
  return guesses;
}

}  // namespace normfuse::cli
