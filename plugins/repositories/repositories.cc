#include "plugins/repositories/repositories.h"

#include "core/base/status.h"
#include "core/host/package_managers.h"
#include "core/manifest/secrets.h"
#include "core/resources/file.h"
#include "plugins/repositories/apt_source.h"
#include "plugins/repositories/dnf_source.h"

namespace lockstep {
namespace {

using FindIndexes = std::function<absl::StatusOr<SourceIndexes>(const FileReader& files)>;

// The first byte of a public-key packet, in the old format or the new.
bool IsBinaryKey(string_view key) {
  return !key.empty() && absl::StrContains("\x98\x99\xc6", key[0]);
}

// Indexes that were fetched under the old settings would vouch for the new ones.
void PlanForgetting(const std::string& url, const FindIndexes& find, Assessment& assessment) {
  const auto forget = [find](const Host& host, HostWriter& writer) -> absl::Status {
    ASSIGN_OR_RETURN(const SourceIndexes indexes, find(host.files()));
    for (const std::string& path : indexes.paths) RETURN_IF_ERROR(writer.files->Remove(path));
    return absl::OkStatus();
  };
  assessment.changes.insert(assessment.changes.begin(), {.stage = Stage::kSources,
                                                         .summary = "drop the old index of " + url,
                                                         .disruption = v1::DISRUPTION_NONE,
                                                         .action = Step{forget}});
}

void PlanFetch(const std::string& url, const FindIndexes& find, Assessment& assessment) {
  const auto fetch = [find](const Host& host, HostWriter& writer) -> absl::Status {
    const absl::Status status = writer.packages->Refresh();
    // Another repository's trouble is not this one's.
    return find(host.files()).value_or(SourceIndexes()).complete ? absl::OkStatus() : status;
  };
  assessment.changes.push_back({.stage = Stage::kIndexes,
                                .summary = "fetch the index of " + url,
                                .disruption = v1::DISRUPTION_NONE,
                                .activates = true,
                                .action = Step{fetch}});
}

// Neither apt nor dnf can quote one.
absl::Status CheckLogin(const v1::Repository& repository) {
  if (repository.secret().empty()) return MissingSecretError();
  const auto [user, password] = LoginOf(repository);
  if (!user.empty() && !password.empty() &&
      std::ranges::all_of(Trim(repository.secret()),
                          [](char c) { return absl::ascii_isgraph(c) && c != '"'; })) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "its secret must be USER:PASSWORD, in ASCII with no space or double quote; set it again");
}

// As one of our files does that only root can read.
bool HoldsLogin(const FileReader& files, const std::string& path) {
  const absl::StatusOr<FileInfo> info = files.Stat(path);
  return info.ok() && info->mode == 0600;
}

absl::Status Assess(const std::string& name, const v1::Repository& repository, Observer& observer,
                    Assessment& assessment) {
  const FileReader& files = observer.files();
  const SourceFormat format =
      PackageManagerOf(files) == PackageManager::kDnf ? DnfSourceFormat() : AptSourceFormat();
  const bool present = repository.state() != v1::Repository::STATE_ABSENT;
  if (present && repository.has_secret()) RETURN_IF_ERROR(CheckLogin(repository));
  ASSIGN_OR_RETURN(const SourceFiles source_files, format.files(name, repository));
  for (const auto& [path, content, holds_login] : source_files) {
    FileClaim claim{.path = path,
                    .attributes = {.mode = holds_login ? 0600 : 0644},
                    .sensitive = holds_login || HoldsLogin(files, path),
                    .ours = true};
    if (present) claim.content = content;
    if (!claim.content) claim.type.reset();
    RETURN_IF_ERROR(ClaimFile(std::move(claim), observer, assessment).status());
  }
  for (Change& change : assessment.changes) change.stage = Stage::kSources;
  assessment.diff.clear();  // mostly of keys
  const bool listed = files.Exists(source_files.back().path);
  const bool right = assessment.state == v1::STATE_OK;
  assessment.observed = "absent";
  if (listed) assessment.observed = right ? repository.url() : "other settings";
  if (!present) return absl::OkStatus();

  ASSIGN_OR_RETURN(const std::string twin, format.find_twin(name, repository, observer));
  if (!twin.empty())
    assessment.Obstructed(twin, " lists this repository too; remove it from there");
  if (observer.kind() != HostKind::kLive) return absl::OkStatus();
  const FindIndexes find = std::bind_front(format.indexes, name, std::cref(repository));
  ASSIGN_OR_RETURN(const SourceIndexes indexes, find(files));
  const bool fetched = indexes.complete;
  if (!fetched && right) assessment.Pending(format.manager, " has not fetched its index yet");
  if (fetched && !right) PlanForgetting(repository.url(), find, assessment);
  if (!fetched || !right) PlanFetch(repository.url(), find, assessment);
  return absl::OkStatus();
}

std::vector<Goal> Goals(const v1::Manifest& manifest) {
  std::vector<Goal> goals;
  for (const auto& [name, repository] : manifest.repositories()) {
    const bool absent = repository.state() == v1::Repository::STATE_ABSENT;
    goals.push_back({EntryId("repositories", name), absent ? "absent" : repository.url(),
                     std::bind_front(Assess, name, std::cref(repository))});
  }
  return goals;
}

void Validate(const Desired& desired, Diagnostics& diagnostics) {
  for (const auto& [name, repository] : desired.manifest.repositories()) {
    if (repository.state() == v1::Repository::STATE_ABSENT) continue;
    const Provenance& setting = desired.settings.at(EntryId("repositories", name));
    if (!repository.has_url())
      diagnostics.Omission(setting.where, setting.id, " has no url; give it one");
    if (repository.has_key() && !IsArmoured(repository.key()) && !IsBinaryKey(repository.key())) {
      const MergedValue& key = *setting.Field("key");
      diagnostics.Error(key.where, Quote(key.shown),
                        " is not an OpenPGP public key; make one with gpg --export");
    }
    if (IsFlat(repository) && !repository.components().empty()) {
      diagnostics.Omission(setting.where, setting.id,
                           " has components but no suites; name a suite, such as bookworm");
    }
    for (const auto& [other_name, other] : desired.manifest.repositories()) {
      if (other_name < name && other.state() != v1::Repository::STATE_ABSENT &&
          IsSameAptSource(other, repository)) {
        diagnostics.Error(setting.where, setting.id, " is the same repository as ",
                          Quote(other_name), ", which would stop apt; keep one of them");
      }
    }
    if (repository.trusted()) {
      diagnostics.Warning(setting.where, setting.id,
                          " is trusted with no signature; give it a key instead");
    }
  }
}

}  // namespace

Plugin RepositoriesPlugin() { return {Goals, Validate}; }

}  // namespace lockstep
