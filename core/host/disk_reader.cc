#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/status.h"
#include "core/host/disk_files.h"
#include "core/host/disk_tree.h"

namespace lockstep {
namespace {

using Purpose = DiskTree::Purpose;

FileType TypeOf(mode_t mode) {
  if (S_ISREG(mode)) return FileType::kRegular;
  if (S_ISDIR(mode)) return FileType::kDirectory;
  return S_ISLNK(mode) ? FileType::kLink : FileType::kOther;
}

FileInfo InfoOf(const struct stat& found) {
  return {.type = TypeOf(found.st_mode),
          .mode = found.st_mode & 07777U,
          .owner = found.st_uid,
          .group = found.st_gid,
          .size = static_cast<uint64_t>(found.st_size),
          .modified = absl::TimeFromTimespec(found.st_mtim)};
}

class DiskReader final : public FileReader {
 public:
  explicit DiskReader(DiskTree tree) : tree_(std::move(tree)) {}

  absl::StatusOr<FileInfo> Stat(string_view path) const override {
    struct stat found {};
    if (tree_.StatDirectly(path, found) && !S_ISLNK(found.st_mode)) return InfoOf(found);
    ASSIGN_OR_RETURN(const DiskTree::Place place, tree_.Locate(path, Purpose::kInspect));
    if (fstatat(place.directory.get(), place.name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) {
      return LastError("read", path);
    }
    FileInfo info = InfoOf(found);
    if (info.type == FileType::kLink) {
      ASSIGN_OR_RETURN(info.link_target, ReadLinkAt(place.directory.get(), place.name, path));
    }
    return info;
  }

  absl::StatusOr<std::string> Read(string_view path) const override {
    ASSIGN_OR_RETURN(const Descriptor file, OpenRegular(path));
    return file.ReadAll(path, kLargestFile);
  }

  absl::StatusOr<std::string> ReadTrusted(string_view path) const override {
    ASSIGN_OR_RETURN(const Descriptor file, OpenRegular(path, Purpose::kTrust));
    return file.ReadAll(path, kLargestFile);
  }

  absl::StatusOr<std::string> ReadPart(string_view path, uint64_t offset,
                                       size_t length) const override {
    ASSIGN_OR_RETURN(const Descriptor file, OpenRegular(path));
    std::string data(length, '\0');
    const ssize_t count = pread(file.get(), data.data(), length, static_cast<off_t>(offset));
    if (count < 0) return LastError("read", path);
    data.resize(count);
    return data;
  }

  absl::StatusOr<std::vector<std::string>> List(string_view directory) const override {
    ASSIGN_OR_RETURN(const Descriptor opened, Open(directory, O_RDONLY | O_DIRECTORY));
    dirent** entries = nullptr;
    const int count = scandirat(opened.get(), ".", &entries, nullptr, nullptr);
    if (count < 0) return LastError("list", directory);
    std::vector<std::string> names;
    // NOLINTBEGIN(*-no-malloc,*-multi-level-implicit-pointer-conversion): scandir's contract.
    for (int i = 0; i < count; ++i) {
      const string_view name = entries[i]->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      free(entries[i]);
    }
    free(entries);
    // NOLINTEND(*-no-malloc,*-multi-level-implicit-pointer-conversion)
    std::ranges::sort(names);
    return names;
  }

  absl::StatusOr<std::string> Resolve(string_view path) const override {
    return tree_.Resolve(path, Purpose::kFollow);
  }

  absl::StatusOr<std::string> ResolveTrusted(string_view path) const override {
    return tree_.Resolve(path, Purpose::kTrust);
  }

  absl::StatusOr<uint64_t> FreeSpace(string_view directory) const override {
    ASSIGN_OR_RETURN(const Descriptor opened, Open(directory, O_RDONLY | O_DIRECTORY));
    struct statvfs found {};
    if (fstatvfs(opened.get(), &found) != 0) return LastError("measure", directory);
    return uint64_t{found.f_bavail} * found.f_frsize;
  }

 private:
  absl::StatusOr<Descriptor> Open(string_view path, int flags,
                                  Purpose purpose = Purpose::kFollow) const {
    if (Descriptor file = tree_.OpenDirectly(path, flags)) return file;
    if (errno == ENOENT) return LastError("read", path);
    ASSIGN_OR_RETURN(const DiskTree::Place place, tree_.Locate(path, purpose));
    Descriptor file(
        openat(place.directory.get(), place.name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC));
    if (!file) return LastError("read", path);
    return file;
  }

  absl::StatusOr<Descriptor> OpenRegular(string_view path,
                                         Purpose purpose = Purpose::kFollow) const {
    ASSIGN_OR_RETURN(Descriptor file, Open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, purpose));
    struct stat found {};
    if (fstat(file.get(), &found) != 0) return LastError("read", path);
    if (!S_ISREG(found.st_mode)) {
      return absl::FailedPreconditionError(absl::StrCat(path, " is not a regular file"));
    }
    return file;
  }

  const DiskTree tree_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileReader>> OpenDiskReader(const std::string& directory) {
  ASSIGN_OR_RETURN(DiskTree tree, DiskTree::Open(directory));
  return std::make_unique<DiskReader>(std::move(tree));
}

}  // namespace lockstep
