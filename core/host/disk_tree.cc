#include "core/host/disk_tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <deque>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

constexpr int kMostLinks = 40;

bool FollowsLast(DiskTree::Purpose purpose) {
  return purpose == DiskTree::Purpose::kFollow || purpose == DiskTree::Purpose::kTrust;
}

// Whether only root, or we, can have put this link here.
bool IsTrustedLink(const struct stat& link, int directory) {
  struct stat parent {};
  if (fstat(directory, &parent) != 0) return false;
  // The owner of a directory can move anyone's link into place, as can others unless it is sticky.
  const bool open_to_others = IsShared(parent) && (parent.st_mode & S_ISVTX) == 0;
  return IsTrusted(link.st_uid) && IsTrusted(parent.st_uid) && !open_to_others;
}

}  // namespace

bool IsTrusted(uid_t user) { return user == 0 || user == geteuid(); }

bool IsShared(const struct stat& directory) {
  const bool is_our_group = directory.st_gid == 0 || directory.st_gid == getegid();
  return (directory.st_mode & (is_our_group ? S_IWOTH : S_IWOTH | S_IWGRP)) != 0;
}

// Goes one name at a time, and follows links itself.
class DiskTree::Walk {
 public:
  Walk(int root, string_view path, Purpose purpose) : root_(root), path_(path), purpose_(purpose) {
    Prepend(path);
  }

  absl::StatusOr<Place> Finish() {
    while (!ahead_.empty()) {
      if (ahead_.front() == "..") {
        ahead_.pop_front();
        if (!names_.empty()) Leave();
        continue;
      }
      if (ahead_.size() == 1 && (!FollowsLast(purpose_) || !NextIsLink())) break;
      RETURN_IF_ERROR(Step());
    }
    Descriptor directory(fcntl(Here(), F_DUPFD_CLOEXEC, 0));
    if (!directory) return Failure();
    return Place{std::move(directory), ahead_.empty() ? "." : ahead_.front(), Path()};
  }

  // What has been resolved, and then the rest as it was written.
  std::string Path() const {
    std::vector<string_view> parts(names_.begin(), names_.end());
    parts.insert(parts.end(), ahead_.begin(), ahead_.end());
    return "/" + absl::StrJoin(parts, "/");
  }

 private:
  int Here() const { return directories_.empty() ? root_ : directories_.back().get(); }

  absl::Status Failure() const { return LastError("reach", path_); }

  void Leave() {
    directories_.pop_back();
    names_.pop_back();
  }

  void Prepend(string_view path) {
    std::vector<std::string> parts = absl::StrSplit(path, '/', absl::SkipEmpty());
    std::erase(parts, ".");
    ahead_.insert(ahead_.begin(), parts.begin(), parts.end());
  }

  bool NextIsLink() const {
    struct stat info {};
    return fstatat(Here(), ahead_.front().c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISLNK(info.st_mode);
  }

  absl::Status MakeNext() const {
    const char* name = ahead_.front().c_str();
    if (mkdirat(Here(), name, 0700) != 0) return errno == EEXIST ? absl::OkStatus() : Failure();
    // Set apart from mkdir, so that the umask has no say.
    const Descriptor made(openat(Here(), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!made || fchmod(made.get(), 0755) != 0) return Failure();
    return SyncDirectory(Here(), path_);
  }

  absl::Status Step() {
    Descriptor next(openat(Here(), ahead_.front().c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!next && errno == ENOENT && purpose_ == Purpose::kCreate) return MakeNext();
    struct stat info {};
    if (!next || fstat(next.get(), &info) != 0) return Failure();
    if (S_ISLNK(info.st_mode)) return Follow(next, info);
    if (!S_ISDIR(info.st_mode)) return SystemError(ENOTDIR, absl::StrCat("reach ", path_));
    directories_.push_back(std::move(next));
    names_.push_back(std::move(ahead_.front()));
    ahead_.pop_front();
    return absl::OkStatus();
  }

  absl::Status Follow(const Descriptor& link, const struct stat& info) {
    if (++links_ > kMostLinks) return SystemError(ELOOP, absl::StrCat("reach ", path_));
    if (purpose_ >= Purpose::kTrust && !IsTrustedLink(info, Here())) {
      return absl::PermissionDeniedError(
          absl::StrCat("the way to ", path_, " leads through the link ", Quote(ahead_.front()),
                       ", which another user controls; name the real path instead"));
    }
    ASSIGN_OR_RETURN(const std::string target, ReadLinkAt(link.get(), "", path_));
    ahead_.pop_front();
    while (absl::StartsWith(target, "/") && !names_.empty()) Leave();
    Prepend(target);
    return absl::OkStatus();
  }

  const int root_;
  const string_view path_;
  const Purpose purpose_;
  std::vector<Descriptor> directories_;
  std::vector<std::string> names_;
  std::deque<std::string> ahead_;
  int links_ = 0;
};

absl::StatusOr<DiskTree> DiskTree::Open(const std::string& directory) {
  Descriptor root(open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!root) return LastError("open the directory", directory);
  return DiskTree(std::move(root), directory == "/");
}

Descriptor DiskTree::OpenDirectly(string_view path, int flags) const {
  const open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC),
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
  const std::string text(path);
  return Descriptor(
      static_cast<int>(syscall(SYS_openat2, root_.get(), text.c_str(), &how, sizeof how)));
}

bool DiskTree::StatDirectly(string_view path, struct stat& info) const {
  return is_machine_ && !absl::EndsWith(path, "/") &&
         fstatat(root_.get(), std::string(path).c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0;
}

absl::StatusOr<DiskTree::Place> DiskTree::Locate(string_view path, Purpose purpose) const {
  const string_view name = BaseName(path);
  if (!FollowsLast(purpose) && !name.empty() && name != "..") {
    if (Descriptor parent = OpenDirectly(Parent(path), O_PATH | O_DIRECTORY)) {
      return Place{std::move(parent), std::string(name), std::string(path)};
    }
  }
  return Walk(root_.get(), path, purpose).Finish();
}

absl::StatusOr<std::string> DiskTree::Resolve(string_view path, Purpose purpose) const {
  Walk walk(root_.get(), path, purpose);
  absl::Status status = walk.Finish().status();
  if (!status.ok() && !absl::IsNotFound(status)) return status;
  return walk.Path();
}

absl::StatusOr<std::string> ReadLinkAt(int directory, const std::string& name, string_view path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlinkat(directory, name.c_str(), target.data(), target.size());
  if (length < 0) return LastError("read the link", path);
  return std::string(target.data(), length);
}

absl::Status SyncDirectory(int directory, string_view path) {
  const Descriptor opened(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some file systems cannot sync a directory, and say so with EINVAL.
  if (opened && (fsync(opened.get()) == 0 || errno == EINVAL)) return absl::OkStatus();
  return LastError("sync the directory of", path);
}

}  // namespace lockstep
