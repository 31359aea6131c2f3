#include "core/host/dnf.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "core/base/status.h"
#include "core/host/disk_files.h"
#include "core/host/dnf_bridge.h"
#include "core/host/dnf_state.h"
#include "core/host/kept_packages.h"
#include "core/host/package_runner.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using Verb = PackageRequest::Verb;
using Texts = std::vector<std::string>;

Json RequestFor(const char* command, const PackageTransaction& transaction, const DnfState& state) {
  constexpr std::array kVerbs = {"install", "reinstall", "remove", "switch"};
  Json requests = Json::array();
  for (const auto& [verb, name, version] : transaction)
    requests.push_back(Json::array({kVerbs.at(static_cast<size_t>(verb)), name, version}));
  // Holds are the caller's to judge. It cannot see the list's other rules, so they stay in force.
  std::vector<std::string> rules;
  if (state.locks_heeded.ok()) rules = state.locks.OtherRules(state.database);
  return {{"command", command}, {"transaction", std::move(requests)}, {"rules", rules}};
}

class DnfReader final : public PackageReader {
 public:
  explicit DnfReader(PackageSite site) : site_(std::move(site)), rpm_(site_.files) {}

  absl::StatusOr<DnfState> State() const { return ReadDnfState(site_.files, rpm_); }

  absl::StatusOr<PackageDatabase> Database() const override {
    ASSIGN_OR_RETURN(DnfState state, State());
    return std::move(state.database);
  }

  std::optional<std::string> LockHolder() const override { return DnfLockHolder(site_); }

  std::vector<std::string> StatePaths() const override { return DnfStatePaths(site_.files); }

  absl::StatusOr<std::map<std::string, PackageOffer>> Offers(
      const std::vector<std::string>& names) const override {
    using Row = std::tuple<std::string, Texts, Texts>;
    ASSIGN_OR_RETURN(const auto rows, Ask<Row>({{"command", "offers"}, {"names", names}}));
    std::map<std::string, PackageOffer> offers;
    for (const auto& [name, versions, providers] : rows) offers[name] = {versions, providers};
    return offers;
  }

  absl::StatusOr<std::vector<std::string>> NamesStartingWith(
      const std::string& prefix) const override {
    return Ask<std::string>({{"command", "names"}, {"prefix", prefix}});
  }

  absl::StatusOr<std::vector<std::string>> Streams(const std::string& module) const override {
    return Ask<std::string>({{"command", "streams"}, {"module", module}});
  }

  absl::StatusOr<PackageTransaction> Companions(const PackageTransaction& transaction,
                                                const std::string& upstream) const override {
    ASSIGN_OR_RETURN(const DnfState state, State());
    Json request = RequestFor("companions", transaction, state);
    request["upstream"] = upstream;
    using Row = std::array<std::string, 2>;
    ASSIGN_OR_RETURN(const auto rows, Ask<Row>(std::move(request)));
    PackageTransaction companions;
    for (const auto& [name, version] : rows) companions.push_back({Verb::kInstall, name, version});
    return companions;
  }

  absl::StatusOr<std::vector<PackageStep>> Simulate(
      const PackageTransaction& transaction) const override {
    ASSIGN_OR_RETURN(const DnfState state, State());
    using Row = std::array<std::string, 3>;
    ASSIGN_OR_RETURN(const auto rows, Ask<Row>(RequestFor("simulate", transaction, state)));
    std::vector<PackageStep> steps;
    steps.reserve(rows.size());
    for (const auto& [name, from, to] : rows) steps.push_back({name, from, to});
    return steps;
  }

 private:
  template <typename Row>
  absl::StatusOr<std::vector<Row>> Ask(Json request) const {
    return DnfRows<Row>(CallDnf(site_, DnfWork::kQuery, std::move(request)));
  }

  const PackageSite site_;
  mutable RpmDatabase rpm_;
};

class DnfWriter final : public PackageWriter {
 public:
  explicit DnfWriter(PackageSite site) : site_(std::move(site)), reader_(site_) {}

  absl::Status AwaitLock(absl::Duration patience) override {
    return AwaitPackageLock([this] { return reader_.LockHolder(); }, "dnf's lock", patience,
                            site_.progress);
  }

  absl::Status Refresh() override { return Call(DnfWork::kRefresh, {{"command", "refresh"}}); }

  absl::Status Download(const PackageTransaction& transaction) override {
    ASSIGN_OR_RETURN(const DnfState state, reader_.State());
    return Call(DnfWork::kDownload, RequestFor("download", transaction, state));
  }

  absl::Status Commit(const PackageTransaction& transaction, bool removes) override {
    ASSIGN_OR_RETURN(const DnfState before, reader_.State());
    Json request = RequestFor("commit", transaction, before);
    request["removes"] = removes;
    absl::Status status = Call(DnfWork::kTransaction, std::move(request));
    status.Update(MoveLocks(before.database));
    return status;
  }

  absl::Status FinishInterrupted() override {
    ASSIGN_OR_RETURN(const DnfState before, reader_.State());
    PackageTransaction transaction;
    for (const auto& [name, package] : before.database.packages) {
      if (package.unfinished.empty()) continue;
      transaction.push_back({Verb::kReinstall, name, package.version});
      for (const std::string& version : package.older_versions)
        transaction.push_back({Verb::kRemove, name, version});
    }
    if (transaction.empty()) return absl::OkStatus();
    Refresh().IgnoreError();  // the old indexes may do
    RETURN_IF_ERROR(Call(DnfWork::kTransaction, RequestFor("mend", transaction, before)));
    return MoveLocks(before.database);
  }

