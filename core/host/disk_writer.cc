#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/disk_files.h"
#include "core/host/disk_tree.h"

namespace lockstep {
namespace {

using Place = DiskTree::Place;
using Purpose = DiskTree::Purpose;

constexpr int kSafely = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

Descriptor OpenAt(const Place& place, int flags) {
  return Descriptor(openat(place.directory.get(), place.name.c_str(), flags | kSafely, 0600));
}

// SELinux labels and access lists live in extended attributes, and must outlive a rewrite. Those
// that vouch for the old content must not.
void CopyExtendedAttributes(const Descriptor& from, const Descriptor& to) {
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(0, flistxattr(from.get(), names.data(), names.size())));
  for (const string_view view : absl::StrSplit(names, '\0', absl::SkipEmpty())) {
    if (absl::StartsWith(view, "security.") && view != "security.selinux") continue;
    const std::string name(view);
    std::string value(XATTR_SIZE_MAX, '\0');
    const ssize_t size = fgetxattr(from.get(), name.c_str(), value.data(), value.size());
    if (size >= 0) fsetxattr(to.get(), name.c_str(), value.data(), size, 0);
  }
}

absl::Status Give(const Descriptor& file, const FileAttributes& attributes,
                  const std::string& name) {
  struct stat now {};
  if (fstat(file.get(), &now) != 0) return LastError("read", name);
  const uid_t owner = attributes.owner.value_or(now.st_uid);
  const gid_t group = attributes.group.value_or(now.st_gid);
  const bool changes_hands = owner != now.st_uid || group != now.st_gid;
  if (changes_hands && fchown(file.get(), owner, group) != 0) {
    return LastError("change the owner of", name);
  }
  // After the owner, because changing that clears set-id bits.
  if (attributes.mode && fchmod(file.get(), *attributes.mode) != 0) {
    return LastError("change the mode of", name);
  }
  return fsync(file.get()) == 0 ? absl::OkStatus() : LastError("write", name);
}

class HeldLock final : public FileLock {
 public:
  explicit HeldLock(Descriptor file) : file_(std::move(file)) {}

 private:
  const Descriptor file_;
};

class DiskWriter final : public FileWriter {
 public:
  DiskWriter(DiskTree tree, std::string directory)
      : tree_(std::move(tree)), directory_(std::move(directory)) {}

  absl::Status Write(string_view path, string_view content,
                     const FileAttributes& attributes) override {
    ASSIGN_OR_RETURN(const Place place, tree_.Locate(path, Purpose::kCreate));
    const std::string name = Name(path);
    return Replace(place, [&](const char* temporary) {
      const Descriptor file(
          openat(place.directory.get(), temporary, O_WRONLY | O_CREAT | O_EXCL | kSafely, 0600));
      if (!file) return LastError("write", name);
      RETURN_IF_ERROR(file.WriteAll(name, content));
      return Give(file, Inherit(place, attributes, file), name);
    });
  }

  absl::Status MakeFile(string_view path, const FileAttributes& attributes) override {
    ASSIGN_OR_RETURN(const Place place, tree_.Locate(path, Purpose::kCreate));
    const Descriptor file = OpenAt(place, O_WRONLY | O_CREAT | O_EXCL);
    if (!file) return errno == EEXIST ? absl::OkStatus() : LastError("make", Name(path));
    RETURN_IF_ERROR(Give(file, {attributes.mode.value_or(0644), attributes.owner, attributes.group},
                         Name(path)));
    return SyncDirectory(place.directory.get(), Name(path));
  }

