#include "files/whole_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <random>

#include "files/descriptor.h"

namespace normfuse::cli {
namespace {

namespace fs = std::filesystem;

volatile std::sig_atomic_t pending_signal = 0;

// Puts off the signals that end a process, so that none leaves a part of the work behind.
class SignalsDeferred {
 public:
  SignalsDeferred() {
    for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGXFSZ}) {
      // Past the limit on a file's size, the write itself fails.
      const Handler note =
          number == SIGXFSZ ? SIG_IGN : +[](int raised) { pending_signal = raised; };
      const Handler earlier = std::signal(number, note);
      if (earlier == SIG_IGN) std::signal(number, SIG_IGN);
      handlers_.emplace_back(number, earlier);
    }
  }
  SignalsDeferred(const SignalsDeferred&) = delete;
  ~SignalsDeferred() {
    for (const auto& [number, handler] : handlers_) std::signal(number, handler);
    if (pending_signal != 0) std::raise(pending_signal);
  }

 private:
  using Handler = void (*)(int);
  std::vector<std::pair<int, Handler>> handlers_;
};

// Removes, last first, the files and empty folders that it still lists.
struct Leftovers {
  ~Leftovers() {
    for (; !paths.empty(); paths.pop_back()) std::remove(paths.back().c_str());
  }

  std::vector<fs::path> paths;
};

void make_folder(const fs::path& folder, Leftovers& made) {
  if (fs::is_directory(folder)) return;
  if (fs::exists(folder)) refuse(folder.string(), " is a file, but must be a folder");
  make_folder(folder.parent_path(), made);
  check_errno(mkdir(folder.c_str(), 0777) == 0);
  made.paths.push_back(folder);
}

void write_all(const Descriptor& file, std::string_view bytes) {
  constexpr std::size_t kBytesBetweenSignals = 16 << 20;
  while (!bytes.empty()) {
    if (pending_signal != 0) refuse("interrupted");
    const ssize_t written =
        write(file.number, bytes.data(), std::min(bytes.size(), kBytesBetweenSignals));
    check_errno(written >= 0);
    bytes.remove_prefix(written);
  }
}

// Returns where it lies for now.
fs::path write_beside(const fs::path& target, const FileContents& contents, Leftovers& made) {
  struct stat old {};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) refuse("it exists, and is not a regular file");
  if (replaces) check_errno(access(target.c_str(), W_OK) == 0);
  make_folder(target.parent_path(), made);
  fs::path temporary = target.parent_path() / concat(".normfuse-", std::random_device()(), ".tmp");
  const Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  made.paths.push_back(temporary);
  // A file system without modes refuses, and the file is as good.
  if (replaces) fchmod(file.number, old.st_mode & 0777);
  write_all(file, contents.header);
  for (const std::string_view piece : contents.data) write_all(file, piece);
  check_errno(fsync(file.number) == 0);
  return temporary;
}

// Through links, also one whose target is yet to be made.
fs::path real_path(const fs::path& path) {
  const fs::path real = fs::weakly_canonical(fs::absolute(path));
  return fs::is_symlink(real) ? real_path(real.parent_path() / fs::read_symlink(real)) : real;
}

}  // namespace

void write_whole_files(const std::vector<FileContents>& files) {
  const SignalsDeferred deferred;
  Leftovers made;
  std::vector<std::pair<fs::path, fs::path>> moves;
  for (const FileContents& file : files) {
    concerning(file.path.string(), [&] {
      try {
        const fs::path target = real_path(file.path);
        moves.emplace_back(write_beside(target, file, made), target);
      } catch (const fs::filesystem_error& error) {
        refuse(error.code().message());
      }
    });
  }
  for (const auto& move : moves) {
    concerning(move.second.string(),
               [&] { check_errno(std::rename(move.first.c_str(), move.second.c_str()) == 0); });
  }
  made.paths.clear();
}

}  // namespace normfuse::cli
