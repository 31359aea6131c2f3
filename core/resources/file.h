#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/resources/assessment.h"
#include "core/resources/observer.h"

namespace lockstep {

// A path that a setting owns. What is not given is not judged.
struct FileClaim {
  std::string path;
  std::optional<FileType> type = FileType::kRegular;  // none: it must not exist
  std::optional<std::string> content;                 // or a link's target
  FileAttributes attributes;
  bool takes_what_is_there = false;  // a file or a directory; and if neither is, none is made
  bool sensitive = false;
  bool ours = false;                 // only Lockstep writes it, so removing it is harmless
  std::vector<std::string> read_by;  // units that must restart to see new content
};

// Observes the path, and adds its findings and changes to `assessment`. Returns what is wrong with
// it in a few words, or nothing.
absl::StatusOr<std::string> ClaimFile(FileClaim claim, Observer& observer, Assessment& assessment);

// For a file that is only Lockstep's means to an end: plans its writing, and finds no drift of its
// own. The caller judges the effect.
absl::Status ClaimOwnFile(std::string path, std::string content, Observer& observer,
                          Assessment& assessment);

// One part of a file that others share.
struct EditClaim {
  std::string path;  // a link is followed, and stays
  std::string part;
  std::string value;
  Editor editor;
  std::vector<std::string> read_by;
};

// Empty if there is no such file. It follows no link that another user could have planted.
absl::StatusOr<std::string> ReadForEditing(const FileReader& files, const std::string& path);

// Plans the edit unless the file already meets it. The caller says why that is drift.
absl::Status ClaimEdit(EditClaim claim, Observer& observer, Assessment& assessment);

// Comments out the lines that `overrides` picks, and keeps every other byte.
Editor CommentOut(std::function<bool(string_view line)> overrides);

// "file", "directory", "link" or "absent".
std::string NameOfType(std::optional<FileType> type);

}  // namespace lockstep
