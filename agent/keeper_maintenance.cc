// The part of the Keeper that only the controller's orders and questions reach.
#include <algorithm>

#include "agent/keeper.h"
#include "core/base/enum_names.h"
#include "core/base/status.h"
#include "core/engine/need.h"
#include "core/resources/journal.h"
#include "core/resources/package_plan.h"
#include "core/stack/processes.h"
#include "plugins/plugins.h"

namespace lockstep {

v1::Plan Keeper::Foresee(const v1::Assignment& assignment, const LayerSet& layers) const {
  v1::Plan plan;
  if (absl::StatusOr<Desired> desired = MergeHere(assignment, layers); desired.ok()) {
    Survey survey(*std::move(desired), AllPlugins(), environment_.machine.host(),
                  Survey::Watching::kNo);
    survey.set_diskless(assignment_.diskless());
    survey.Assess(survey.All());
    plan = PlanOf(survey);
  } else {
    plan.add_obstacles(Printable(desired.status().message()));
  }
  if (status_.audit_only()) plan.add_obstacles("it is pinned to audit");
  if (status_.has_pause()) plan.add_obstacles("its repairs are paused");
  return plan;
}

void Keeper::LookNow() {
  disturbance_.everything = true;
  Pass();
}

absl::Status Keeper::MayChange() {
  if (survey_ == nullptr) return absl::FailedPreconditionError("it has no manifest");
  const std::optional<Verdict> halt = Halt();
  return halt ? absl::FailedPreconditionError(halt->detail) : absl::OkStatus();
}

absl::Status Keeper::Prepare() {
  ASSIGN_OR_RETURN(const HostWriter writer, environment_.machine.OpenWriter());
  environment_.progress.Begin("prepare a maintenance");
  return lockstep::Prepare(*survey_, *writer.packages);
}

absl::Status Keeper::Undo(const std::vector<PackageStep>& steps) {
  const Host& host = environment_.machine.host();
  ASSIGN_OR_RETURN(HostWriter writer, environment_.machine.OpenWriter());
  ASSIGN_OR_RETURN(const Journal lock,
                   Journal::Open(host.files(), *writer.files, environment_.clock));
  environment_.progress.Begin("go back to the kept packages");
  absl::Status status = KeepingHolds(host, writer, [&] { return writer.packages->Undo(steps); });

  v1::Repair repair;
  repair.set_id("packages");
  repair.set_summary("take back the changes of " + Count(steps.size(), "package"));
  repair.set_disruption(v1::DISRUPTION_RESTART);
  repair.set_outcome(status.ok() ? v1::Repair::OUTCOME_DONE : v1::Repair::OUTCOME_FAILED);
  repair.set_error(Abbreviate(Printable(status.message()), 1000));
  OnRepair(repair);
  return status;
}

absl::Status Keeper::RepairWithPermit(TransactionHook before_transaction) {
  const v1::Need needed = need_;
  restraint_.Forget();
  permit_ = std::move(before_transaction);
  LookNow();
  permit_ = nullptr;
  RequestFullPass();  // for its new facts

  Survey::Scope undone = survey_->All();
  std::erase_if(undone, [&](const Survey::Item* item) {
    return !item->verdict || std::ranges::count(needed.ids(), item->setting->id) == 0;
  });
  const auto is_blocked = [](const Survey::Item* item) {
    return StateOf(*item) == v1::STATE_BLOCKED;
  };
  if (absl::Status idle = RequireIdleGpus(environment_.machine.host().files());
      absl::IsUnavailable(idle) && std::ranges::any_of(undone, is_blocked)) {
    // A job began meanwhile, so the rest needs another permit.
    restraint_.Forget();
    LookNow();
    return idle;
  }
  // What was not even tried may only be waiting for the reboot.
  for (const Survey::Item* item : undone) {
    if (item->verdict->retry >= Verdict::Retry::kLater) {
      return absl::UnknownError(absl::StrCat(item->setting->id, " is ", NameOf(StateOf(*item)),
                                             ": ", item->verdict->detail));
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
