// REG_OP, which declares a class `op::X` with members for each port and attribute:
//
//   REG_OP(Scale)
//       .INPUT(x, TensorType({DT_FLOAT}))
//       .OUTPUT(y, TensorType({DT_FLOAT}))
//       .ATTR(factor, Float, 2)
//       .OP_END_FACTORY_REG(Scale)
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include "graph.h"
#include "operator.h"

namespace ge {  // NOLINT(modernize-concat-nested-namespaces): C++11
namespace detail {

/// Stands before each dot of the chain.
struct ChainLink {
  void join() const {}
};

/// What an attribute's setter takes.
template <class Value>
struct Setting {
  using Type = Value;
};
template <>
struct Setting<std::string> {
  using Type = AscendString;
};

}  // namespace detail
}  // namespace ge

// Each link ends the function that the last one left open with a call to its own, adds its members,
// and leaves its own function open. So the constructor runs the declarations in order.

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
#define REG_OP(type)                                                                        \
  namespace op {                                                                            \
  class type : public ::ge::Operator {                                                      \
    using Self = type;                                                                      \
   public:                                                                                  \
    type() : type(::ge::AscendString()) {}                                                  \
    explicit type(const ::ge::AscendString& node_name) : ::ge::Operator(node_name, #type) { \
      ::ge::detail::ChainLink()

#define OP_END_FACTORY_REG(type)                                                     \
      join();                                                                        \
      static_assert(::std::is_same<Self, type>::value, "REG_OP named another type"); \
    }                                                                                \
  };                                                                                 \
  }

