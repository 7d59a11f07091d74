#include "ops/row_call.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/layout.h"
#include "cpu/layouts/strided_walk.h"
#include "ops/common.h"
#include "ops/quant_ports.h"
#include "ops/rope_ports.h"
#include "prototype/checked_call.h"
#include "support/fail.h"

namespace normfuse {
namespace {

using formulas::Extent;
using formulas::Operand;
using formulas::Pairing;
using formulas::Settings;
using formulas::Source;

struct Setting {
  std::string_view attribute;
  void (*read)(const Signature&, std::string_view attribute, Settings&);
};

template <class Choice, class Named = Choice>
void read_choice(const Signature& call, std::string_view attribute, Settings& settings) {
  settings.choose(Choice(chosen<Named>(call, attribute)));
}

template <float Settings::*kNumber>
void read_number(const Signature& call, std::string_view attribute, Settings& settings) {
  const auto number = call.attribute<float>(attribute);
  // Where the default is -0, so that adding it changes no bit, a zero must not replace it.
  if (number != settings.*kNumber) settings.*kNumber = number;
}

// The attributes that a formula can read.
constexpr std::array kSettings{
    Setting{"epsilon", read_number<&Settings::epsilon>},
    Setting{"gamma_offset", read_number<&Settings::gamma_offset>},
    Setting{"rounding", read_choice<Rounding>},
    Setting{"activation", read_choice<Activation>},
    Setting{"order", read_choice<GateOrder>},
    Setting{"style", read_choice<RopeStyle>},
    Setting{"rope_rounding", read_choice<formulas::RopeRounding, Rounding>},
};
// The attributes that affect only shapes and dtypes.
constexpr std::array<std::string_view, 4> kOfPorts{"axes", "dtype", "group", "rotary_dim"};

std::vector<std::string_view> split_names(std::string_view list) {
  std::vector<std::string_view> names;
  for (std::size_t comma = 0; (comma = list.find(", ")) != std::string_view::npos;) {
    names.push_back(list.substr(0, comma));
    list.remove_prefix(comma + 2);
  }
  names.push_back(list);
  return names;
}

// Rows with fewer columns cost more to start than to compute.
constexpr std::int64_t kLeastJoinedCols = 512;

// Where nothing ties a formula to its rows, short ones are joined with those that follow them.
std::size_t axes_to_join(const CheckedCall& call, const Dims& shape) {
  std::size_t axes = 1;
  const auto can_grow = [&](const TensorDesc& desc) {
    return is_absent(desc) || is_dense(desc, axes + 1);
  };
  const std::size_t most = shape.size() - (call.batched.inputs.any() ? 1 : 0);
  while (axes < most &&
         count_elements(shape, shape.size() - axes, shape.size()) < kLeastJoinedCols &&
         std::ranges::all_of(call.input_descs, can_grow) &&
         std::ranges::all_of(call.output_descs, can_grow)) {
    ++axes;
  }
  return axes;
}

Extent extent_of(const PortRules& port, bool is_input) {
  if (port.shape_rule == ShapeRule::one_per_row || port.shape_rule == ShapeRule::inferred)
    return Extent::per_row;
  if (port.is_in_rows || port.shape_rule == ShapeRule::same_as) return Extent::along_row;
  return is_input ? Extent::weights : Extent::summed;
}

}  // namespace

RowBinding::RowBinding(const Prototype& prototype, const cpu::CompiledFormula& of, Renames renames)
    : formula(&of) {
  const OperatorRules& op = OperatorRules::as_declared(prototype);
  const auto refuse = [&](std::string_view name) {
    fail(ErrorCode::invalid_prototype, op.name, " has ", name, ", which the formula ", of.name,
         " would ignore");
  };
  std::vector<std::string_view> names = split_names(of.inputs);
  first_output = names.size();
  for (const std::string_view name : split_names(of.outputs)) names.push_back(name);
  rstd = names.size();
  names.emplace_back("rstd");
  if (of.statistic.is_centred) names.emplace_back("mean");
  quantises = op.outputs.front().name == "q";
  if (quantises) {
    if (of.pairing != Pairing::none || rstd + 3 > formulas::kMostOperands) refuse("q");
    names[first_output] = "q";
    names.resize(rstd + 2);
    names.emplace_back("scale");
  }

  const auto bind = [&](const PortRules& port) {
    if (port.is_on_host || (quantises && std::ranges::count(kCalibrationPorts, port.name) > 0))
      return kUnbound;
    std::string_view name = port.name;
    for (const auto& [from, to] : renames) name = from == port.name ? to : name;
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) refuse(port.name);
    return static_cast<std::uint8_t>(found - names.begin());
  };
  std::ranges::transform(op.inputs, inputs.begin(), bind);
  std::ranges::transform(op.outputs, outputs.begin(), bind);

