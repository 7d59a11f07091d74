#include "files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "files/descriptor.h"

namespace normfuse::cli {

MappedFile::MappedFile(const std::string& path) {
  // Without O_NONBLOCK, a pipe would wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  check_errno(fstat(file.number, &status) == 0);
  if (!S_ISREG(status.st_mode))
    refuse("it is ", S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device",
           ", but must be a file");
  if (status.st_size == 0) return;
  void* mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number, 0);
  check_errno(mapping != MAP_FAILED);
  bytes_ = {static_cast<const char*>(mapping), static_cast<std::size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace normfuse::cli
