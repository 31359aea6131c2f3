#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/text.h"

namespace lockstep {

// A tree of files. Paths are absolute within the tree, and no link or ".." leads out of it.
// Whatever does not exist is NotFound.

enum class FileType : uint8_t { kRegular, kDirectory, kLink, kOther };

struct FileInfo {
  FileType type = FileType::kOther;
  uint32_t mode = 0;  // permission bits
  uint32_t owner = 0;
  uint32_t group = 0;
  uint64_t size = 0;
  absl::Time modified;
  std::string link_target;
};

// What is not given stays as it is, or for something new is the default: 0644 or 0755, and ours.
// Private content takes nothing over from a file that another user could have laid in its way.
struct FileAttributes {
  std::optional<uint32_t> mode;
  std::optional<uint32_t> owner;
  std::optional<uint32_t> group;
};

class FileReader {
 public:
  static constexpr size_t kLargestFile = 256 << 20;

  virtual ~FileReader() = default;

  // Of the path itself, even if it is a link.
  virtual absl::StatusOr<FileInfo> Stat(string_view path) const = 0;
  // Follows links. Refuses anything but a regular file, so that it cannot block.
  virtual absl::StatusOr<std::string> Read(string_view path) const = 0;
  // Up to `length` bytes of a file that is too large to read whole.
  virtual absl::StatusOr<std::string> ReadPart(string_view path, uint64_t offset,
                                               size_t length) const = 0;
  // Names, in byte order.
  virtual absl::StatusOr<std::vector<std::string>> List(string_view directory) const = 0;
  // With every link followed. What it ends at need not exist.
  virtual absl::StatusOr<std::string> Resolve(string_view path) const = 0;
  // As Read and Resolve, but they refuse a link that another user could have planted. They are for
  // what is about to be changed, copied or shown to others.
  virtual absl::StatusOr<std::string> ReadTrusted(string_view path) const { return Read(path); }
  virtual absl::StatusOr<std::string> ResolveTrusted(string_view path) const {
    return Resolve(path);
  }
  // The bytes that are free on a directory's file system.
  virtual absl::StatusOr<uint64_t> FreeSpace(string_view directory) const = 0;

  // Follows links.
  bool Exists(string_view path) const;
  // Like Read and List, but what does not exist is empty.
  absl::StatusOr<std::string> ReadOrEmpty(string_view path) const;
  absl::StatusOr<std::vector<std::string>> ListOrEmpty(string_view directory) const;
};

// Released when destroyed, or when the process dies.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

// Each change is atomic and, unless it says otherwise, durable once it returns. Missing parents are
// made. A link at the path itself is replaced, never followed; one on the way to it is refused if
// another user could have planted it.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  virtual absl::Status Write(string_view path, string_view content,
                             const FileAttributes& attributes) = 0;
  // An empty file, unless someone has made one meanwhile.
  virtual absl::Status MakeFile(string_view path, const FileAttributes& attributes) = 0;
  // Also sets the attributes of a directory that exists.
  virtual absl::Status MakeDirectory(string_view path, const FileAttributes& attributes) = 0;
  virtual absl::Status MakeLink(string_view path, string_view target) = 0;
  virtual absl::Status SetAttributes(string_view path, const FileAttributes& attributes) = 0;
  // A file, a link or an empty directory. Succeeds if there is none.
  virtual absl::Status Remove(string_view path) = 0;

  // To a private file. Outlives the process but not a power cut, and may leave part of `data`.
  virtual absl::Status Append(string_view path, string_view data) = 0;
  // Into a file that exists, in place and not synced: for /proc and /sys.
  virtual absl::Status Poke(string_view path, string_view value) = 0;
  // Does not wait: Unavailable if it is held.
  virtual absl::StatusOr<std::unique_ptr<FileLock>> Lock(string_view path) = 0;
};

// Where Write and MakeLink prepare `path`; a crash may leave it behind.
std::string TemporaryPathFor(string_view path);

}  // namespace lockstep
