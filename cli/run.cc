// normfuse run.
#include <algorithm>

#include "call.h"
#include "files/mapped_file.h"
#include "files/npy.h"
#include "files/safetensors.h"
#include "files/whole_files.h"
#include "json.h"

namespace normfuse::cli {
namespace {

struct Result {
  std::string name;
  Tensor tensor;
  std::string path{};

  std::string_view bytes() const {
    return {static_cast<const char*>(tensor.data()), tensor.size_bytes()};
  }
};

bool is_among(const std::string& path, const Names& files) {
  return std::ranges::any_of(files, [&](const std::string& file) {
    std::error_code missing;
    return std::filesystem::equivalent(path, file, missing);
  });
}

// A file that an input comes from keeps all else that it has.
void write_safetensors(std::vector<Result>& results, const std::string& path, bool is_input) {
  std::optional<MappedFile> old;
  Safetensors file;
  if (is_input) file = concerning(path, [&] { return Safetensors(old.emplace(path).bytes()); });
  for (Result& result : results) {
    result.path = path;
    file.put(result.name, result.tensor.desc(), result.bytes());
  }
  write_whole_files({file.contents(path)});
}

// Also sets each result's path.
void write_results(std::vector<Result>& results, const Request& request,
                   const Names& shared_files) {
  const std::string& out = request.out;
  const std::string name = lower(out);
  const bool is_one_file = name.ends_with(".npy") || name.ends_with(".bin");
  if (name.ends_with(".safetensors"))
    return write_safetensors(results, out, is_among(out, shared_files));
  if (is_one_file && results.size() > 1) {
    refuse(out, ": a ", name.substr(name.size() - 4), " file holds one tensor, but there are ",
           results.size(), "; name a folder",
           name.ends_with(".bin") ? ", and add --raw" : " or a .safetensors file");
  }
  const bool is_raw = request.is_raw || name.ends_with(".bin");
  std::vector<FileContents> files;
  for (Result& result : results) {
    result.path =
        is_one_file
            ? out
            : (std::filesystem::path(out) / (result.name + (is_raw ? ".bin" : ".npy"))).string();
    if (is_among(result.path, shared_files))
      refuse(result.path,
             ": it holds more than the input that is read from it, which would be lost");
    files.push_back(
        {result.path, is_raw ? "" : npy_header(result.tensor.desc()), {result.bytes()}});
  }
  write_whole_files(files);
}

}  // namespace

ExitStatus run(const Request& request) {
  if (request.out.empty()) refuse("-o is empty, but must name a folder or a file");
  if (request.out.starts_with('=')) refuse("-o takes a space before its value, not =");
  for (const char* ending : {".npz", ".pt", ".pth", ".safetensor"}) {
    if (lower(request.out).ends_with(ending))
      refuse(request.out, ": ", ending,
             " is not written; name a folder, or a .safetensors, .npy or .bin file");
  }
  if (request.is_raw &&
      (lower(request.out).ends_with(".npy") || lower(request.out).ends_with(".safetensors")))
    refuse("--raw is given, but ", request.out, " has a format of its own");
  const Call call(request, only_case(request), Call::Purpose::running);
  std::vector<Tensor> outputs = call.make_outputs();
  call.runner(outputs)();

  std::vector<Result> results;
  for (std::size_t i = 0; request.saves_inputs && i < call.buffers.size(); ++i) {
    if (call.buffers[i].is_given())
      results.push_back({call.op.inputs[i].name, call.buffers[i].copy()});
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].dtype() != DType::none)
      results.push_back({call.op.outputs[i].name, std::move(outputs[i])});
  }
  write_results(results, request, call.shared_files);

  Table table;
  Json written = Json::array();
  for (const Result& result : results) {
    table.push_back({result.name, text_of_desc(result.tensor.desc()), result.path});
    written.emplace_back(json_of(result.name, result.tensor.desc()))["path"] = result.path;
  }
  request.json ? print_json({{"op", call.op.name}, {"written", written}}) : print_table(table);
  return kSuccess;
}

}  // namespace normfuse::cli