#define NORMFUSE_GE_INPUT(n, presence, ...)                                                       \
    join();                                                                                       \
    declare_input_##n();                                                                          \
  }                                                                                               \
 public:                                                                                          \
  static const char* name_in_##n() { return #n; }                                                 \
  Self& set_input_##n(const ::ge::Operator& source, uint32_t output = 0) {                        \
    SetInput(#n, source, output);                                                                 \
    return *this;                                                                                 \
  }                                                                                               \
  Self& set_input_##n(const ::ge::Operator& source, const ::ge::AscendString& output) {           \
    SetInput(#n, source, output);                                                                 \
    return *this;                                                                                 \
  }                                                                                               \
  Self& set_input_##n##_by_name(const ::ge::Operator& source, const ::ge::AscendString& output) { \
    return set_input_##n(source, output);                                                         \
  }                                                                                               \
  ::ge::TensorDesc get_input_desc_##n() const { return GetInputDescByName(#n); }                  \
  ::ge::graphStatus update_input_desc_##n(const ::ge::TensorDesc& desc) {                         \
    return UpdateInputDesc(#n, desc);                                                             \
  }                                                                                               \
 private:                                                                                         \
  void declare_input_##n() {                                                                      \
    DeclarePort(::ge::detail::Side::input, ::ge::detail::Presence::presence, #n, __VA_ARGS__);    \
    ::ge::detail::ChainLink()

#define INPUT(n, ...) NORMFUSE_GE_INPUT(n, required, __VA_ARGS__)
#define OPTIONAL_INPUT(n, ...) NORMFUSE_GE_INPUT(n, optional, __VA_ARGS__)

#define DYNAMIC_INPUT(n, ...)                                                                   \
    join();                                                                                     \
    declare_input_##n();                                                                        \
  }                                                                                             \
 public:                                                                                        \
  Self& create_dynamic_input_##n(uint32_t count) {                                              \
    CreateDynamicPorts(::ge::detail::Side::input, #n, count);                                   \
    return *this;                                                                               \
  }                                                                                             \
  ::ge::TensorDesc get_dynamic_input_desc_##n(uint32_t at) const {                              \
    return GetInputDescByName(DynamicPortName(#n, at));                                         \
  }                                                                                             \
  ::ge::graphStatus update_dynamic_input_desc_##n(uint32_t at, const ::ge::TensorDesc& desc) {  \
    return UpdateInputDesc(DynamicPortName(#n, at), desc);                                      \
  }                                                                                             \
  Self& set_dynamic_input_##n(uint32_t at, const ::ge::Operator& source, uint32_t output = 0) { \
    SetInput(DynamicPortName(#n, at), source, output);                                          \
    return *this;                                                                               \
  }                                                                                             \
  Self& set_dynamic_input_##n(uint32_t at, const ::ge::Operator& source,                        \
                              const ::ge::AscendString& output) {                               \
    SetInput(DynamicPortName(#n, at), source, output);                                          \
    return *this;                                                                               \
  }                                                                                             \
 private:                                                                                       \
  void declare_input_##n() {                                                                    \
    DeclarePort(::ge::detail::Side::input, ::ge::detail::Presence::dynamic, #n, __VA_ARGS__);   \
    ::ge::detail::ChainLink()

#define OUTPUT(n, ...)                                                                          \
    join();                                                                                     \
    declare_output_##n();                                                                       \
  }                                                                                             \
 public:                                                                                        \
  static const char* name_out_##n() { return #n; }                                              \
  ::ge::TensorDesc get_output_desc_##n() const { return GetOutputDescByName(#n); }              \
  ::ge::graphStatus update_output_desc_##n(const ::ge::TensorDesc& desc) {                      \
    return UpdateOutputDesc(#n, desc);                                                          \
  }                                                                                             \
 private:                                                                                       \
  void declare_output_##n() {                                                                   \
    DeclarePort(::ge::detail::Side::output, ::ge::detail::Presence::required, #n, __VA_ARGS__); \
    ::ge::detail::ChainLink()

#define DYNAMIC_OUTPUT(n, ...)                                                                  \
    join();                                                                                     \
    declare_output_##n();                                                                       \
  }                                                                                             \
 public:                                                                                        \
  Self& create_dynamic_output_##n(uint32_t count) {                                             \
    CreateDynamicPorts(::ge::detail::Side::output, #n, count);                                  \
    return *this;                                                                               \
  }                                                                                             \
  ::ge::TensorDesc get_dynamic_output_desc_##n(uint32_t at) const {                             \
    return GetOutputDescByName(DynamicPortName(#n, at));                                        \
  }                                                                                             \
  ::ge::graphStatus update_dynamic_output_desc_##n(uint32_t at, const ::ge::TensorDesc& desc) { \
    return UpdateOutputDesc(DynamicPortName(#n, at), desc);                                     \
  }                                                                                             \
 private:                                                                                       \
  void declare_output_##n() {                                                                   \
    DeclarePort(::ge::detail::Side::output, ::ge::detail::Presence::dynamic, #n, __VA_ARGS__);  \
    ::ge::detail::ChainLink()

#define NORMFUSE_GE_ATTR(n, Value, ...)                                                 \
    join();                                                                             \
    declare_attr_##n();                                                                 \
  }                                                                                     \
 public:                                                                                \
  static const char* name_attr_##n() { return #n; }                                     \
  Self& set_attr_##n(const ::ge::detail::Setting<Value>::Type& setting) {               \
    SetAttr(#n, setting);                                                               \
    return *this;                                                                       \
  }                                                                                     \
  ::ge::graphStatus get_attr_##n(Value& setting) const { return GetAttr(#n, setting); } \
  Value get_attr_##n() const {                                                          \
    Value setting = Value();                                                            \
    GetAttr(#n, setting);                                                               \
    return setting;                                                                     \
  }                                                                                     \
 private:                                                                               \
  void declare_attr_##n() {                                                             \
    DeclareAttr(#n, __VA_ARGS__);                                                       \
    ::ge::detail::ChainLink()

#define ATTR(n, kind, ...) NORMFUSE_GE_ATTR(n, Op##kind, Op##kind(__VA_ARGS__))
#define REQUIRED_ATTR(n, kind) NORMFUSE_GE_ATTR(n, Op##kind, ::ge::AttrValue())

// No kernel takes a subgraph, so AddGraph refuses a node that declares one, and no builder is kept.

#define GRAPH(n)                                                                 \
    join();                                                                      \
    declare_graph_##n();                                                         \
  }                                                                              \
 public:                                                                         \
  static const char* name_graph_##n() { return #n; }                             \
  Self& set_subgraph_builder_##n(const ::ge::SubgraphBuilder&) { return *this; } \
 private:                                                                        \
  void declare_graph_##n() {                                                     \
    DeclareSubgraph(#n);                                                         \
    ::ge::detail::ChainLink()

#define DYNAMIC_GRAPH(n)                                                                           \
    join();                                                                                        \
    declare_graph_##n();                                                                           \
  }                                                                                                \
 public:                                                                                           \
  static const char* name_graph_##n() { return #n; }                                               \
  Self& create_dynamic_subgraph_##n(uint32_t) { return *this; }                                    \
  Self& set_dynamic_subgraph_builder_##n(uint32_t, const ::ge::SubgraphBuilder&) { return *this; } \
 private:                                                                                          \
  void declare_graph_##n() {                                                                       \
    DeclareSubgraph(#n);                                                                           \
    ::ge::detail::ChainLink()
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
