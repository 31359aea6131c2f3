#include "agent/keeper.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/engine/local_controls.h"
#include "core/engine/need.h"
#include "core/manifest/revision.h"
#include "core/manifest/waive.h"
#include "core/stack/facts.h"
#include "core/stack/processes.h"
#include "plugins/capture.h"
#include "plugins/plugins.h"

namespace lockstep {
namespace {

// Something that keeps touching a watched file, to no effect, must not cost a core.
constexpr int kIdlePassesBeforeSlowing = 20;
constexpr absl::Duration kSlowedPace = absl::Milliseconds(250);
constexpr absl::Duration kQuiet = absl::Seconds(1);
constexpr absl::Duration kWorkloadInterval = absl::Seconds(10);

}  // namespace

Keeper::Keeper(const Environment& environment, const AgentOptions& options, Executor& executor,
               Reporter& reporter, std::function<void()> on_news)
    : environment_(environment),
      options_(options),
      executor_(executor),
      reporter_(reporter),
      on_news_(std::move(on_news)),
      jitter_(options.run),
      restraint_(environment.clock, executor,
                 [this](const std::string& id) {
                   due_.insert(id);
                   SchedulePass();
                 }),
      witness_(environment_, executor) {}

void Keeper::Start() {
  environment_.watcher.Listen(
      [this](Disturbance disturbance) { OnDisturbance(std::move(disturbance)); });
  RequestFullPass();
  ScheduleFullPass();
}

absl::Status Keeper::Adopt(const v1::Assignment& assignment, LayerSet layers,
                           const std::function<absl::Status()>& commit) {
  const bool conditional = std::ranges::any_of(
      layers.layers, [](const v1::Layer& layer) { return !layer.when().empty(); });
  if (conditional) RefreshFacts();
  ASSIGN_OR_RETURN(Desired desired, MergeHere(assignment, layers));
  RETURN_IF_ERROR(commit());
  assignment_ = assignment;
  conditional_layers_ = conditional ? std::optional(std::move(layers)) : std::nullopt;
  Install(std::move(desired));
  RequestFullPass();
  return absl::OkStatus();
}

absl::StatusOr<Desired> Keeper::MergeHere(const v1::Assignment& assignment,
                                          const LayerSet& layers) const {
  const Labels labels(assignment.labels().begin(), assignment.labels().end());
  Diagnostics diagnostics;
  std::optional<Desired> desired =
      MergeFor(layers.layers, layers.attachments, assignment.node(), labels, facts_, diagnostics);
  if (desired) Validate(*desired, diagnostics);
  if (!desired || diagnostics.has_errors()) return diagnostics.ToStatus();
  Waive(assignment.waived(), *desired);
  return *std::move(desired);
}

void Keeper::Install(Desired desired) {
  survey_ = std::make_unique<Survey>(std::move(desired), AllPlugins(), environment_.machine.host(),
                                     Survey::Watching::kYes);
  survey_->set_diskless(assignment_.diskless());
  status_.clear_failure();
  restraint_.Forget();
  environment_.watcher.Forget();
}

void Keeper::RefreshFacts() {
  Facts facts = GatherFacts(environment_.machine.host());
  if (std::exchange(facts_, std::move(facts)) == facts_) return;
  if (!conditional_layers_) return;
  absl::StatusOr<Desired> desired = MergeHere(assignment_, *conditional_layers_);
  if (desired.ok()) return Install(*std::move(desired));
  status_.set_failure("its facts have changed, and its layers no longer merge: " +
                      Abbreviate(Printable(desired.status().message()), 800));
  environment_.log.Error(status_.failure());
}

void Keeper::RefreshCapture() {
  Capture capture = CaptureWithPlugins(environment_.machine.host());
  // A BMC is matched to its host by this, which one failed reading must not undo.
  if (status_.parts().contains("system"))
    capture.parts.emplace("system", status_.parts().at("system"));
  const Facts facts = AllFacts(facts_, capture);
  *status_.mutable_facts() = {facts.begin(), facts.end()};
  *status_.mutable_parts() = {capture.parts.begin(), capture.parts.end()};
}

bool Keeper::RefreshControls() {
  const FileReader& files = environment_.machine.host().files();
  const bool pinned = options_.audit_only || IsPinnedToAudit(files);
  const absl::Time now = environment_.clock.Now();
  const std::optional<v1::Pause> pause = ReadPause(files, now);
  const bool pause_changed = Describe(pause.value_or(v1::Pause())) != Describe(status_.pause());
  if (pinned == status_.audit_only() && !pause_changed) return false;

  status_.set_audit_only(pinned);
  status_.clear_pause();
  if (pause) *status_.mutable_pause() = *pause;
  if (pause && pause_changed) {
    executor_.PostAfter(FromProto(pause->until()) - now + absl::Milliseconds(100),
                        [this] { SchedulePass(); });
  }
  return true;
}

void Keeper::OfferMembers(const v1::ControllerMessage::Members& members) {
  membership_.Offer(members);
  SchedulePass();
}

void Keeper::SetFreeze(const v1::Freeze& freeze) {
  freeze_ = freeze;
  if (survey_ != nullptr) RequestFullPass();
}

void Keeper::RequestFullPass() { OnDisturbance({.everything = true}); }

void Keeper::OnDisturbance(Disturbance disturbance) {
  disturbance_.paths.merge(disturbance.paths);
  disturbance_.units.merge(disturbance.units);
  disturbance_.all_units |= disturbance.all_units;
  disturbance_.everything |= disturbance.everything;
  SchedulePass();
}

void Keeper::ScheduleFullPass() {
  executor_.PostAfter(jitter_.Around(options_.interval, 0.2), [this] {
    RequestFullPass();
    ScheduleFullPass();
  });
}

void Keeper::SchedulePass() {
  if (std::exchange(pass_scheduled_, true)) return;
  if (environment_.clock.Now() - last_pass_ > kQuiet) idle_passes_ = 0;
  executor_.PostAfter(idle_passes_ > kIdlePassesBeforeSlowing ? kSlowedPace : absl::ZeroDuration(),
                      [this] { Pass(); });
}

void Keeper::WatchWorkload() {
  if (need_.ids().empty() || std::exchange(workload_watched_, true)) return;
  executor_.PostAfter(kWorkloadInterval, [this] {
    workload_watched_ = false;
    workload_ = Workload::Of(environment_.machine.host());
    on_news_();
    WatchWorkload();
  });
}

void Keeper::Pass() {
  pass_scheduled_ = false;
  Disturbance disturbance = std::exchange(disturbance_, {});
  std::set<std::string> due = std::exchange(due_, {});
  // New members are new orders, and letting each in is no fight.
  if (membership_.Settle(assignment_.generation())) {
    restraint_.Forget("firewall");
    due.insert("firewall");
  }
  if (disturbance.everything) {
    RefreshFacts();
    RefreshCapture();
    workload_ = Workload::Of(environment_.machine.host());
    const std::set<std::string> addresses = membership_.OwnAddresses();
    status_.mutable_addresses()->Assign(addresses.begin(), addresses.end());
  }
  environment_.watcher.Watch({.paths = {std::string(kAuditPinPath), std::string(kPausePath),
                                        absl::StrCat(kPublishersPath, "/")}});
  disturbance.everything |= RefreshControls();
  status_.set_pins_publishers(!ReadPins(environment_.machine.host().files()).empty());
  reporter_.ReportStatus(status_);

  if (survey_ != nullptr) {
    const bool eventful = Tend(survey_->Affected(disturbance, due), disturbance.everything);
    idle_passes_ = eventful ? 0 : idle_passes_ + 1;
    need_ = NeedOf(*survey_);
    WatchWorkload();
    // A pass over layers that no longer apply does not count.
    if (disturbance.everything && status_.failure().empty()) {
      last_full_pass_ = {last_full_pass_ ? last_full_pass_->serial + 1 : 1,
                         assignment_.generation(), environment_.clock.Now()};
    }
  }
  last_pass_ = environment_.clock.Now();
  on_news_();
}

bool Keeper::Tend(const Survey::Scope& scope, bool full) {
  survey_->Assess(scope);
  for (Survey::Item* item : scope) item->verdict.reset();
  attempted_.clear();
  if (!status_.audit_only()) {
    const RepairOrder order{
        .allowed = permit_ ? v1::DISRUPTION_REBOOT : v1::DISRUPTION_NONE,
        .how_to_allow =
            "it waits for a maintenance (see lockstep rollout status), or for lockstep apply "
            "--allow "};
    Repair(*survey_, scope, order,
           {environment_.machine, environment_.clock, environment_.progress, *this});
  }
  for (const Survey::Item* item : scope) {
    restraint_.Record(*item, attempted_.contains(item));
    if (environment_.watcher.Watch(item->reads)) due_.insert(item->goal.id);
    // An agent that only audits leaves an operator's trial to the operator.
    if (item->goal.id == "firewall" && item->setting->mode == v1::MODE_ENFORCE &&
        !status_.audit_only()) {
      witness_.Look();
    }
  }
  if (!due_.empty()) SchedulePass();

  const bool changed = !full && reporter_.ReportResults(scope);
  if (full) reporter_.ReportAllResults(survey_->All());
  // Even that last report may have pushed earlier ones out of the spool.
  if (reporter_.owes_everything()) reporter_.ReportAllResults(survey_->All());
  return changed || full || !attempted_.empty();
}

std::optional<Verdict> Keeper::Halt() {
  // A run can be long, and someone may have paused it meanwhile.
  if (RefreshControls()) RequestFullPass();
  if (status_.audit_only()) return Verdict{.detail = "this node is pinned to audit"};
  if (status_.has_pause()) return Verdict{.detail = "repairs are " + Describe(status_.pause())};
  if (freeze_.has_time()) {
    return Verdict{.detail = absl::StrCat("the fleet was frozen by ", freeze_.actor(), ": ",
                                          freeze_.reason())};
  }
  if (!status_.failure().empty()) return Verdict{.detail = status_.failure()};
  if (permit_) {
    const absl::Status idle = RequireIdleGpus(environment_.machine.host().files());
    if (absl::IsUnavailable(idle)) return Verdict{.detail = std::string(idle.message())};
  }
  return std::nullopt;
}

std::optional<Verdict> Keeper::Restrain(const Survey::Item& item) { return restraint_.Check(item); }

void Keeper::OnChanging(const Survey::Scope& items) {
  // The drift goes on record before its repair hides it. A retry has nothing new to say.
  Survey::Scope fresh;
  for (Survey::Item* item : items) {
    if (attempted_.insert(item).second && !reporter_.ReportedFailed(*item)) fresh.push_back(item);
  }
  reporter_.ReportResults(fresh);
  on_news_();
}

absl::Status Keeper::OnTransaction(const std::vector<PackageStep>& steps, PackageWriter& packages) {
  return permit_ ? permit_(steps, packages) : absl::OkStatus();
}

void Keeper::OnRepair(const v1::Repair& repair) { reporter_.ReportRepair(repair); }

}  // namespace lockstep
