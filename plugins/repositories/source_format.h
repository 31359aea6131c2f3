#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/resources/observer.h"
#include "proto/manifest.pb.h"

namespace lockstep {

struct SourceFile {
  std::string path;
  std::optional<std::string> content;  // with none, it must not exist
  bool holds_login = false;
};
// The files that a repository may have. The last is the one that lists it.
using SourceFiles = std::vector<SourceFile>;

// What a package manager has fetched of a repository.
struct SourceIndexes {
  std::vector<std::string> paths;
  bool complete = false;
};

// How one package manager is told of a repository.
struct SourceFormat {
  const char* manager;
  absl::StatusOr<SourceFiles> (*files)(const std::string& name, const v1::Repository& repository);
  // Another file that lists the same repository, or nothing.
  absl::StatusOr<std::string> (*find_twin)(const std::string& name,
                                           const v1::Repository& repository, Observer& observer);
  absl::StatusOr<SourceIndexes> (*indexes)(const std::string& name,
                                           const v1::Repository& repository,
                                           const FileReader& files);
};

// The user and the password in a repository's secret, less the end of line that editors add.
inline std::pair<string_view, string_view> LoginOf(const v1::Repository& repository) {
  return absl::StrSplit(Trim(repository.secret()), absl::MaxSplits(':', 1));
}

inline bool IsArmoured(string_view key) {
  return absl::StrContains(key, "-----BEGIN PGP PUBLIC KEY BLOCK-----");
}

// Without what an editor on Windows adds.
inline std::string KeyText(const std::string& key) {
  return IsArmoured(key) ? absl::StrReplaceAll(key, {{"\r", ""}, {"\xef\xbb\xbf", ""}}) : key;
}

inline std::optional<std::string> OnlyIf(bool wanted, std::string content) {
  return wanted ? std::optional(std::move(content)) : std::nullopt;
}

inline string_view WithoutScheme(string_view url) {
  return absl::StripSuffix(absl::StripPrefix(url.substr(url.find(':') + 1), "//"), "/");
}

}  // namespace lockstep
