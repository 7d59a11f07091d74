// The C API, over the public C++ one. It knows no operator.
#include <cxxabi.h>

#include <array>
#include <cstdio>
#include <new>
#include <string>

#include "api/c_structs.h"
#include "core/float_mode.h"
#include "normfuse/registry.h"
#include "support/limits.h"

struct normfuse_plan {
  normfuse::Plan plan;
};

namespace normfuse::c {
namespace {

constexpr normfuse_status status_of(ErrorCode code) { return normfuse_status(code) + 1; }
static_assert(status_of(ErrorCode::device_failure) == NORMFUSE_DEVICE_FAILURE);

// Of a fixed size, so that it can tell of a failed allocation.
thread_local std::array<char, 1024> last_error{};

template <class Body>
normfuse_status guarded(const Body& body) {
  const auto failed = [](normfuse_status status, const char* message) {
    std::snprintf(last_error.data(), last_error.size(), "%s", message);
    return status;
  };
  try {
    body();
    return NORMFUSE_OK;
  } catch (const Error& error) {
    return failed(status_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return failed(NORMFUSE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    // This and the last can come only from an operator that the program has registered.
    return failed(NORMFUSE_INVALID_ARGUMENT, error.what());
  } catch (const abi::__forced_unwind&) {
    // The thread is being cancelled, and stopping that would abort the process.
    throw;
  } catch (...) {
    return failed(NORMFUSE_INVALID_ARGUMENT, "the operator threw an exception");
  }
}

class CallersPool final : public ThreadPool {
 public:
  explicit CallersPool(const normfuse_thread_pool* given) : pool_(read(given, "pool")) {
    if (given == nullptr) return;
    required(pool_.parallel_for, "pool: parallel_for");
    if (pool_.worker_count < 1) {
      fail(ErrorCode::invalid_argument, "pool: worker_count is ", pool_.worker_count,
           ", but must be at least 1");
    }
  }

  int worker_count() const override {
    return int(std::min<std::int64_t>(pool_.worker_count, kMaxThreads));
  }
  void parallel_for(int count, Task task, const void* state) override {
    pool_.parallel_for(pool_.user, count, task, state);
  }

 private:
  normfuse_thread_pool pool_;
};

template <class Run>
normfuse_status run_in(const normfuse_context* given, const Run& run) {
  return guarded([&] {
    const normfuse_context context = read(given, "context");
    CallersPool pool(context.pool);
    run(Context{{static_cast<std::byte*>(context.workspace), context.workspace_size},
                context.pool != nullptr ? &pool : nullptr,
                context.stream});
  });
}

const Plan& plan_of(const normfuse_plan* handle) { return required(handle, "plan")->plan; }

}  // namespace

// With C's linkage, these are the header's functions whatever the namespace.
extern "C" {

NORMFUSE_API const char* normfuse_last_error() { return last_error.data(); }

NORMFUSE_API int32_t normfuse_version() { return NORMFUSE_VERSION; }

NORMFUSE_API normfuse_status normfuse_operator_name(size_t index, const char** name) {
  return guarded([&] {
    const std::vector<std::string_view> names = operators();
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): each is all of a std::string
    *required(name, "name") = index < names.size() ? names[index].data() : nullptr;
  });
}

NORMFUSE_API normfuse_status normfuse_operator_manifest(const char* op, const char** json) {
  return guarded([&] {
    thread_local std::string text;
    required(json, "json");
    text = manifest(required(op, "op"));
    *json = text.c_str();
  });
}

NORMFUSE_API normfuse_status normfuse_plan_create(
    const char* op, const normfuse_tensor_desc* inputs, size_t input_count,
    const normfuse_tensor_desc* outputs, size_t output_count, const normfuse_attribute* attributes,
    size_t attribute_count, const normfuse_options* options, normfuse_plan** plan) {
  const DefaultFloatMode mode;
  return guarded([&] {
    required(plan, "plan");
    *plan =
        new normfuse_plan{{required(op, "op"), read_descs(inputs, input_count, "inputs"),
                           read_descs(outputs, output_count, "outputs"),
                           read_attributes(attributes, attribute_count), read_options(options)}};
  });
}

NORMFUSE_API void normfuse_plan_destroy(normfuse_plan* plan) { delete plan; }

NORMFUSE_API normfuse_status normfuse_plan_output_count(const normfuse_plan* plan, size_t* count) {
  return guarded([&] { *required(count, "count") = plan_of(plan).outputs().size(); });
}

NORMFUSE_API normfuse_status normfuse_plan_output(const normfuse_plan* plan, size_t index,
                                                  normfuse_tensor_desc* desc) {
  return guarded([&] {
    const std::span<const TensorDesc> outputs = plan_of(plan).outputs();
    if (index >= outputs.size()) {
      fail(ErrorCode::invalid_argument, "index is ", index, ", but there are ", outputs.size(),
           " outputs");
    }
    write_desc(outputs[index], desc);
  });
}

NORMFUSE_API normfuse_status normfuse_plan_workspace_size(const normfuse_plan* plan, size_t* size) {
  return guarded([&] { *required(size, "size") = plan_of(plan).workspace_size(); });
}

NORMFUSE_API normfuse_status normfuse_plan_run(const normfuse_plan* plan, const void* const* inputs,
                                               size_t input_count, void* const* outputs,
                                               size_t output_count,
                                               const normfuse_context* context) {
  return run_in(context, [&](const Context& checked) {
    plan_of(plan).run(list_of(inputs, input_count, "inputs"),
                      list_of(outputs, output_count, "outputs"), checked);
  });
}

NORMFUSE_API normfuse_status normfuse_plan_run_batch(const normfuse_plan* plan, int64_t batch,
                                                     const void* const* inputs, size_t input_count,
                                                     void* const* outputs, size_t output_count,
                                                     const normfuse_context* context) {
  return run_in(context, [&](const Context& checked) {
    plan_of(plan).run_batch(batch, list_of(inputs, input_count, "inputs"),
                            list_of(outputs, output_count, "outputs"), checked);
  });
}

}  // extern "C"

}  // namespace normfuse::c
