#include "plugins/repositories/dnf_source.h"

#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/config_files.h"
#include "core/host/dnf_config.h"

namespace lockstep {
namespace {

std::string IdOf(const std::string& name) { return "lockstep-" + name; }

std::string SourcePath(const std::string& name) {
  return JoinPath(kDnfRepositories, IdOf(name) + ".repo");
}

absl::StatusOr<SourceFiles> FilesOf(const std::string& name, const v1::Repository& repository) {
  if (repository.state() != v1::Repository::STATE_ABSENT &&
      repository.suites_size() + repository.components_size() + repository.architectures_size() >
          0) {
    return absl::FailedPreconditionError(
        "suites, components and architectures are apt's, and this machine uses dnf; give only a "
        "url, which may have $releasever and $basearch");
  }
  const std::string key_path = "/etc/pki/rpm-gpg/RPM-GPG-KEY-" + IdOf(name);
  std::string text = absl::StrCat(
      "# Written by Lockstep.\n[", IdOf(name), "]\nname=", name, "\nbaseurl=", repository.url(),
      "\nenabled=1\ngpgcheck=", repository.trusted() ? "0\nrepo_gpgcheck=0\n" : "1\n");
  if (repository.has_key()) absl::StrAppend(&text, "gpgkey=file://", key_path, "\n");
  if (repository.has_proxy()) absl::StrAppend(&text, "proxy=", repository.proxy(), "\n");
  if (repository.has_secret()) {
    const auto [user, password] = LoginOf(repository);
    absl::StrAppend(&text, "username=", user, "\npassword=", password, "\n");
  }
  return SourceFiles{{key_path, OnlyIf(repository.has_key(), KeyText(repository.key()))},
                     {SourcePath(name), std::move(text), repository.has_secret()}};
}

// The values of dnf's two common variables, in both their spellings.
std::vector<std::pair<std::string, std::string>> VariablesOf(Observer& observer) {
  std::vector<std::pair<std::string, std::string>> variables;
  const auto define = [&](string_view name, string_view value) {
    variables.emplace_back(absl::StrCat("$", name), value);
    variables.emplace_back(absl::StrCat("${", name, "}"), value);
  };
  if (const auto database = observer.Packages(); database.ok())
    define("basearch", (*database)->architecture);
  const auto release = ReadAssignments(observer.files(), {"/etc/os-release"});
  if (const Assignment* id = release.ok() ? LastOf(*release, "VERSION_ID") : nullptr) {
    const string_view version = Unquote(id->value);
    define("releasever", version.substr(0, version.find('.')));
  }
  return variables;
}

bool IsEnabled(const std::string& section, const std::vector<Assignment>& settings) {
  bool enabled = true;
  for (const Assignment& setting : settings) {
    if (setting.section == section && setting.key == "enabled")
      enabled = !IsOffForDnf(setting.value);
  }
  return enabled;
}

// dnf would take packages from either, so that our key and proxy would not count. Of two with one
// id, it reads only the first.
absl::StatusOr<std::string> FindTwin(const std::string& name, const v1::Repository& repository,
                                     Observer& observer) {
  const auto variables = VariablesOf(observer);
  const auto place = [&](string_view url) {
    return absl::StrReplaceAll(WithoutScheme(url), variables);
  };
  ASSIGN_OR_RETURN(const auto names, observer.files().ListOrEmpty(kDnfRepositories));
  for (const std::string& file : names) {
    std::string path = JoinPath(kDnfRepositories, file);
    if (path == SourcePath(name) || !path.ends_with(".repo")) continue;
    ASSIGN_OR_RETURN(const auto settings, ReadAssignments(observer.files(), {path}));
    for (const Assignment& setting : settings) {
      if (setting.section == IdOf(name)) return path;
      if (setting.key != "baseurl" || !IsEnabled(setting.section, settings)) continue;
      for (const string_view url : absl::StrSplit(setting.value, absl::ByAnyChar(", "))) {
        if (place(url) == place(repository.url())) return path;
      }
    }
  }
  return "";
}

// dnf keeps an index in a folder named by the repository's id and a hash of its URL.
absl::StatusOr<SourceIndexes> IndexesOf(const std::string& name,
                                        const v1::Repository& /*repository*/,
                                        const FileReader& files) {
  constexpr size_t kHashLength = 16;
  ASSIGN_OR_RETURN(const DnfConfig config, ReadDnfConfig(files));
  ASSIGN_OR_RETURN(const auto folders, files.ListOrEmpty(config.cache_directory));
  SourceIndexes indexes;
  for (const std::string& folder : folders) {
    string_view hash = folder;
    if (!absl::ConsumePrefix(&hash, IdOf(name) + "-") || hash.size() != kHashLength) continue;
    std::string path = JoinPath(config.cache_directory, folder + "/repodata/repomd.xml");
    if (files.Exists(path)) indexes.paths.push_back(std::move(path));
  }
  indexes.complete = !indexes.paths.empty();
  return indexes;
}

}  // namespace

SourceFormat DnfSourceFormat() { return {"dnf", FilesOf, FindTwin, IndexesOf}; }

}  // namespace lockstep
