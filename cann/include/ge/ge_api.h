// Running GE's graphs. The overloads for std::string are templates, which leaves a braced list of
// options only one reading.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "../graph/graph.h"
#include "ge_api_types.h"

namespace ge {

namespace detail {
using Options = std::map<AscendString, AscendString>;
}  // namespace detail

/// Sessions work between this and GEFinalize. A repeat replaces the options of later sessions.
NORMFUSE_GE_API Status GEInitialize(const std::map<AscendString, AscendString>& options);
template <class Text>
Status GEInitialize(const std::map<Text, Text>& options) {
  return GEInitialize(detail::Options(options.begin(), options.end()));
}
NORMFUSE_GE_API Status GEFinalize();

/// Returns and clears this thread's messages, which are those of aclGetRecentErrMsg.
NORMFUSE_GE_API AscendString GEGetErrorMsgV2();
inline std::string GEGetErrorMsg() { return GEGetErrorMsgV2().GetString(); }

/// Any number of threads may use one at once, and on the same graph too.
class NORMFUSE_GE_API Session {
 public:
  /// If an option is bad, every call fails and says so.
  explicit Session(const std::map<AscendString, AscendString>& options);
  template <class Text>
  explicit Session(const std::map<Text, Text>& options)
      : Session(detail::Options(options.begin(), options.end())) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Takes the graph as it is now: later edits to it or its operators do not reach the session.
  Status AddGraph(uint32_t id, const Graph& graph,
                  const std::map<AscendString, AscendString>& options = detail::Options());
  template <class Text>
  Status AddGraph(uint32_t id, const Graph& graph, const std::map<Text, Text>& options) {
    return AddGraph(id, graph, detail::Options(options.begin(), options.end()));
  }
  Status RemoveGraph(uint32_t id);
  /// True only if the session has no such graph.
  bool IsGraphNeedRebuild(uint32_t id);

  /// Replaces `outputs` with new tensors, or on failure leaves it as it is.
  Status RunGraph(uint32_t id, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ge
