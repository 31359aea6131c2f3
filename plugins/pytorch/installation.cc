#include "plugins/pytorch/installation.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "core/base/digest.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/config_files.h"
#include "plugins/pytorch/executable_stack.h"

namespace lockstep::pytorch {
namespace {

using Kind = Environment::Kind;

constexpr const char* kPip = "pip";
constexpr const char* kConda = "conda";

std::string KeyOf(const Environment& environment) { return Sha256(environment.path).substr(0, 16); }

std::string StatePath(const Environment& environment, string_view suffix) {
  return absl::StrCat(kMachineStateDirectory, "/pytorch/", KeyOf(environment), suffix);
}

absl::Status RemoveTree(const std::string& path, const FileReader& reader, FileWriter& writer) {
  const absl::StatusOr<FileInfo> info = reader.Stat(path);
  if (absl::IsNotFound(info.status())) return absl::OkStatus();
  if (info.ok() && info->type == FileType::kDirectory) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, reader.List(path));
    for (const std::string& name : names)
      RETURN_IF_ERROR(RemoveTree(JoinPath(path, name), reader, writer));
  }
  return writer.Remove(path);
}

// The newest release that has a build for this node and can be had, in its best build.
absl::StatusOr<Download> FetchBest(const Order& order, Installer& installer) {
  ASSIGN_OR_RETURN(std::vector<Offer> offers, installer.Offers());
  std::set<std::string> unfit;
  std::erase_if(offers, [&](const Offer& offer) {
    if (!order.version.Matches(offer.version)) return true;
    if (!offer.build || order.builds.Rank(*offer.build)) return false;
    unfit.insert(absl::StrCat(UpstreamVersion(offer.version), " is for ", offer.build->ToString()));
    return true;
  });
  const auto rank = [&](const Offer& offer) {
    return std::pair(!offer.build, order.builds.Rank(offer.build.value_or(Build{})));
  };
  std::ranges::stable_sort(offers, [&](const Offer& a, const Offer& b) {
    const int age = CompareVersions(UpstreamVersion(a.version), UpstreamVersion(b.version));
    return age != 0 ? age > 0 : rank(a) < rank(b);
  });
  std::set<std::string> opened;  // a series' unlabelled wheels are all of one build, and large
  for (const Offer& offer : offers) {
    if (!offer.build && !opened.insert(SeriesOf(offer.version)).second) continue;
    absl::StatusOr<Download> download = installer.Fetch(offer);
    if (!absl::IsFailedPrecondition(download.status())) return download;
    unfit.insert(absl::StrCat(offer.version, " will not do: ", download.status().message()));
  }
  return absl::NotFoundError(absl::StrCat(
      "torch ", order.setting.version(), " is not offered in ", order.builds.ToString(),
      unfit.empty() ? "" : absl::StrCat(" (", Abbreviate(absl::StrJoin(unfit, "; "), 600), ")"),
      "; name another index, folder, version or build"));
}

// The steps. Each reads the environment anew, since an earlier one may have changed it.
struct Installation {
  Order order;
  std::string tool;
  uint32_t user = 0;

  std::string Scratch() const { return "/var/cache/lockstep/pytorch/" + KeyOf(order.environment); }
  // Tells of a finished download. It lies beside that, out of the owner's reach.
  std::string Receipt() const { return Scratch() + ".receipt"; }

  // Of all that a download was chosen by.
  std::string Fingerprint() const {
    const auto list = [](const auto& packages) {
      return absl::StrJoin(packages, " ", absl::PairFormatter("="));
    };
    return Sha256(absl::StrJoin(
        {order.setting.SerializeAsString(), order.builds.ToString(), absl::StrCat(tool, user),
         list(order.environment.distributions), list(order.environment.conda_packages)},
        "\n"));
  }