  for (const AttributeRules& attribute : op.attributes) {
    if (std::ranges::count(kOfPorts, attribute.name) > 0) continue;
    const auto* found = std::ranges::find(kSettings, attribute.name, &Setting::attribute);
    if (found == kSettings.end()) refuse(attribute.name);
    settings |= 1U << (found - kSettings.begin());
  }
}

RowCall::RowCall(const Signature& signature, const RowBinding& binding)
    : signature_(signature), binding_(binding) {
  const CheckedCall& call = CheckedCall::behind(signature);
  const std::size_t lead_input = call.rules.rows_input.value_or(
      std::ranges::find(binding.inputs, formulas::kX) - binding.inputs.begin());
  const TensorDesc& lead = call.input_descs[lead_input];
  operands_.first_output = binding.first_output;
  operands_.rstd = binding.rstd;
  operands_.lead = binding.inputs[lead_input];
  operands_.dtype = lead.dtype;
  operands_.source = operands_.lead == formulas::kX ? Source::read : Source::made;
  operands_.quantises = binding.quantises;
  const bool is_elementwise =
      !binding.quantises && !formula().statistic.exists && formula().pairing == Pairing::none;
  operands_.row_axes =
      is_elementwise ? axes_to_join(call, lead.shape) : call.axes_of_row.value_or(1);
  const std::size_t leading = lead.shape.size() - operands_.row_axes;
  if (call.batched.inputs.any() && (leading == 0 || !call.batched.inputs[lead_input])) {
    signature.refuse(ErrorCode::invalid_shape,
                     concat("the batch must be an axis in front of the rows of ",
                            call.rules.inputs[lead_input].name));
  }
  operands_.cols = count_elements(lead.shape, leading, lead.shape.size());
  operands_.rows = operands_.cols == 0 ? 0 : count_elements(lead.shape, 0, leading);

  const auto enter = [&](Operand operand, const PortRules& port, const TensorDesc& desc,
                         bool is_input) {
    if (operand == formulas::kX && port.dtype.inferred)
      operands_.dtype = port.dtype.inferred->infer(call);
    if (operand == RowBinding::kUnbound || is_absent(desc)) return;
    operands_.descs[operand] = &desc;
    operands_.dtypes[operand] = desc.dtype;
    if (formula().general.extents[operand] == Extent::angles) {
      operands_.extents[operand] = Extent::angles;
      operands_.turned_cols = turned_cols(signature, lead.shape);
      operands_.has_angle_per_pair =
          std::size_t(desc.shape[desc.shape.size() - 1]) != operands_.turned_cols;
    } else if (operand != operands_.lead) {
      operands_.extents[operand] = extent_of(port, is_input);
    }
  };
  for (std::size_t i = 0; i < call.input_descs.size(); ++i)
    enter(binding.inputs[i], call.rules.inputs[i], call.input_descs[i], true);
  for (std::size_t i = 0; i < call.output_descs.size(); ++i) {
    enter(binding.outputs[i], call.rules.outputs[i], call.output_descs[i], false);
    operands_.weights_have_batch |=
        call.batched.outputs[i] && operands_.extents[binding.outputs[i]] == Extent::summed;
  }
  choose_walk(lead.shape);

  for (std::size_t i = 0; i < kSettings.size(); ++i) {
    if ((binding.settings >> i & 1) != 0)
      kSettings[i].read(signature, kSettings[i].attribute, operands_.settings);
  }
  // Rounding to float32 is no rounding.
  if (operands_.dtype == DType::float32) operands_.settings.choose(Rounding::unfused);
  if (binding.quantises) {
    operands_.dtypes[operands_.first_output] =
        operands_.settings.is(Rounding::once) ? DType::float32 : operands_.dtype;
    operands_.group_cols = group_cols(signature);
  }

  const bool has_source = operands_.source == Source::read || formula().makes_x;
  if (!has_source || !formula().general.admits(operands_)) {
    signature.refuse(ErrorCode::invalid_prototype,
                     concat("it allows this call, but the general form of the formula ",
                            formula().name, " does not"));
  }
}

