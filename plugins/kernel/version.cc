#include "plugins/kernel/version.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/resources/kernel_arguments.h"
#include "core/resources/kernel_packages.h"
#include "core/resources/package.h"
#include "core/stack/grub.h"
#include "core/stack/kernel.h"
#include "core/stack/modules.h"
#include "core/stack/next_boot.h"

namespace lockstep {
namespace {

constexpr string_view kDropIn = "/etc/default/grub.d/zzz-lockstep-kernel.cfg";

absl::Status SetDefault(const std::string& kernel, const Host& host, HostWriter& writer) {
  const absl::StatusOr<GrubEntry> entry = GrubDefaultEntry(host.files());
  if (entry.ok() && !entry->is_from_defaults) {
    return writer.programs->Require(
        {.arguments = {kGrubby, "--set-default=/boot/vmlinuz-" + kernel}});
  }
  if (!GrubChoiceFor(host.files(), kernel).ok()) RETURN_IF_ERROR(RegenerateGrubMenu(writer));
  ASSIGN_OR_RETURN(const std::string choice, GrubChoiceFor(host.files(), kernel));
  if (!IsMadeOf(choice, "-+._/>~:"))
    return absl::FailedPreconditionError("GRUB's entry has the odd id " + Quote(choice));
  RETURN_IF_ERROR(writer.files->Write(
      kDropIn, absl::StrCat("# Written by Lockstep.\nGRUB_DEFAULT='", choice, "'\n"), {}));
  return RegenerateGrubMenu(writer);
}

void PlanDefault(const std::string& kernel, const std::string& now, Observer& observer,
                 Assessment& assessment) {
  const absl::StatusOr<GrubEntry> entry = GrubDefaultEntry(observer.files());
  if (entry.ok() && !entry->is_from_defaults && !observer.files().Exists(kGrubby))
    return assessment.Obstructed("choosing a boot entry needs grubby; install it");
  if (absl::IsNotFound(entry.status())) {
    return assessment.Obstructed("there is no GRUB menu in which to choose ", kernel,
                                 "; install GRUB, or remove ", now);
  }
  assessment.changes.push_back(
      {.stage = Stage::kBoot,
       .summary = absl::StrCat("make ", kernel, " the boot default"),
       .before = now,
       .after = kernel,
       .disruption = v1::DISRUPTION_REBOOT,
       .action = Step{.run = std::bind_front(SetDefault, kernel), .path = std::string(kDropIn)}});
}

absl::Status PlanInstall(const VersionSpec& wanted, Observer& observer, Assessment& assessment) {
  if (absl::IsNotFound(observer.Packages().status())) return absl::OkStatus();
  RETURN_IF_ERROR(ClaimFinished({}, true, observer, assessment));
  const auto resolve = [wanted](const Host& host, PackageTransaction& transaction) {
    return OrderKernel(host, wanted, transaction);
  };
  assessment.changes.push_back({.stage = Stage::kPackages,
                                .summary = "install the kernel " + wanted.ToString(),
                                .before = assessment.observed,
                                .after = wanted.ToString(),
                                .disruption = v1::DISRUPTION_REBOOT,
                                .action = PackageSet{kStackFamily, resolve}});
  return absl::OkStatus();
}

// `next` and `running` are empty where there is no such kernel.
absl::Status PlanRepair(const VersionSpec& wanted, const std::string& next,
                        const std::string& running, Observer& observer, Assessment& assessment) {
  ASSIGN_OR_RETURN(std::vector<std::string> kernels, InstalledKernels(observer.files()));
  const bool can_fall_back = std::ranges::count(kernels, running) > 0;
  if (can_fall_back) kernels.insert(kernels.begin(), running);
  if (!next.empty()) kernels.insert(kernels.begin(), next);
  const auto target =
      std::ranges::find_if(kernels, [&](const std::string& each) { return wanted.Matches(each); });
  if (target == kernels.end()) return PlanInstall(wanted, observer, assessment);

  if (observer.Packages().ok()) {
    ASSIGN_OR_RETURN(const auto members, KernelMembers(*target, observer));
    RETURN_IF_ERROR(ClaimFinished(members, false, observer, assessment));
    ClaimHeld(members, observer, assessment);
  }
  // Where nothing is about to change, gpu.driver judges the driver's module.
  const bool switches = *target != (observer.runs() ? running : next);
  ASSIGN_OR_RETURN(const auto missing, switches ? MissingModules(observer.files(), *target)
                                                : std::vector<std::string>());
  if (missing.empty()) {
    if (*target != next) PlanDefault(*target, next, observer, assessment);
    return absl::OkStatus();
  }
  assessment.Drifted(*target, " must not boot while it lacks ",
                     Abbreviate(absl::StrJoin(missing, ", "), 200));
  // Installing a newer kernel makes it the default by itself. That is undone before anything is
  // tried that could fail.
  if (*target == next && can_fall_back) {
    PlanDefault(running, next, observer, assessment);
  } else if (UsesDkms(observer.files())) {
    PlanDkmsBuild(*target, observer, assessment);
  } else {
    assessment.Obstructed("install those modules for it");
  }
  return absl::OkStatus();
}

// With no GRUB, the newest kernel is taken to boot, so the folders that list them decide.
std::vector<std::string> SourcesOfNextBoot(const FileReader& files) {
  const absl::StatusOr<GrubEntry> entry = GrubDefaultEntry(files);
  if (entry.ok()) return entry->sources;
  return {"/boot", "/lib/modules", "/usr/lib/modules"};
}

// What people edit to choose a kernel by hand.
std::vector<std::string> Choosers(const FileReader& files) {
  const std::string folder(Parent(kDropIn));
  std::vector<std::string> paths = {"/etc/default/grub", folder};
  for (const std::string& name : files.List(folder).value_or(std::vector<std::string>()))
    paths.push_back(JoinPath(folder, name));
  // Where grubby keeps its choice. Other writers of it cost a cause, but never give a wrong one.
  paths.emplace_back("/boot/grub2/grubenv");
  return paths;
}

// Where a boot server decides the next kernel.
absl::Status AssessRunningAlone(const VersionSpec& wanted, const FileReader& files,
                                Assessment& assessment) {
  ASSIGN_OR_RETURN(assessment.observed, RunningKernel(files));
  if (!wanted.Matches(assessment.observed))
    assessment.AwaitsReboot(assessment.observed, " is running");
  return absl::OkStatus();
}

}  // namespace

absl::Status AssessKernelVersion(const std::string& version, Observer& observer,
                                 Assessment& assessment) {
  ASSIGN_OR_RETURN(const VersionSpec wanted, VersionSpec::Parse(version));
  const FileReader& files = observer.files();
  if (observer.diskless()) return AssessRunningAlone(wanted, files, assessment);

  const absl::StatusOr<NextBootKernel> next = FindNextBootKernel(files);
  const bool next_is_right = next.ok() && wanted.Matches(next->release);
  const bool is_bare = absl::IsNotFound(next.status()) && !observer.runs();
  if (next.ok()) {
    assessment.observed = next->release;
    assessment.Find(next_is_right ? v1::STATE_OK : v1::STATE_DRIFTED, "the next boot runs ",
                    next->release, " (", next->reason, ")");
  } else if (is_bare) {
    assessment.observed = "none";
    assessment.Drifted(next.status().message());
  } else {
    assessment.Unknown("cannot tell what boots next: ", next.status().message());
  }

  ASSIGN_OR_RETURN(const std::string running, observer.runs() ? RunningKernel(files) : "");
  if (observer.runs()) {
    if (!wanted.Matches(running) || assessment.state != v1::STATE_DRIFTED)
      assessment.observed = running;
    if (wanted.Matches(running)) {
      assessment.Remark(running, " is running");
    } else if (next_is_right && BootedWith(files, SourcesOfNextBoot(files))) {
      assessment.Drifted(running, " is running, though it started after ", next->release,
                         " was chosen; find what boots this machine instead");
    } else if (next_is_right) {
      assessment.AwaitsReboot(running, " is running, until a reboot");
    } else {
      assessment.Drifted(running, " is running");
    }
  }
  if (!next.ok() && !is_bare) return absl::OkStatus();
  if (!next_is_right) {
    SuspectNewest(wanted, next.ok() ? next->release : "", PackagedKernels, Choosers(files),
                  observer, assessment);
  }
  return PlanRepair(wanted, next.ok() ? next->release : "", running, observer, assessment);
}

}  // namespace lockstep
