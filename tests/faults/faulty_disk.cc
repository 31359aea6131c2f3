// Preloaded into a program, this makes one change to a folder go wrong, and notes what a power cut
// would leave of that folder. tests/support/faulty_disk.py sets it up and reads the notes.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

namespace {

namespace fs = std::filesystem;

std::string Setting(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "0";
}

fs::path PathOf(int file) {
  std::error_code closed;
  return file == AT_FDCWD ? "" : fs::read_symlink("/proc/self/fd/" + std::to_string(file), closed);
}

class Disk {
 public:
  // Whether the change is to fail, with errno set. Of a run of writes to one file, only the first
  // two count as changes.
  bool Fails(const fs::path& path, bool is_write = false) {
    if (!path.native().starts_with(folder_)) return false;
    const std::scoped_lock lock(mutex_);
    writes_ = is_write && path == written_ ? writes_ + 1 : 0;
    written_ = is_write ? path : "";
    if (writes_ < 2 && ++changes_ == victim_) {
      std::ofstream(notes_ / "struck") << path.native();
      if (error_ == 0) kill(getpid(), SIGKILL);
    }
    const bool is_broken = changes_ >= victim_ && fs::exists(notes_ / "struck");
    errno = error_;
    return is_broken;
  }

  // A file's content, or a directory's names, are now safe.
  void NoteSynced(int file) {
    const fs::path path = PathOf(file);
    struct stat info {};
    if (!path.native().starts_with(folder_) || fstat(file, &info) != 0) return;
    const std::scoped_lock lock(mutex_);
    // Never closed: that would drop SQLite's locks, and let the inode's number be used again.
    const int held = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    std::string note;
    if (S_ISDIR(info.st_mode)) {
      for (const fs::path& entry : fs::directory_iterator(path)) {
        struct stat found {};
        if (fstat(open(entry.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), &found) != 0) continue;
        note += std::to_string(found.st_ino) + " " + std::to_string(found.st_mode) + " " +
                entry.filename().native() + "\n";
      }
    } else {
      note.resize(info.st_size);
      if (pread(held, note.data(), note.size(), 0) != info.st_size) std::abort();
    }
    std::ofstream(notes_ / "new") << note;
    fs::rename(notes_ / "new", notes_ / std::to_string(info.st_ino));
  }

 private:
  const std::string folder_ = Setting("FAULT_FOLDER");
  const fs::path notes_ = Setting("FAULT_NOTES");
  const int victim_ = std::stoi(Setting("FAULT_AT"));
  const int error_ = std::stoi(Setting("FAULT_ERRNO"));  // 0 kills

  std::mutex mutex_;
  int changes_ = 0;
  fs::path written_;
  int writes_ = 0;
};

Disk& TheDisk() {
  static Disk& disk = *new Disk;  // threads may write until the very end
  return disk;
}

template <typename Result = int, typename... Arguments>
Result Call(bool fails, const char* name, Arguments... arguments) {
  if (fails) return -1;
  // NOLINTNEXTLINE(*-reinterpret-cast): dlsym's contract.
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

bool FailsAt(int directory, const char* name) { return TheDisk().Fails(PathOf(directory) / name); }

bool WriteFails(int file) { return file > STDERR_FILENO && TheDisk().Fails(PathOf(file), true); }

int Sync(const char* name, int file) {
  const int result = Call(TheDisk().Fails(PathOf(file)), name, file);
  if (result == 0) TheDisk().NoteSynced(file);
  return result;
}

}  // namespace

// Each takes the place of the C library's function whose name it is given.
extern "C" {
ssize_t Write(int file, const void* data, size_t size) asm("write");
ssize_t WriteAt(int file, const void* data, size_t size, off_t offset) asm("pwrite64");
int Truncate(int file, off_t size) asm("ftruncate64");
int SyncAll(int file) asm("fsync");
int SyncData(int file) asm("fdatasync");
int OpenAt(int directory, const char* name, int flags, mode_t mode) asm("openat");
int MakeDirectory(const char* path, mode_t mode) asm("mkdir");
int MakeDirectoryAt(int directory, const char* name, mode_t mode) asm("mkdirat");
int RenameAt(int from, const char* old_name, int to, const char* name) asm("renameat");
int UnlinkAt(int directory, const char* name, int flags) asm("unlinkat");
}

ssize_t Write(int file, const void* data, size_t size) {
  return Call<ssize_t>(WriteFails(file), "write", file, data, size);
}

ssize_t WriteAt(int file, const void* data, size_t size, off_t offset) {
  return Call<ssize_t>(WriteFails(file), "pwrite64", file, data, size, offset);
}

int Truncate(int file, off_t size) { return Call(WriteFails(file), "ftruncate64", file, size); }

int SyncAll(int file) { return Sync("fsync", file); }

int SyncData(int file) { return Sync("fdatasync", file); }

int OpenAt(int directory, const char* name, int flags, mode_t mode) {
  return Call((flags & O_CREAT) != 0 && FailsAt(directory, name), "openat", directory, name, flags,
              mode);
}

int MakeDirectory(const char* path, mode_t mode) {
  return Call(!fs::exists(path) && FailsAt(AT_FDCWD, path), "mkdir", path, mode);
}

int MakeDirectoryAt(int directory, const char* name, mode_t mode) {
  return Call(FailsAt(directory, name), "mkdirat", directory, name, mode);
}

int RenameAt(int from, const char* old_name, int to, const char* name) {
  return Call(FailsAt(to, name), "renameat", from, old_name, to, name);
}

int UnlinkAt(int directory, const char* name, int flags) {
  const bool exists = fs::exists(fs::symlink_status(PathOf(directory) / name));
  return Call(exists && FailsAt(directory, name), "unlinkat", directory, name, flags);
}