  absl::Status SetHolds(const std::vector<std::string>& names, bool held) override {
    RETURN_IF_ERROR(AwaitLock({}));
    if (held) RETURN_IF_ERROR(HaveLocksHeeded());
    ASSIGN_OR_RETURN(DnfState state, reader_.State());
    for (const std::string& name : names) {
      const InstalledPackage* package = state.database.Find(name);
      if (!held) {
        state.locks.Release(package != nullptr ? *package : InstalledPackage{name});
      } else if (package == nullptr) {
        return absl::NotFoundError(absl::StrCat("cannot hold ", name, ", which is not installed"));
      } else if (!package->held) {
        state.locks.Hold(*package);
      }
    }
    return Save(state.locks);
  }

  absl::StatusOr<std::vector<std::string>> Keep(const std::vector<PackageStep>& steps) override {
    const auto fetch = [this](const auto& wanted) {
      Json files = Json::array();
      for (const auto& [name, version, folder] : wanted)
        files.push_back(Json::array({name, version, folder}));
      return DnfRows<std::string>(
          CallDnf(site_, DnfWork::kDownload, {{"command", "keep"}, {"files", files}}));
    };
    ASSIGN_OR_RETURN(std::vector<std::string> missing, KeepPackages(site_, steps, fetch));
    ASSIGN_OR_RETURN(const PackageDatabase database, reader_.Database());
    RETURN_IF_ERROR(KeepStreams(site_, steps, database.streams));
    return missing;
  }

  absl::Status Undo(const std::vector<PackageStep>& steps) override {
    ASSIGN_OR_RETURN(const DnfState before, reader_.State());
    ASSIGN_OR_RETURN(const Reversal reversal, PlanReversal(site_.files, before.database, steps));
    PackageTransaction removals;
    for (const std::string& name : reversal.removals) removals.push_back({Verb::kRemove, name});
    if (reversal.files.empty() && removals.empty()) return absl::OkStatus();
    Json request = RequestFor("undo", removals, before);
    request["files"] = reversal.files;
    request["streams"] = reversal.streams;
    absl::Status status = Call(DnfWork::kTransaction, std::move(request));
    status.Update(MoveLocks(before.database));
    return status;
  }

 private:
  absl::Status Call(DnfWork work, Json request) {
    RETURN_IF_ERROR(AwaitLock({}));
    return CallDnf(site_, work, std::move(request)).status();
  }

  // A stock installation lacks the plugin. It is added only if that changes no other package.
  absl::Status HaveLocksHeeded() {
    ASSIGN_OR_RETURN(const DnfState state, reader_.State());
    if (!absl::IsNotFound(state.locks_heeded)) return state.locks_heeded;
    site_.progress.Begin(absl::StrCat("install ", kVersionlockPackage));
    Refresh().IgnoreError();  // the old indexes may do
    const PackageTransaction plugin = {{Verb::kInstall, std::string(kVersionlockPackage)}};
    const absl::StatusOr<std::vector<PackageStep>> steps = reader_.Simulate(plugin);
    if (!steps.ok() || !std::ranges::all_of(*steps, &std::string::empty, &PackageStep::from)) {
      return absl::FailedPreconditionError(absl::StrCat(
          state.locks_heeded.message(), " (",
          steps.ok() ? "it would change other packages" : steps.status().message(), ")"));
    }
    RETURN_IF_ERROR(Commit(plugin, false));
    ASSIGN_OR_RETURN(const DnfState after, reader_.State());
    return after.locks_heeded;
  }

  // A lock left at the old version would hide the new one from dnf, and one left on a removed
  // package would hide what replaces it.
  absl::Status MoveLocks(const PackageDatabase& before) {
    ASSIGN_OR_RETURN(DnfState state, reader_.State());
    for (const auto& [name, package] : before.packages) {
      if (package.held && state.database.Find(name) == nullptr &&
          !absl::StrContains(name, ':'))  // a foreign package shares its namesake's lock
        state.locks.Release(package);
    }
    for (const auto& [name, package] : state.database.packages) {
      const InstalledPackage* earlier = before.Find(name);
      if (earlier != nullptr && earlier->held && !package.held) state.locks.Hold(package);
    }
    return Save(state.locks);
  }

  absl::Status Save(const VersionLocks& locks) {
    ASSIGN_OR_RETURN(const std::string path,
                     site_.files.Resolve(VersionLocks::PathOfList(site_.files)));
    ASSIGN_OR_RETURN(const std::string old_text, site_.files.ReadOrEmpty(path));
    if (locks.Text() == VersionLocks(old_text).Text()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::unique_ptr<FileWriter> files, OpenDiskWriter(site_.root));
    return files->Write(path, locks.Text(), {});
  }

  const PackageSite site_;
  const DnfReader reader_;
};

}  // namespace

std::unique_ptr<PackageReader> NewDnfReader(PackageSite site) {
  return std::make_unique<DnfReader>(std::move(site));
}

std::unique_ptr<PackageWriter> NewDnfWriter(PackageSite site) {
  return std::make_unique<DnfWriter>(std::move(site));
}

}  // namespace lockstep
