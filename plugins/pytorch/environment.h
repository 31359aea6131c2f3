#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/host/files.h"
#include "plugins/pytorch/builds.h"

namespace lockstep::pytorch {

struct Torch {
  std::string version;
  std::optional<Build> build;  // none if only its metadata is there
  std::string site;
};

// Of the text of torch/version.py.
absl::StatusOr<Torch> ParseVersionModule(string_view text, const std::string& site);

// The one spelling of a Python package's name.
std::string CanonicalName(string_view name);

// A Python environment, as its files describe it.
struct Environment {
  enum class Kind : uint8_t {
    kMissing,  // or an empty directory
    kVenv,
    kConda,
    kOther,
  };

  static absl::StatusOr<Environment> Read(const FileReader& files, const std::string& path);

  std::string path;  // with links resolved
  absl::Status way;  // an error if another user could have planted one of those links
  Kind kind = Kind::kMissing;
  std::vector<std::string> sites;  // the directories that its Python imports from
  std::vector<Torch> torches;
  // Versions by canonical name: of what is in the sites, and of what conda installed.
  std::map<std::string, std::string> distributions;
  std::map<std::string, std::string> conda_packages;
};

}  // namespace lockstep::pytorch