  absl::Status MakeDirectory(string_view path, const FileAttributes& attributes) override {
    ASSIGN_OR_RETURN(const Place place, tree_.Locate(path, Purpose::kCreate));
    FileAttributes wanted = attributes;
    if (mkdirat(place.directory.get(), place.name.c_str(), 0700) == 0) {
      wanted.mode = attributes.mode.value_or(0755);
    } else if (errno != EEXIST) {
      return LastError("make the directory", Name(path));
    }
    const Descriptor directory = OpenAt(place, O_RDONLY | O_DIRECTORY);
    if (!directory) return LastError("make the directory", Name(path));
    RETURN_IF_ERROR(Give(directory, wanted, Name(path)));
    return SyncDirectory(place.directory.get(), Name(path));
  }

  absl::Status MakeLink(string_view path, string_view target) override {
    ASSIGN_OR_RETURN(const Place place, tree_.Locate(path, Purpose::kCreate));
    return Replace(place, [&, text = std::string(target)](const char* temporary) {
      const bool made = symlinkat(text.c_str(), place.directory.get(), temporary) == 0;
      return made ? absl::OkStatus() : LastError("make the link", Name(path));
    });
  }

  absl::Status SetAttributes(string_view path, const FileAttributes& attributes) override {
    ASSIGN_OR_RETURN(const Place place, tree_.Locate(path, Purpose::kChange));
    const Descriptor file = OpenAt(place, O_RDONLY);
    struct stat info {};
    struct stat parent {};
    if (!file || fstat(file.get(), &info) != 0 || fstat(place.directory.get(), &parent) != 0) {
      return LastError("change", Name(path));
    }
    const bool others_write_here =
        parent.st_uid != geteuid() || (parent.st_mode & (S_IWGRP | S_IWOTH)) != 0;
    if (S_ISREG(info.st_mode) && info.st_nlink > 1 && others_write_here) {
      return absl::PermissionDeniedError(absl::StrCat(
          Name(path), " is a hard link that another user may have made; replace it with a copy"));
    }
    return Give(file, attributes, Name(path));
  }

  absl::Status Remove(string_view path) override {
    const absl::StatusOr<Place> place = tree_.Locate(path, Purpose::kChange);
    if (!place.ok()) return absl::IsNotFound(place.status()) ? absl::OkStatus() : place.status();
    const int directory = place->directory.get();
    if (unlinkat(directory, place->name.c_str(), 0) == 0 ||
        (errno == EISDIR && unlinkat(directory, place->name.c_str(), AT_REMOVEDIR) == 0)) {
      return SyncDirectory(directory, Name(path));
    }
    return errno == ENOENT ? absl::OkStatus() : LastError("remove", Name(path));
  }

  absl::Status Append(string_view path, string_view data) override {
    ASSIGN_OR_RETURN(const Place place, tree_.Locate(path, Purpose::kCreate));
    return WriteInPlace(place, O_APPEND | O_CREAT, data);
  }

  absl::Status Poke(string_view path, string_view value) override {
    ASSIGN_OR_RETURN(const Place place, tree_.Locate(path, Purpose::kChange));
    struct statfs system {};
    if (directory_ != "/" && fstatfs(place.directory.get(), &system) == 0 &&
        (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC)) {
      return absl::FailedPreconditionError(
          Name(path) + " is the running kernel's, and so outside the tree; unmount it first");
    }
    return WriteInPlace(place, O_TRUNC, value);
  }

  absl::StatusOr<std::unique_ptr<FileLock>> Lock(string_view path) override {
    ASSIGN_OR_RETURN(const Place place, tree_.Locate(path, Purpose::kCreate));
    Descriptor file = OpenAt(place, O_RDONLY | O_CREAT);
    if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0) {
      return std::make_unique<HeldLock>(std::move(file));
    }
    if (errno == EWOULDBLOCK) return absl::UnavailableError(Name(path) + " is locked");
    return LastError("lock", Name(path));
  }

 private:
  // As a user would find it from outside the tree.
  std::string Name(string_view path) const {
    return absl::StrCat(absl::StripSuffix(directory_, "/"), path);
  }

