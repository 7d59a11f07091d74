#include "graph/run_checks.h"

#include <algorithm>
#include <array>
#include <memory_resource>

#include "core/layout.h"
#include "graph/number_ranges.h"

namespace normfuse::graph {
namespace {

std::string output_title(const Program& program, std::size_t index) {
  return concat("output ", index, ", from ", program.producer(program.outputs[index]).title());
}

template <class Title>
void check_address(const void* data, const TensorDesc& desc, const Title& title) {
  if (count_elements(desc.shape) == 0) return;
  if (data == nullptr) fail(ErrorCode::missing_argument, title(), ": its data is null");
  if ((reinterpret_cast<std::uintptr_t>(data) & (size_of(desc.dtype) - 1)) != 0)
    fail(ErrorCode::invalid_layout, title(), ": its address must be aligned to its elements");
}

// Operands are numbered: the feeds, the outputs, and the workspace.
struct Bytes {
  Bytes(const void* data, ByteSpan span, std::size_t number)
      : first(reinterpret_cast<std::uintptr_t>(data) + span.first),
        last(reinterpret_cast<std::uintptr_t>(data) + span.last),
        operand(number) {}

  std::uintptr_t first;
  std::uintptr_t last;
  std::size_t operand;
};

[[noreturn]] void refuse_overlap(const Program& program, const Memory& memory, std::size_t a,
                                 std::size_t b) {
  const auto [other, written] = std::minmax(a, b);
  const std::size_t feeds = memory.feeds.size();
  fail(ErrorCode::overlap,
       written - feeds < memory.given.size() ? output_title(program, written - feeds)
                                             : "the workspace",
       ": it overlaps ",
       other < feeds ? program.producer(program.inputs[other]).title()
                     : concat("output ", other - feeds),
       ", but must lie apart from it");
}

}  // namespace

void check_feeds(const Program& program, std::span<const ConstTensorView> feeds) {
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const Node& input = program.producer(program.inputs[i]);
    check_address(feeds[i].data, feeds[i].desc, [&] { return input.title(); });
    if (!input.range) continue;
    if (const std::optional<std::int64_t> outlier = find_outlier(feeds[i], *input.range)) {
      fail(ErrorCode::invalid_argument, input.title(), ": the feed holds ", *outlier,
           ", but its declared range is ", text_of_range(*input.range));
    }
  }
}

void check_outputs(const Program& program, std::span<const TensorView> outputs) {
  if (outputs.size() != program.outputs.size()) {
    fail(outputs.size() < program.outputs.size() ? ErrorCode::missing_argument
                                                 : ErrorCode::invalid_argument,
         "Graph: got ", outputs.size(), " outputs, but must get ", program.outputs.size());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto title = [&] { return output_title(program, i); };
    const auto expect = [&](ErrorCode code, const char* what, const auto& came,
                            const auto& needed) {
      if (came != needed)
        fail(code, title(), ": it has ", what, " ", came, ", but must have ", needed);
    };
    const TensorDesc& given = outputs[i].desc;
    const TensorDesc& needed = program.desc(program.outputs[i]);
    expect(ErrorCode::invalid_dtype, "dtype", given.dtype, needed.dtype);
    expect(ErrorCode::invalid_format, "format", given.format, needed.format);
    expect(ErrorCode::invalid_shape, "shape", given.shape, needed.shape);
    if (given.device != needed.device) check_on_cpu(given.device, {title(), "it"});
    if (!given.strides.empty() &&
        (given.strides.size() != given.shape.size() ||
         (!is_dense(given, given.shape.size()) && count_elements(given.shape) > 0))) {
      fail(ErrorCode::invalid_layout, title(), ": it has strides ", given.strides,
           ", but must be contiguous");
    }
    check_address(outputs[i].data, given, title);
  }
}

void check_overlaps(const Program& program, const Memory& memory) {
  if (memory.given.empty() && memory.workspace.empty()) return;
  // Only a graph with hundreds of them allocates.
  std::array<std::byte, 256 * sizeof(Bytes)> room;
  std::pmr::monotonic_buffer_resource resource(room.data(), room.size());
  std::pmr::vector<Bytes> all(&resource);
  all.reserve(memory.feeds.size() + memory.given.size() + 1);
  for (const auto& [data, desc] : memory.feeds)
    all.emplace_back(data, checked_span(desc, {}), all.size());
  for (const auto& [data, desc] : memory.given)
    all.emplace_back(data, checked_span(desc, {}), all.size());
  all.emplace_back(memory.workspace.data(), ByteSpan{0, std::ssize(memory.workspace)}, all.size());
  std::ranges::sort(all, {}, &Bytes::first);

  // Of the feeds so far, and of the rest, the one that reaches furthest.
  const Bytes* read = nullptr;
  const Bytes* written = nullptr;
  for (const Bytes& bytes : all) {
    if (bytes.first == bytes.last) continue;
    const bool is_feed = bytes.operand < memory.feeds.size();
    for (const Bytes* earlier : {written, is_feed ? nullptr : read}) {
      if (earlier != nullptr && earlier->last > bytes.first)
        refuse_overlap(program, memory, earlier->operand, bytes.operand);
    }
    const Bytes*& furthest = is_feed ? read : written;
    if (furthest == nullptr || bytes.last > furthest->last) furthest = &bytes;
  }
}

}  // namespace normfuse::graph
