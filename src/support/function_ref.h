#pragma once

namespace normfuse {

/// A callable that is lent for the length of a call. Unlike std::function, it never allocates.
template <class... Arguments>
class FunctionRef {
 public:
  template <class Function>
  FunctionRef(const Function& function)
      : function_(&function), call_([](const void* erased, Arguments... arguments) {
          (*static_cast<const Function*>(erased))(arguments...);
        }) {}

  void operator()(Arguments... arguments) const { call_(function_, arguments...); }

 private:
  const void* function_;
  void (*call_)(const void*, Arguments...);
};

}  // namespace normfuse