  // Whether a stranger may have made `old`, so as to own, or be on the access list of, what
  // follows.
  static bool IsTrap(const Place& place, const struct stat& old, const FileAttributes& attributes) {
    if (!attributes.mode || (*attributes.mode & S_IROTH) != 0) return false;
    if (IsTrusted(old.st_uid) || attributes.owner == old.st_uid) return false;
    struct stat parent {};
    return attributes.owner || fstat(place.directory.get(), &parent) != 0 || IsShared(parent);
  }

  // `attributes`, completed from the file that `replacement` is to replace.
  static FileAttributes Inherit(const Place& place, FileAttributes attributes,
                                const Descriptor& replacement) {
    struct stat old {};
    if (fstatat(place.directory.get(), place.name.c_str(), &old, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(old.st_mode) || IsTrap(place, old, attributes)) {
      attributes.mode = attributes.mode.value_or(0644);
      return attributes;
    }
    if (const Descriptor file = OpenAt(place, O_RDONLY)) CopyExtendedAttributes(file, replacement);
    // Set-id bits that the old owner chose must not pass to a new one.
    const bool same_hands = attributes.owner.value_or(old.st_uid) == old.st_uid &&
                            attributes.group.value_or(old.st_gid) == old.st_gid;
    return {.mode = attributes.mode.value_or(old.st_mode & (same_hands ? 07777U : 0777U)),
            .owner = attributes.owner.value_or(old.st_uid),
            .group = attributes.group.value_or(old.st_gid)};
  }

  // Has `prepare` make the new thing under a temporary name, and renames it into place.
  absl::Status Replace(const Place& place, const auto& prepare) {
    const int directory = place.directory.get();
    const std::string temporary(BaseName(TemporaryPathFor(place.path)));
    unlinkat(directory, temporary.c_str(), 0);
    absl::Cleanup discard = [&] { unlinkat(directory, temporary.c_str(), 0); };
    RETURN_IF_ERROR(prepare(temporary.c_str()));
    if (renameat(directory, temporary.c_str(), directory, place.name.c_str()) != 0) {
      return LastError("replace", Name(place.path));
    }
    std::move(discard).Cancel();
    return SyncDirectory(directory, Name(place.path));
  }

  absl::Status WriteInPlace(const Place& place, int flags, string_view data) {
    const Descriptor file = OpenAt(place, O_WRONLY | flags);
    return file ? file.WriteAll(Name(place.path), data) : LastError("write", Name(place.path));
  }

  const DiskTree tree_;
  const std::string directory_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileWriter>> OpenDiskWriter(const std::string& directory) {
  ASSIGN_OR_RETURN(DiskTree tree, DiskTree::Open(directory));
  return std::make_unique<DiskWriter>(std::move(tree), directory);
}

absl::StatusOr<PrivateDirectory> PrivateDirectory::Open(const std::string& directory) {
  const std::string path(directory.size() > 1 ? absl::StripSuffix(directory, "/") : directory);
  std::error_code reported_by_mkdir;
  std::filesystem::create_directories(std::string(Parent(path)), reported_by_mkdir);
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    return LastError("make the directory", path);
  }
  // Or a power cut could take it with all that it holds. Its parent may be closed to us.
  const Descriptor parent(open(std::string(Parent(path)).c_str(), O_PATH | O_CLOEXEC));
  SyncDirectory(parent.get(), path).IgnoreError();
  PrivateDirectory opened;
  ASSIGN_OR_RETURN(opened.reader, OpenDiskReader(path));
  ASSIGN_OR_RETURN(opened.writer, OpenDiskWriter(path));
  absl::StatusOr<std::unique_ptr<FileLock>> lock = opened.writer->Lock("/lock");
  if (absl::IsUnavailable(lock.status())) {
    return absl::UnavailableError(
        absl::StrCat("another process is using ", path, "; stop it, or choose another directory"));
  }
  ASSIGN_OR_RETURN(opened.lock, std::move(lock));
  return opened;
}

}  // namespace lockstep
