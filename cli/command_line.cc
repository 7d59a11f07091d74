// The options and the help of each subcommand.
#include "command_line.h"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>

#include "commands.h"
#include "files/descriptor.h"

namespace normfuse::cli {
namespace {

constexpr std::string_view kTensorHelp = R"(A tensor is one of:
  a.npy                      NumPy's format
  model.safetensors:TENSOR   without :TENSOR, the one of the argument's name, or the only one
                             model.safetensors.index.json:TENSOR for a sharded checkpoint
  dump.bin:float16:8x4096    raw, row-major, little-endian
  random:bfloat16:8x4096     uniform in [-1, 1), from --seed
  values:int32:12,4,1        a list
NAME.format=NCHW gives an input a format, and NAME.shape=2x4x64 another shape.
A raw file may have NAME.pitch=ELEMENTS from row to row, and NAME.offset=BYTES in front.
`normfuse describe OP` lists the names.)";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "normfuse " NORMFUSE_VERSION_TEXT);
    app_.require_subcommand(0, 1);
    app_.footer(
        "The exit status is 0 for success, 1 for a mismatch and 2 for bad input.\n\n"
        "Example:\n  normfuse bench AddRmsNormCast --shape 512x4096");
    add("ops", "List the operators.", list_operators, "normfuse ops");
    add_op(add("describe", "Show an operator's arguments. With --json, its manifest.", describe,
               "normfuse describe AddRmsNormCast"));
    add("info", "Show the version, vector targets, threads and caches.", show_info,
        "normfuse info --json");
    add_run();
    add_check();
    add_planning(add_call("plan", "Show the shapes, mode, tiling key and workspace of a call.",
                          show_plan, "normfuse plan RmsNorm --shape 16384x128 --dtype float16"));
    add_planning(
        add_call("bench",
                 "Time a call, beside a loop that only moves its bytes. Repeat --shape, --dtype or "
                 "--threads for a sweep; a length such as 1..64 doubles.",
                 bench, "normfuse bench AddRmsNormCast --shape 1..512x4096 --threads 1"));
  }

  int execute(const Names& arguments) {
    Names names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (arguments.empty()) refuse("a subcommand is missing\n\n", app_.help());
    if (!arguments[0].starts_with('-') && !actions_.contains(arguments[0]))
      refuse("there is no subcommand ", excerpt(arguments[0]), suggest(arguments[0], names));
    try {
      app_.parse(Names(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success& asked_for_text) {
      return app_.exit(asked_for_text);
    } catch (const CLI::ParseError& error) {
      refuse(error.what(), suggest_option(arguments));
    }
    if (app_.get_subcommands().empty()) refuse("a subcommand is missing", suggest("", names));
    return actions_.at(app_.get_subcommands().front()->get_name())(request_);
  }

 private:
  using Action = ExitStatus (*)(const Request&);

  CLI::App& add(const std::string& name, const std::string& description, Action action,
                std::string_view example) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.add_flag("--json", request_.json, "Print JSON.");
    command.footer(concat("Example:\n  ", example));
    actions_[name] = action;
    return command;
  }

  void add_op(CLI::App& command) {
    command.add_option("OP", request_.op, "An operator that `normfuse ops` lists.")
        ->required()
        ->type_name("");
  }

  // An empty value must not pass for one that was not given.
  static void add_text(CLI::App& command, const std::string& name, const std::string& type,
                       Request::Text& text, const std::string& help) {
    command
        .add_option_function<std::string>(
            name, [&text](const std::string& typed) { text = typed; }, help)
        ->type_name(type);
  }

  static void add_list(CLI::App& command, const std::string& name, const std::string& type,
                       Names& list, const std::string& help) {
    command.add_option(name, list, help)->type_name(type)->allow_extra_args(false);
  }

  CLI::App& add_call(const std::string& name, const std::string& description, Action action,
                     std::string_view example) {
    CLI::App& command = add(name, description, action, example);
    command.footer(concat(kTensorHelp, "\n\n", command.get_footer()));
    add_op(command);
    command
        .add_option("ARGUMENTS", request_.arguments, "NAME=VALUE for each tensor and attribute.")
        ->type_name("");
    add_list(command, "--shape", "SHAPE", request_.shapes,
             "Make the missing inputs and weights at random, as for 8x4096.");
    add_list(command, "--dtype", "DTYPE", request_.dtypes, "Their dtype; bfloat16 by default.");
    add_text(command, "--inputs", "PATH", request_.inputs,
             "A .safetensors file, or a folder of NAME.npy or NAME.bin, that has inputs by name. "
             "Raw ones need --shape and --dtype.");
    add_text(command, "--data", "KIND", request_.data,
             "Random activations: uniform (the default), outliers, near_epsilon, large_mean or "
             "overflow.");
    add_text(command, "--seed", "N", request_.seed, "For random inputs; 0 by default.");
    add_text(command, "--float64-as", "DTYPE", request_.float64_as,
             "Round float64 tensors to this.");
    add_text(command, "--product", "NAME", request_.product,
             "Refuse what this Ascend product does, such as ascend910b.");
    return command;
  }

  void add_planning(CLI::App& command) {
    add_list(command, "--threads", "N", request_.threads, "By default, as `normfuse info` shows.");
    add_text(command, "--tiling", "MODE", request_.tiling,
             "Force Normal, SplitD, MergeN, SingleN or MultiN.");
  }

  void add_run() {
    CLI::App& command =
        add_call("run", "Run an operator, and save its outputs.", run,
                 "normfuse run AddRmsNormCast x1=a.npy x2=b.npy "
                 "gamma=model.safetensors:model.norm.weight epsilon=1e-5 -o golden");
    add_planning(command);
    command
        .add_option("-o,--out", request_.out,
                    "A .safetensors file, a folder that gets NAME.npy for each, or a .npy or .bin "
                    "file for a single output.")
        ->required()
        ->type_name("OUT");
    command.add_flag("--save-inputs", request_.saves_inputs, "Save the inputs too.");
    command.add_flag("--raw", request_.is_raw, "Write NAME.bin to the folder: the elements alone.");
  }

  void add_check() {
    CLI::App& command = add_call(
        "check",
        "Compare your outputs, given as NAME=TENSOR too, with the float64 reference, and say what "
        "is wrong with them.",
        check, "normfuse check RmsNorm x=x.npy gamma=g.npy y=device_y.bin --tolerance historical");
    add_text(command, "--outputs", "PATH", request_.outputs,
             "A .safetensors file, or a folder of NAME.npy or NAME.bin, that has them by name.");
    add_text(command, "--tolerance", "T", request_.tolerance,
             "promise (the default), historical, a relative error such as 1e-3, or 2ulp. "
             "NAME.tolerance=T is for one output.");
    add_text(command, "--absolute", "A", request_.absolute, "An error up to this passes too.");
    add_text(command, "--plot", "FILE.svg", request_.plot, "Draw the errors by row and column.");
  }

  std::string suggest_option(const Names& arguments) const {
    if (!actions_.contains(arguments[0])) return "";
    Names options;
    for (const CLI::Option* option : app_.get_subcommand(arguments[0])->get_options()) {
      for (const std::string& name : option->get_lnames()) options.push_back("--" + name);
    }
    for (const std::string& argument : arguments) {
      const std::string name = argument.substr(0, argument.find('='));
      if (name.starts_with("--") && std::ranges::count(options, name) == 0)
        return concat(". There is no option ", name, suggest(name, options),
                      " (Tensors and attributes go as NAME=VALUE.)");
    }
    return concat("; see `normfuse ", arguments[0], " --help`");
  }

  CLI::App app_{"Runs, checks and times normfuse's operators on tensor files.", "normfuse"};
  Request request_;
  std::map<std::string, Action> actions_;
};

}  // namespace

int run_command_line(const std::vector<std::string>& arguments) {
  try {
    const int status = CommandLine().execute(arguments);
    concerning("standard output",
               [] { check_errno(std::fflush(stdout) == 0 && std::ferror(stdout) == 0); });
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("normfuse: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "normfuse: %s\n", error.what());
  }
  return kBadInput;
}

}  // namespace normfuse::cli
