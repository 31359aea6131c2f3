#include "core/engine/stage_runner.h"

#include <algorithm>
#include <map>

#include "core/base/status.h"
#include "core/engine/preview.h"
#include "core/resources/file.h"
#include "core/resources/package_plan.h"
#include "core/resources/preflight.h"

namespace lockstep {
namespace {

std::string PathOf(const Change& change) {
  if (const Edit* edit = std::get_if<Edit>(&change.action)) return edit->path;
  const Step* step = std::get_if<Step>(&change.action);
  return step != nullptr ? step->path : "";
}

}  // namespace

std::vector<absl::Status> StageRunner::Run(const std::vector<Task>& tasks) {
  const absl::Status begun = Begin(tasks);
  std::vector<absl::Status> outcomes;
  std::map<std::string, absl::Status> shared;  // by a step's key, or an edit's path
  for (const Task& task : tasks) {
    const Step* step = std::get_if<Step>(&task.change.action);
    const std::string key = step != nullptr ? step->key : PathOf(task.change);
    absl::Status outcome = begun;
    if (const auto done = shared.find(key); done != shared.end()) {
      outcome = done->second;
    } else if (begun.ok()) {
      means_.progress.Begin(task.change.summary);
      outcome = step != nullptr ? RunStep(*step) : RunEdits(key, tasks);
      if (!key.empty()) shared[key] = outcome;
    }
    Report(task, outcome);
    outcomes.push_back(std::move(outcome));
  }
  // If this fails, the next run takes the stage for interrupted, and only looks again.
  journal_.End().IgnoreError();
  return outcomes;
}

absl::Status StageRunner::Run(const ScreenedPackages& packages) {
  const auto removal = [](const PackageStep& step) { return step.to.empty(); };
  const size_t removals = std::ranges::count_if(packages.steps, removal);
  absl::Status outcome;
  if (removals < packages.steps.size()) {
    means_.progress.Begin("download " + Count(packages.steps.size() - removals, "package"));
    outcome = writer_.packages->Download(packages.transaction);
  }
  // A download can take long enough for someone to change their mind.
  if (const std::optional<Verdict> halt = means_.overseer.Halt())
    return absl::UnavailableError(halt->detail);
  // Or for a job to start.
  if (outcome.ok() && std::ranges::any_of(packages.accepted, IsPackageSet)) {
    RETURN_IF_ERROR(Preflight(survey_.host(), packages.transaction, packages.steps));
    RETURN_IF_ERROR(CheckJobs(survey_.host(), packages.steps));
  }
  if (outcome.ok()) outcome = means_.overseer.OnTransaction(packages.steps, *writer_.packages);
  if (outcome.ok()) outcome = Begin(packages.accepted);
  if (outcome.ok()) {
    means_.progress.Begin("change " + Count(packages.steps.size(), "package"));
    outcome = CommitKeepingHolds(packages.transaction, removals > 0, survey_.host(), writer_);
  }
  for (const Task& task : packages.accepted) Report(task, outcome);
  journal_.End().IgnoreError();
  return outcome;
}

absl::Status StageRunner::Begin(const std::vector<Task>& tasks) {
  v1::Journal intent;
  for (const auto& [item, change] : tasks) {
    *intent.add_in_flight() = Describe(survey_, *item, change);
    if (std::string path = PathOf(change); !path.empty())
      intent.add_paths_in_flight(std::move(path));
    for (const UnitState& unit : change.outdates) {
      v1::Journal::OwedRestart& owed = *intent.add_owed_restarts();
      owed.set_id(item->goal.id);
      owed.set_unit(unit.name);
      if (unit.runtime) owed.set_invocation(unit.runtime->invocation);
    }
  }
  return journal_.Begin(intent);
}

void StageRunner::Report(const Task& task, const absl::Status& outcome) {
  v1::Repair repair = Describe(survey_, *task.item, task.change);
  repair.set_outcome(outcome.ok() ? v1::Repair::OUTCOME_DONE : v1::Repair::OUTCOME_FAILED);
  repair.set_error(Abbreviate(Printable(outcome.message()), 1000));
  means_.overseer.OnRepair(repair);
}

absl::Status StageRunner::RunStep(const Step& step) {
  if (!step.path.empty()) RETURN_IF_ERROR(journal_.KeepCopy(step.path));
  return step.run(survey_.host(), writer_);
}

absl::Status StageRunner::RunEdits(const std::string& path, const std::vector<Task>& tasks) {
  RETURN_IF_ERROR(journal_.KeepCopy(path));
  // Read as late as can be, so that nobody's edit since the plan is lost.
  ASSIGN_OR_RETURN(std::string text, ReadForEditing(survey_.host().files(), path));
  for (const Task& task : tasks) {
    const Edit* edit = std::get_if<Edit>(&task.change.action);
    if (edit == nullptr || edit->path != path) continue;
    ASSIGN_OR_RETURN(text, edit->editor(text));
  }
  return writer_.files->Write(path, text, {});
}

}  // namespace lockstep
