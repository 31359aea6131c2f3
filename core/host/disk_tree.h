#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/descriptor.h"

namespace lockstep {

// Finds places in a real directory tree as if it were the root: links and ".." cannot lead out.
// Callers act on the descriptor that they get, so nothing can be swapped in meanwhile.
class DiskTree {
 public:
  struct Place {
    Descriptor directory;  // O_PATH
    std::string name;      // in it; need not exist
    std::string path;      // with no link before the name
  };

  enum class Purpose : uint8_t {
    kInspect,  // the last name is not followed
    kFollow,   // nor is a link left there
    kTrust,    // as kFollow, but refuses a link that another user could have planted
    kChange,   // as kInspect, and refuses such a link too
    kCreate,   // as kChange, and makes missing directories
  };

  static absl::StatusOr<DiskTree> Open(const std::string& directory);

  absl::StatusOr<Place> Locate(string_view path, Purpose purpose) const;
  // Opens `path` in one call if no link is on the way; otherwise gives nothing, and sets errno.
  Descriptor OpenDirectly(string_view path, int flags) const;
  // As lstat, in one call, if the tree is the whole machine. False says only to go the long way.
  bool StatDirectly(string_view path, struct stat& info) const;
  // As FileReader::Resolve, for kFollow or kTrust.
  absl::StatusOr<std::string> Resolve(string_view path, Purpose purpose) const;

 private:
  class Walk;

  DiskTree(Descriptor root, bool is_machine) : root_(std::move(root)), is_machine_(is_machine) {}

  Descriptor root_;
  bool is_machine_;
};

// Root, or the user that we run as.
bool IsTrusted(uid_t user);
// Whether others than those and its owner can make files in the directory.
bool IsShared(const struct stat& directory);

absl::StatusOr<std::string> ReadLinkAt(int directory, const std::string& name, string_view path);

// Makes what was done in the directory durable.
absl::Status SyncDirectory(int directory, string_view path);

}  // namespace lockstep
