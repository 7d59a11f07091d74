// The passes, a file each. They need the default floating-point mode.
#pragma once

#include <string>
#include <vector>

#include "graph/program.h"

namespace normfuse::graph {

/// What a pass is given beside the program: the user's choices, and the report.
class PassContext {
 public:
  using Nodes = std::vector<const Node*>;

  PassContext(Program& program, Pass pass, bool allow_precision_change)
      : program_(program), pass_(pass), allows_precision_change_(allow_precision_change) {}

  bool allows_precision_change() const { return allows_precision_change_; }

  template <class... Parts>
  void applied(const Nodes& nodes, const Parts&... what) const {
    report(true, nodes, concat(what...));
  }
  template <class... Parts>
  void refused(const Nodes& nodes, const Parts&... why) const {
    report(false, nodes, concat(why...));
  }

 private:
  void report(bool is_applied, const Nodes& nodes, std::string text) const;

  Program& program_;
  Pass pass_;
  bool allows_precision_change_;
};

void remove_dead_nodes(Program& program, const PassContext& context);
void remove_trans_data_pairs(Program& program, const PassContext& context);
void remove_casts(Program& program, const PassContext& context);
void narrow_chains(Program& program, const PassContext& context);
void merge_casts(Program& program, const PassContext& context);
void fold_casts(Program& program, const PassContext& context);
void fuse_norms(Program& program, const PassContext& context);
void fuse_quantize(Program& program, const PassContext& context);
void tile_chains(Program& program, const PassContext& context);

/// Runs those that are not skipped. Then gives each output a tensor of its own, and leaves out the
/// optional outputs that nothing reads.
Program optimise(Program program, const CompileOptions& options);

/// "A", "B" or "C" for the passes of the cast optimiser, and else empty.
std::string_view tier_of(Pass pass);

}  // namespace normfuse::graph
