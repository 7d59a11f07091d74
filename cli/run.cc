// normfuse run.
#include <algorithm>

#include "call.h"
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

FileContents as_safetensors(const std::vector<Result>& results, const std::string& path) {
  // The widest elements first, so that all are aligned.
  std::vector<const Result*> order(results.size());
  std::ranges::transform(results, order.begin(), [](const Result& result) { return &result; });
  std::ranges::stable_sort(order, std::greater(),
                           [](const Result* result) { return size_of(result->tensor.dtype()); });
  std::vector<std::pair<std::string, TensorDesc>> descs;
  std::vector<std::string_view> data;
  for (const Result* result : order) {
    descs.emplace_back(result->name, result->tensor.desc());
    data.push_back(result->bytes());
  }
  return {path, safetensors_header(descs), data};
}

// Also sets each result's path.
std::vector<FileContents> lay_out(std::vector<Result>& results, const std::string& out) {
  if (lower(out).ends_with(".safetensors")) {
    for (Result& result : results) result.path = out;
    return {as_safetensors(results, out)};
  }
  const bool is_one_file = lower(out).ends_with(".npy");
  if (is_one_file && results.size() > 1)
    refuse(out, ": a .npy file holds one tensor, but there are ", results.size(),
           "; name a folder or a .safetensors file");
  std::vector<FileContents> files;
  for (Result& result : results) {
    result.path =
        is_one_file ? out : (std::filesystem::path(out) / (result.name + ".npy")).string();
    files.push_back({result.path, npy_header(result.tensor.desc()), {result.bytes()}});
  }
  return files;
}

}  // namespace

ExitStatus run(const Request& request) {
  if (request.out.empty()) refuse("-o is empty, but must name a folder or a file");
  if (request.out.starts_with('=')) refuse("-o takes a space before its value, not =");
  for (const char* ending : {".npz", ".bin", ".pt", ".pth", ".safetensor"}) {
    if (lower(request.out).ends_with(ending))
      refuse(request.out, ": ", ending,
             " is not written; name a folder, a .safetensors file or a .npy file");
  }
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
  write_whole_files(lay_out(results, request.out));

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