  absl::Status Refresh(const FileReader& files) {
    ASSIGN_OR_RETURN(order.environment, Environment::Read(files, order.environment.path));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Installer>> InstallerOf(const Owner& owner) const {
    if (tool == kConda) return NewConda(order, owner);
    return NewPip(order, owner, Scratch());
  }

  absl::Status Create(const Host& host, HostWriter& writer) const {
    const std::string marker = StatePath(order.environment, ".creating");
    ASSIGN_OR_RETURN(const Owner owner, Owner::Become(user, Scratch(), host, writer));
    ASSIGN_OR_RETURN(const auto installer, InstallerOf(owner));
    RETURN_IF_ERROR(writer.files->Write(marker, tool, {}));
    RETURN_IF_ERROR(owner.MakeDirectory(order.environment.path));
    RETURN_IF_ERROR(installer->Create());
    return writer.files->Remove(marker);
  }

  absl::Status Fetch(const Host& host, HostWriter& writer) {
    RETURN_IF_ERROR(writer.files->Remove(Receipt()));
    RETURN_IF_ERROR(RemoveTree(Scratch(), host.files(), *writer.files));
    RETURN_IF_ERROR(Refresh(host.files()));
    ASSIGN_OR_RETURN(const Owner owner, Owner::Become(user, Scratch(), host, writer));
    ASSIGN_OR_RETURN(const auto installer, InstallerOf(owner));
    ASSIGN_OR_RETURN(const Download download, FetchBest(order, *installer));
    RETURN_IF_ERROR(Refresh(host.files()));
    std::vector<std::string> changed;
    for (const auto& [name, version] : download.packages) {
      const auto old = order.environment.distributions.find(name);
      if (version.empty() ||
          (old != order.environment.distributions.end() && old->second != version))
        changed.push_back(name);
    }
    return writer.files->Write(
        Receipt(),
        absl::StrCat("fingerprint=", Fingerprint(), "\nhandle=", Printable(download.handle),
                     "\nchanges=", Printable(absl::StrJoin(changed, ", ")), "\n"),
        {});
  }

  absl::Status Install(const std::string& handle, const Host& host, HostWriter& writer) const {
    ASSIGN_OR_RETURN(const Owner owner, Owner::Become(user, Scratch(), host, writer));
    ASSIGN_OR_RETURN(const auto installer, InstallerOf(owner));
    RETURN_IF_ERROR(writer.files->Remove(Receipt()));
    RETURN_IF_ERROR(writer.files->Write(UnfinishedMarker(order.environment), tool, {}));
    RETURN_IF_ERROR(installer->Install(handle));
    RETURN_IF_ERROR(writer.files->Remove(UnfinishedMarker(order.environment)));
    return MakeLoadable(host, writer);
  }

  absl::Status MakeLoadable(const Host& host, HostWriter& writer) const {
    ASSIGN_OR_RETURN(const Environment now,
                     Environment::Read(host.files(), order.environment.path));
    for (const Torch& torch : now.torches) {
      ASSIGN_OR_RETURN(const auto request, FindStackRequest(host.files(), torch));
      if (!request || !RefusesStackRequests(host.packages().Database().value_or(PackageDatabase())))
        continue;
      ASSIGN_OR_RETURN(const Owner owner, Owner::Become(user, Scratch(), host, writer));
      RETURN_IF_ERROR(Withdraw(*request, now, owner));
    }
    return RemoveTree(Scratch(), host.files(), *writer.files);
  }
};

// A conda environment takes wheels too, and a torch is replaced by the tool that installed it.
std::string ToolFor(const Order& order, const FileReader& files) {
  const Environment& environment = order.environment;
  const v1::Pytorch& setting = order.setting;
  if (environment.kind == Kind::kVenv) return kPip;
  if (environment.kind != Kind::kConda) return IsCondaProgram(setting.python()) ? kConda : kPip;
  if (const auto tool = files.Read(UnfinishedMarker(environment)); tool.ok()) return *tool;
  if (environment.conda_packages.contains("pytorch")) return kConda;
  if (!environment.torches.empty()) return kPip;
  if (setting.has_folder())
    return files.Exists(JoinPath(setting.folder(), "noarch/repodata.json")) ? kConda : kPip;
  const auto has = [&](string_view part) { return absl::StrContains(setting.index(), part); };
  return has(kBuildPlaceholder) || has("/simple") || has("/whl") ? kPip : kConda;
}

// Whose the environment is, or is to be. Nothing if root must keep out of it.
absl::StatusOr<std::optional<uint32_t>> UserOf(const Order& order, bool is_new, Observer& observer,
                                               Assessment& assessment) {
  const Environment& environment = order.environment;
  if (!environment.way.ok()) {
    assessment.Obstructed(environment.way.message());
    return std::nullopt;
  }
  std::optional<uint32_t> user;
  if (is_new && order.setting.has_owner()) {
    const auto number = observer.AccountNumber(AccountKind::kUser, order.setting.owner());
    if (absl::IsNotFound(number.status())) {
      assessment.Obstructed("there is no user ", order.setting.owner(), " to own it; add the user");
      return std::nullopt;
    }
    ASSIGN_OR_RETURN(user, number);
  }
  std::vector<std::string> places;
  for (string_view path = environment.path; path != "/"; path = Parent(path))
    places.emplace_back(path);
  places.insert(places.end(), environment.sites.begin(), environment.sites.end());
  places.push_back(JoinPath(environment.path, "bin"));
  for (const std::string& place : places) {
    const absl::StatusOr<FileInfo> info = observer.files().Stat(place);
    if (absl::IsNotFound(info.status())) continue;
    RETURN_IF_ERROR(info.status());
    if (!user) user = info->owner;
    if (user == 0U && info->owner != 0) {
      assessment.Obstructed("installing would run as root what user ", info->owner,
                            " can change through ", place, "; give ", environment.path,
                            " to that user, or that directory to root");
      return std::nullopt;
    }
    if (user == 0U && LetsOthersIn(*info, /*is_above=*/IsBelow(environment.path, place))) {
      assessment.Obstructed("installing would run as root what others can change through ", place,
                            "; give ", environment.path, " to a user, or run chmod go-w on that");
      return std::nullopt;
    }
  }
  return user.value_or(0);
}

}  // namespace

