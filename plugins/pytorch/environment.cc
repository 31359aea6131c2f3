#include "plugins/pytorch/environment.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/config_files.h"

namespace lockstep::pytorch {
namespace {

absl::StatusOr<std::vector<std::string>> SiteDirectories(const FileReader& files,
                                                         const std::string& environment) {
  // A venv that was made again with another Python keeps the old one's directory.
  ASSIGN_OR_RETURN(const auto config,
                   ReadAssignments(files, {JoinPath(environment, "pyvenv.cfg")}));
  const Assignment* python = LastOf(config, "version");
  if (python == nullptr) python = LastOf(config, "version_info");

  std::vector<std::string> directories;
  for (const char* lib : {"lib", "lib64"}) {
    ASSIGN_OR_RETURN(const auto names, files.ListOrEmpty(JoinPath(environment, lib)));
    for (const std::string& name : names) {
      string_view version = absl::StripSuffix(name, "t");  // a free-threaded build
      if (!absl::ConsumePrefix(&version, "python")) continue;
      if (python != nullptr && !absl::StartsWith(python->value + ".", absl::StrCat(version, ".")))
        continue;
      for (const char* site : {"site-packages", "dist-packages"}) {
        ASSIGN_OR_RETURN(std::string path,
                         files.Resolve(absl::StrCat(environment, "/", lib, "/", name, "/", site)));
        if (files.Exists(path) && std::ranges::count(directories, path) == 0)
          directories.push_back(std::move(path));
      }
    }
  }
  return directories;
}

// Of a line such as `cuda: Optional[str] = '12.4'`.
std::string ValueOf(const std::vector<Assignment>& module, string_view name) {
  for (const Assignment& line : module) {
    if (Trim(string_view(line.key).substr(0, line.key.find(':'))) == name && line.value != "None") {
      return std::string(Unquote(line.value));
    }
  }
  return "";
}

absl::Status ReadSite(const FileReader& files, const std::string& site, Environment& environment) {
  std::optional<Torch> torch;
  ASSIGN_OR_RETURN(const std::vector<std::string> entries, files.List(site));
  for (string_view entry : entries) {
    if (!absl::ConsumeSuffix(&entry, ".dist-info") && !absl::ConsumeSuffix(&entry, ".egg-info"))
      continue;
    const std::pair<std::string, std::string> parts = absl::StrSplit(entry, '-');
    environment.distributions[CanonicalName(parts.first)] = parts.second;
    if (parts.first == "torch") torch = Torch{.version = parts.second, .site = site};
  }
  const absl::StatusOr<std::string> module = files.Read(JoinPath(site, "torch/version.py"));
  if (!absl::IsNotFound(module.status())) {
    RETURN_IF_ERROR(module.status());
    ASSIGN_OR_RETURN(torch, ParseVersionModule(*module, site));
  }
  if (torch) environment.torches.push_back(*std::move(torch));
  return absl::OkStatus();
}

// Each has a record named NAME-VERSION-BUILD.json.
absl::Status ReadCondaPackages(const FileReader& files, Environment& environment) {
  ASSIGN_OR_RETURN(const auto records, files.List(JoinPath(environment.path, "conda-meta")));
  for (string_view record : records) {
    if (!absl::ConsumeSuffix(&record, ".json")) continue;
    record = record.substr(0, record.rfind('-'));
    if (const size_t dash = record.rfind('-'); dash != string_view::npos)
      environment.conda_packages.emplace(CanonicalName(record.substr(0, dash)),
                                         record.substr(dash + 1));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Torch> ParseVersionModule(string_view text, const std::string& site) {
  const std::string path = JoinPath(site, "torch/version.py");
  const std::vector<Assignment> module = ParseAssignments(text, path);
  Torch torch{ValueOf(module, "__version__"), Build{}, site};
  if (torch.version.empty()) return absl::UnknownError(path + " states no version");
  if (const std::string cuda = ValueOf(module, "cuda"); !cuda.empty())
    torch.build = Build::Of(Build::Kind::kCuda, cuda);
  if (const std::string hip = ValueOf(module, "hip"); !hip.empty())
    torch.build = Build::Of(Build::Kind::kRocm, hip);
  return torch;
}

std::string CanonicalName(string_view name) {
  return absl::AsciiStrToLower(absl::StrReplaceAll(name, {{"_", "-"}, {".", "-"}}));
}

absl::StatusOr<Environment> Environment::Read(const FileReader& files, const std::string& path) {
  Environment environment;
  absl::StatusOr<std::string> trusted = files.ResolveTrusted(path);
  environment.way = trusted.status();
  ASSIGN_OR_RETURN(environment.path, trusted.ok() ? std::move(trusted) : files.Resolve(path));
  if (files.Exists(JoinPath(path, "conda-meta"))) {
    environment.kind = Kind::kConda;
    RETURN_IF_ERROR(ReadCondaPackages(files, environment));
  } else if (files.Exists(JoinPath(path, "pyvenv.cfg"))) {
    environment.kind = Kind::kVenv;
  } else {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, files.ListOrEmpty(path));
    environment.kind = names.empty() ? Kind::kMissing : Kind::kOther;
  }
  ASSIGN_OR_RETURN(environment.sites, SiteDirectories(files, path));
  for (const std::string& site : environment.sites)
    RETURN_IF_ERROR(ReadSite(files, site, environment));
  return environment;
}

}  // namespace lockstep::pytorch
