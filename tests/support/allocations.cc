#include "support/allocations.h"

#include <cstdlib>
#include <new>

#if !NORMFUSE_IS_SANITIZED

void* operator new(std::size_t size) {
  using namespace normfuse::test;
  void* memory = ++allocations == failing_allocation ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

#endif