std::string UnfinishedMarker(const Environment& environment) {
  return StatePath(environment, ".installing");
}

absl::Status AssessLoading(Order order, Observer& observer, Assessment& assessment) {
  bool is_refused = false;
  for (const Torch& torch : order.environment.torches) {
    ASSIGN_OR_RETURN(const auto request, FindStackRequest(observer.files(), torch));
    if (!request || absl::IsNotFound(observer.Packages().status())) continue;
    ASSIGN_OR_RETURN(const PackageDatabase* packages, observer.Packages());
    if (!RefusesStackRequests(*packages)) continue;
    assessment.Drifted("it cannot be imported: ", request->library,
                       " asks for an executable stack, which glibc refuses from 2.41 on");
    is_refused = true;
  }
  if (!is_refused) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto user, UserOf(order, false, observer, assessment));
  if (!user) return absl::OkStatus();
  const std::string summary = "clear torch's executable-stack flag in " + order.environment.path;
  const Installation job{.order = std::move(order), .user = *user};
  // Jobs may have it loaded: with glibc's tunable, or on another node.
  assessment.changes.push_back({.stage = Stage::kRunning,
                                .summary = summary,
                                .disruption = v1::DISRUPTION_RESTART,
                                .action = Step{std::bind_front(&Installation::MakeLoadable, job)}});
  return absl::OkStatus();
}

absl::Status PlanInstallation(Order order, Observer& observer, Assessment& assessment) {
  const FileReader& files = observer.files();
  Installation job{std::move(order)};
  const Environment& environment = job.order.environment;
  const bool is_new =
      environment.kind == Kind::kMissing ||
      (environment.torches.empty() && files.Exists(StatePath(environment, ".creating")));
  if (!is_new && environment.kind == Kind::kOther) {
    assessment.Obstructed(
        environment.path,
        " is neither a venv nor a conda environment, so nothing is installed there");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto user, UserOf(job.order, is_new, observer, assessment));
  if (!user) return absl::OkStatus();
  job.user = *user;
  job.tool = ToolFor(job.order, files);

  const std::string what = absl::StrCat("torch ", job.order.setting.version());
  const auto plan = [&](Stage stage, std::string summary, auto run) -> Change& {
    return assessment.changes.emplace_back(Change{.stage = stage,
                                                  .summary = std::move(summary),
                                                  .disruption = v1::DISRUPTION_NONE,
                                                  .action = Step{std::move(run)}});
  };
  if (is_new) {
    plan(Stage::kFiles,
         absl::StrCat("create the ", job.tool == kConda ? "conda environment " : "venv ",
                      environment.path),
         std::bind_front(&Installation::Create, job));
  }
  ASSIGN_OR_RETURN(std::vector<Assignment> receipt, ReadAssignments(files, {job.Receipt()}));
  const auto noted = [&](string_view key) {
    const Assignment* line = LastOf(receipt, key);
    return line != nullptr ? line->value : "";
  };
  if (is_new || noted("fingerprint") != job.Fingerprint()) {
    receipt.clear();
    plan(Stage::kBoot, absl::StrCat("download ", what, " for ", environment.path),
         std::bind_front(&Installation::Fetch, job))
        .after = job.order.builds.ToString();
  }
  // What else it changes is known once the download has been resolved.
  const std::string changes = environment.torches.empty() ? noted("changes") : "";
  Change& install = plan(Stage::kRunning,
                         absl::StrCat("install ", what, " in ", environment.path, " with ",
                                      job.tool, changes.empty() ? "" : ", which changes ", changes),
                         std::bind_front(&Installation::Install, job, noted("handle")));
  install.before = assessment.observed;
  install.after = job.order.setting.version();
  if (!environment.torches.empty() || !changes.empty()) install.disruption = v1::DISRUPTION_RESTART;
  return absl::OkStatus();
}

}  // namespace lockstep::pytorch