// Rows that add to the same weights' gradients follow each other. Without any, rows are taken in
// the order in which the first result lies in memory.
void RowCall::choose_walk(const Dims& shape) {
  const std::size_t rank = shape.size();
  const auto stride = [&](Operand operand, std::size_t axis) {
    return std::abs(cpu::broadcast_stride_bytes(*operands_.descs[operand], rank - axis));
  };
  const formulas::OperandList summed = operands_.outputs(Extent::summed);
  if (!summed.empty()) {
    const Dims& weights = operands_.descs[summed[0]]->shape;
    operands_.weight_rows = count_elements(weights, 0, weights.size() - operands_.row_axes);
  }
  // The strides of an empty tensor mean nothing, and may be anything.
  if (operands_.rows == 0) return;
  auto& walk = operands_.walk;
  for (std::size_t axis = rank - operands_.row_axes; axis-- > 0;) {
    if (shape[axis] != 1) walk.push_back(axis);
  }
  if (walk.empty()) return;
  const Operand guide = summed.empty() ? operands_.first_output : summed[0];
  // A smaller batch must be the first rows of the walk, or of each row of the weights.
  const bool keeps_last =
      summed.empty() && walk.back() == 0 && CheckedCall::behind(signature_).batched.inputs.any();
  if (operands_.has(guide)) {
    std::ranges::sort(walk.begin(), walk.end() - int(keeps_last), {}, [&](std::size_t axis) {
      return std::pair(stride(guide, axis), rank - axis);
    });
  }
  // A few heads with gaps after them would each start a run of their own, which costs 70 ns.
  constexpr std::int64_t kFewRows = 8;
  const std::size_t free_axes = summed.empty() ? walk.size() - int(keeps_last) : 0;
  if (signature_.device() == Device() && free_axes > 1 && shape[walk[0]] < kFewRows &&
      shape[walk[1]] >= 4 * kFewRows &&
      stride(operands_.lead, walk[1]) != shape[walk[0]] * stride(operands_.lead, walk[0])) {
    std::swap(walk[0], walk[1]);
  }
  // Weights that change from one row to the next are read as x is.
  for (const Operand weights : operands_.inputs(Extent::weights)) {
    if (stride(weights, walk[0]) != 0) operands_.extents[weights] = Extent::along_row;
  }
}

void RowCall::keep_x() {
  if (operands_.source == Source::read || operands_.settings.is(Rounding::once)) return;
  if (!operands_.has(formulas::kX)) {
    const Operand result = operands_.first_output;
    if (operands_.quantises || operands_.dtypes[result] != operands_.dtype) return;
    lender_ = result;
    operands_.descs[formulas::kX] = operands_.descs[result];
    operands_.dtypes[formulas::kX] = operands_.dtype;
  }
  operands_.source = Source::kept;
}

formulas::Addresses RowCall::addresses(InputData inputs, OutputData outputs) const {
  formulas::Addresses all;
  // Unrolled, since GCC would clear it with a slow string instruction.
#pragma GCC unroll 16
  for (std::byte*& address : all) address = nullptr;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (binding_.inputs[i] != RowBinding::kUnbound)
      all[binding_.inputs[i]] = static_cast<std::byte*>(const_cast<void*>(inputs[i]));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    all[binding_.outputs[i]] = static_cast<std::byte*>(outputs[i]);
  all[formulas::kX] = all[lender_];
  return all;
}

}  // namespace normfuse
