// What follows from an operator's description alone.
#include <algorithm>
#include <array>

#include "check/guesses.h"

namespace normfuse::cli {
namespace {

std::string text_of_attribute(const AttributeValue& value) {
  const auto* name = value.get_if<std::string>();
  const auto* number = value.get_if<double>();
  return name != nullptr     ? *name
         : number != nullptr ? text_of(*number)
                             : text_of(*value.get_if<bool>());
}

bool is_rounding(const Manifest::Attribute& attribute) {
  return attribute.name.ends_with("rounding");
}

void add_other_values(const Trial& trial, const Manifest::Attribute& attribute,
                      std::vector<Guess>& guesses) {
  const AttributeValue* given = trial.attribute(attribute.name);
  const std::string& name = attribute.name;
  // These change an output's dtype or shape, or have guesses of their own.
  if (given == nullptr || name == "dtype" || name == "format" || name == "epsilon") return;
  Names others = attribute.choices;
  if (attribute.kind == "bool") others = {"false", "true"};
  if (attribute.kind == "float") others = {"0", "1"};
  for (const std::string& other : others) {
    const AttributeValue value = attribute.read(other);
    const std::string asked = text_of_attribute(*given);
    if (value == *given) continue;
    std::string text = concat("The data fits ", name, "=", other, ", not ", asked, ".");
    if (name == "gamma_offset")
      text += other == "1" ? " It has 1 + gamma." : " It has gamma alone.";
    const Json evidence = attribute.kind == "float"
                              ? Json{{"fits", read_number(other)}, {"given", read_number(asked)}}
                              : Json{{"fits", other}, {"given", asked}};
    guesses.push_back(guess({is_rounding(attribute) ? "rounding" : name, text, evidence},
                            [=](Trial& changed) { changed.set_attribute(name, value); }));
  }
}

// As a view that has that number everywhere.
Operand filled(const TensorDesc& desc, float number) {
  Operand one(cast({&number, {DType::float32}}, desc.dtype));
  one.view.desc = {desc.dtype, desc.shape, std::vector<std::int64_t>(desc.shape.size())};
  return one;
}

DType other_half(DType dtype) {
  return dtype == DType::float16    ? DType::bfloat16
         : dtype == DType::bfloat16 ? DType::float16
                                    : DType::none;
}

void misread(Operand& input) {
  input.view.desc.dtype = other_half(input.view.desc.dtype);
  input = Operand(cast(input.view, DType::float32));
}

void add_input_faults(const Trial& trial, std::size_t port, std::vector<Guess>& guesses) {
  const std::string& name = trial.op->inputs[port].name;
  const TensorDesc& desc = trial.inputs[port].view.desc;
  // That operator reads x at an offset, which would overrun any other buffer put in x's place.
  const bool is_strided = trial.op->name == "LayerNormWithStride";
  for (const float number : {1.0F, 0.0F}) {
    // With no first input, nearly any operator gives zeros, which says nothing.
    if (port == 0 || (number == 0 && (name == "gamma" || name == "up" || name == "smooth")))
      continue;
    guesses.push_back(
        guess({"missing_input",
               concat("The kernel leaves out ", name, ": the data fits ", number, " in its place."),
               {{"input", name}, {"fits", number}}},
              [=](Trial& changed) {
                changed.inputs[port] = filled(changed.inputs[port].view.desc, number);
              }));
  }
  for (std::size_t earlier = 0; earlier < port; ++earlier) {
    const TensorDesc& other = trial.inputs[earlier].view.desc;
    if (other.dtype != desc.dtype || other.shape != desc.shape) continue;
    const std::string& other_name = trial.op->inputs[earlier].name;
    if (is_strided && other_name != "gamma") continue;
    guesses.push_back(
        guess({"swapped_inputs",
               concat(other_name, " and ", name, " are swapped."),
               {{"inputs", Names{other_name, name}}}},
              [=](Trial& changed) { std::swap(changed.inputs[port], changed.inputs[earlier]); }));
  }
  if (const DType other = other_half(desc.dtype); other != DType::none && !is_strided) {
    guesses.push_back(guess({"dtype",
                             concat(name, " is ", desc.dtype, ", but is read as ", other, "."),
                             {{"tensor", name}, {"fits", name_of(other)}}},
                            [=](Trial& changed) { misread(changed.inputs[port]); }));
  }
}

void add_dtype_faults(DType dtype, std::vector<Guess>& guesses) {
  const DType other = other_half(dtype);
  if (other == DType::none) return;
  const Json evidence{{"fits", name_of(other)}};
  guesses.push_back(guess(
      {"dtype", concat("The kernel takes all ", dtype, " tensors for ", other, "."), evidence},
      [=](Trial& changed) {
        const auto relabel = [&](TensorDesc& desc) {
          desc.dtype = desc.dtype == dtype ? other : desc.dtype;
        };
        for (Operand& input : changed.inputs) relabel(input.view.desc);
        for (Operand& output : changed.outputs) relabel(output.view.desc);
        std::ranges::for_each(changed.output_descs, relabel);
      }));
}

}  // namespace

std::vector<Guess> rounding_guesses(const Trial& trial) {
  std::vector<Guess> guesses;
  for (const Manifest::Attribute& attribute : trial.op->attributes) {
    if (is_rounding(attribute)) add_other_values(trial, attribute, guesses);
  }
  constexpr std::array kModes{
      std::tuple(CastMode::trunc, "toward zero", "truncates"),
      std::tuple(CastMode::round, "away from zero", "rounds ties away from zero, not to even"),
      std::tuple(CastMode::floor, "down", "rounds down")};
  for (const auto& [mode, leaning, fault] : kModes) {
    for (const bool is_everywhere : {false, true}) {
      const std::string text =
          concat("The results lean ", leaning, ": ", is_everywhere ? "each" : "the last",
                 " conversion ", fault, ".");
      guesses.push_back(
          guess({"rounding_bias", text, {{"fits", name_of(mode)}, {"everywhere", is_everywhere}}},
                [is_everywhere, rounding = mode](Trial& changed) {
                  changed.last_rounding = rounding;
                  if (is_everywhere) changed.other_roundings = rounding;
                }));
    }
  }
  return guesses;
}

std::vector<Guess> argument_guesses(const Trial& trial) {
  std::vector<Guess> guesses;
  for (const Manifest::Attribute& attribute : trial.op->attributes) {
    if (!is_rounding(attribute)) add_other_values(trial, attribute, guesses);
  }
  for (std::size_t port = 0; port < trial.inputs.size(); ++port) {
    if (is_float_type(trial.inputs[port].view.desc.dtype)) add_input_faults(trial, port, guesses);
  }
  const DType dtype = trial.inputs[0].view.desc.dtype;
  add_dtype_faults(dtype, guesses);
  if (const DType other = other_half(dtype);
      other != DType::none && trial.op->name != "LayerNormWithStride") {
    guesses.push_back(guess({"dtype",
                             concat("The ", dtype, " inputs are read as ", other, "."),
                             {{"fits", name_of(other)}}},
                            [=](Trial& changed) {
                              for (Operand& input : changed.inputs) {
                                if (input.view.desc.dtype == dtype) misread(input);
                              }
                            }));
  }
  return guesses;
}

}  // namespace normfuse::cli
