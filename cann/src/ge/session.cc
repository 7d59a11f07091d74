#include <exception>
#include <map>
#include <mutex>
#include <optional>

#include "acl/acl_base.h"
#include "ge/ge_api.h"
#include "ge/options.h"
#include "ge/program.h"
#include "ge/state.h"
#include "ge/status.h"
#include "settings.h"
#include "support/fork.h"

using namespace normfuse;
using namespace normfuse::cann;

namespace ge {
namespace {

/// GEInitialize's options, until GEFinalize.
class Initialisation {
 public:
  static Initialisation& instance() {
    // Never destroyed, since clients finalise in their own static destructors.
    static auto* const only = new Initialisation();
    return *only;
  }

  void set(std::optional<CompileOptions> options) {
    const std::scoped_lock lock(mutex_);
    options_ = std::move(options);
  }

  CompileOptions options() {
    const std::scoped_lock lock(mutex_);
    if (!options_) {
      fail(ErrorCode::invalid_argument, "a Session works only between GEInitialize and GEFinalize");
    }
    return *options_;
  }

 private:
  ForkSafeMutex mutex_;
  std::optional<CompileOptions> options_;
};

std::string graph_text(uint32_t id) { return concat("graph ", id); }

}  // namespace

Status GEInitialize(const std::map<AscendString, AscendString>& options) {
  return ge_call(__func__, [&] {
    const CompileOptions checked = with_options({}, options);
    reload_settings();
    Initialisation::instance().set(checked);
  });
}

Status GEFinalize() {
  return ge_call(__func__, [] { Initialisation::instance().set(std::nullopt); });
}

AscendString GEGetErrorMsgV2() { return aclGetRecentErrMsg(); }

class Session::State {
 public:
  explicit State(const detail::Options& options) {
    try {
      options_ = with_options(Initialisation::instance().options(), options);
    } catch (const std::exception&) {
      mistake_ = std::current_exception();
    }
  }

  void check_usable() const {
    if (mistake_) concerning("the Session was not made", [&] { std::rethrow_exception(mistake_); });
    Initialisation::instance().options();
  }

  void add(uint32_t id, const Graph& graph, const detail::Options& options) {
    // Compiled outside the lock, so that other graphs go on running.
    const auto program =
        std::make_shared<Program>(graph, settings(), with_options(options_, options));
    const std::scoped_lock lock(mutex_);
    if (!programs_.emplace(id, program).second) {
      fail(ErrorCode::invalid_argument, "the id is taken; RemoveGraph frees it");
    }
  }

  bool has(uint32_t id) {
    const std::scoped_lock lock(mutex_);
    return programs_.contains(id);
  }

  /// Shared, so that a run outlasts a RemoveGraph on another thread.
  std::shared_ptr<Program> find(uint32_t id) {
    const std::scoped_lock lock(mutex_);
    return entry(id)->second;
  }

  void remove(uint32_t id) {
    const std::scoped_lock lock(mutex_);
    programs_.erase(entry(id));
  }

 private:
  using Programs = std::map<uint32_t, std::shared_ptr<Program>>;

  Programs::iterator entry(uint32_t id) {
    const auto found = programs_.find(id);
    if (found == programs_.end()) fail(ErrorCode::invalid_argument, "it is not in this Session");
    return found;
  }

  CompileOptions options_;
  std::exception_ptr mistake_;
  ForkSafeMutex mutex_;
  Programs programs_;
};

Session::Session(const std::map<AscendString, AscendString>& options)
    : state_(std::make_unique<State>(options)) {}

Session::~Session() = default;

Status Session::AddGraph(uint32_t id, const Graph& graph,
                         const std::map<AscendString, AscendString>& options) {
  return ge_call(__func__, [&] {
    state_->check_usable();
    const std::string& name = detail::Access::state(graph).name;
    concerning(name.empty() ? graph_text(id) : concat(graph_text(id), " \"", name, "\""),
               [&] { state_->add(id, graph, options); });
  });
}

Status Session::RemoveGraph(uint32_t id) {
  return ge_call(__func__, [&] {
    state_->check_usable();
    concerning(graph_text(id), [&] { state_->remove(id); });
  });
}

bool Session::IsGraphNeedRebuild(uint32_t id) { return !state_->has(id); }

Status Session::RunGraph(uint32_t id, const std::vector<Tensor>& inputs,
                         std::vector<Tensor>& outputs) {
  return ge_call(__func__, [&] {
    state_->check_usable();
    outputs = concerning(graph_text(id), [&] { return state_->find(id)->run(inputs); });
  });
}

}  // namespace ge
