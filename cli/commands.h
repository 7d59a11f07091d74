// The subcommands. Each returns the exit status, and throws an Error for bad input.
#pragma once

#include <optional>
#include <string>

#include "words.h"

namespace normfuse::cli {

enum ExitStatus : int { kSuccess = 0, kMismatch = 1, kBadInput = 2 };

/// The command line, as typed.
struct Request {
  using Text = std::optional<std::string>;

  bool json = false;
  std::string op;
  /// NAME=VALUE.
  Names arguments;

  // Only `bench` takes several of these three.
  Names shapes;
  Names dtypes;
  Names threads;
  Text seed;
  Text data;
  Text inputs;
  Text float64_as;
  Text tiling;
  Text product;

  std::string out;
  bool saves_inputs = false;
  bool is_raw = false;

  Text outputs;
  Text tolerance;
  Text absolute;
  Text plot;
};

ExitStatus list_operators(const Request& request);
ExitStatus describe(const Request& request);
ExitStatus show_info(const Request& request);
ExitStatus show_plan(const Request& request);
ExitStatus run(const Request& request);
ExitStatus check(const Request& request);
ExitStatus bench(const Request& request);

}  // namespace normfuse::cli
