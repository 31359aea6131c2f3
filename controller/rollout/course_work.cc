#include <array>

#include "absl/strings/str_join.h"
#include "controller/rollout/course.h"
#include "controller/rollout/moves.h"
#include "core/base/clock.h"
#include "core/manifest/result_ids.h"
#include "core/report/states.h"

namespace lockstep::rollout {
namespace {

using Maintenance = v1::Maintenance;
using Order = v1::Order;
using Outcome = v1::Outcome;

// A new driver may need a reboot before its GPUs can be set, and they another.
constexpr uint32_t kMostRounds = 3;
constexpr int kRepairsRemembered = 3;
// For modules, links and fabrics to come up after a boot.
constexpr absl::Duration kTimeToSettle = absl::Minutes(5);

bool HasNew(const std::vector<std::string>& ids, const Ids& known) {
  return std::ranges::any_of(ids, [&](const std::string& id) { return !Has(known, id); });
}

bool MayChangePackages(const std::string& id) {
  constexpr std::array kNever = {"files", "sysctl",  "services",    "bios",          "firewall",
                                 "ssh",   "memlock", "kernel.args", "kernel.modules"};
  return std::ranges::none_of(kNever, [&](const char* prefix) { return Covers(prefix, id); });
}

}  // namespace

bool Course::Apply() {
  const bool is_out = state().order().verb() == Order::VERB_APPLY;
  // Only the answer to a later order tells whether a permit that is out was used.
  if (IsCalledOff() && (node_->standing().outcome().order() != state().order().id() || !is_out))
    return Enter(Maintenance::PHASE_VERIFYING);
  const bool safe = WhyUndrained().empty() && WhyUntouchable().empty();
  if (!is_out && (!safe || !IsFresh(*node_))) return Enter(Maintenance::PHASE_DRAINING);
  const Needs needs = NeedsOf(scene_, node_);
  // With no scheduler, only the use of a permit shows that no job runs.
  const bool asks_first = node_.seat == nullptr && !state().disrupted() && !needs.to_stage.empty();
  if (!is_out && needs.to_apply.empty() && state().undo() == 0 && !asks_first)
    return Enter(Maintenance::PHASE_STAGING);

  const std::optional<Outcome> outcome = Ask(Order::VERB_APPLY, safe);
  if (!outcome) return Wait("applying " + absl::StrJoin(state().ids(), ", "));
  if (outcome->kind() == Outcome::KIND_REFUSED) {
    if (node_.seat == nullptr && !state().must_validate()) return GiveUp();
    return BearRefusal(*outcome, Maintenance::PHASE_DRAINING);
  }
  Edit().set_rounds(state().rounds() + 1);
  if (outcome->kind() == Outcome::KIND_INTERRUPTED) return AnotherRound(outcome->detail());
  Edit().clear_undo();
  if (outcome->kind() == Outcome::KIND_FAILED) return Fail(outcome->detail());
  return Enter(Maintenance::PHASE_STAGING);
}

bool Course::Stage() {
  if (HasErrand()) return AwaitErrand();
  if (IsCalledOff()) return Enter(Maintenance::PHASE_VERIFYING);
  if (!node_.connected || !IsFresh(*node_)) return Wait("waiting for its report");
  if (AwaitsBmc(*node_) && !scene_.IsOverdue(state().since(), scene_.policy.timeout))
    return Wait("its BMC is being audited");

  const Needs needs = NeedsOf(scene_, node_);
  if (!needs.to_apply.empty())
    return AnotherRound(absl::StrJoin(needs.to_apply, ", ") + " did not hold");
  if (std::string why = WhyUndrained(); !why.empty()) return Wait(std::move(why));
  if (std::string why = WhyUntouchable(); !why.empty()) return Stall(std::move(why));
  if (!state().staged() && HasNew(needs.to_stage, state().rebooted_for())) {
    Maintenance& maintenance = Edit();
    Include(needs.to_stage, *maintenance.mutable_ids());
    maintenance.set_errand(Maintenance::ERRAND_STAGE);
    maintenance.set_staged(true);
    maintenance.set_disrupted(true);
    maintenance.set_must_validate(true);
    AskBmc(node_);
    return Enter(Maintenance::PHASE_STAGING);
  }
  // What one reboot has not put right, another will not.
  if (!HasNew(needs.to_reboot, state().rebooted_for())) return Enter(Maintenance::PHASE_VERIFYING);
  Edit().set_boot_id(node_->agent().boot_id());
  return Enter(Maintenance::PHASE_REBOOTING);
}

bool Course::HasErrand() const {
  return state().errand() != Maintenance::ERRAND_UNSPECIFIED || !state().errand_failure().empty();
}

bool Course::AwaitErrand() {
  if (state().errand() == Maintenance::ERRAND_UNSPECIFIED)
    return Fail(std::exchange(*Edit().mutable_errand_failure(), ""));
  if (node_->has_bmc() && !scene_.IsOverdue(state().since(), scene_.policy.timeout)) {
    return Wait(state().errand() == Maintenance::ERRAND_STAGE ? "staging its BIOS settings"
                                                              : "withdrawing its BIOS settings");
  }
  Edit().clear_errand();
  return Fail("its BMC could not be written to: " + node_->bmc().trouble());
}

bool Course::Reboot() {
  if (node_->agent().boot_id() != state().boot_id()) {
    Maintenance& maintenance = Edit();
    maintenance.clear_order();
    maintenance.clear_staged();
    maintenance.clear_refused_since();
    maintenance.set_loaded_new_driver(
        !maintenance.going_back() &&
        (maintenance.loaded_new_driver() || Has(maintenance.rebooted_for(), "gpu.driver")));
    AskBmc(node_);
    return Enter(Maintenance::PHASE_VERIFYING);
  }
  const bool safe = WhyUndrained().empty() && WhyUntouchable().empty();
  if (state().order().verb() != Order::VERB_REBOOT) {
    if (!safe || !IsFresh(*node_) || IsWithdrawn()) return Enter(Maintenance::PHASE_STAGING);
    if (!node_.connected || FromProto(state().not_before()) > scene_.now)
      return Wait("not connected");
    // On record before the node hears of it, so that no restart of the controller repeats it.
    Include(NeedsOf(scene_, node_).to_reboot, *Edit().mutable_rebooted_for());
    Issue(Order::VERB_REBOOT);
    Enter(Maintenance::PHASE_REBOOTING);
  }
  return AwaitReboot(safe);
}

// The order stays until the new boot shows, since the agent may go down before it can answer.
bool Course::AwaitReboot(bool may_send) {
  const Outcome outcome = node_->standing().outcome();
  const bool answered = outcome.order() == state().order().id();
  if (answered &&
      (outcome.kind() == Outcome::KIND_FAILED || outcome.kind() == Outcome::KIND_REFUSED)) {
    Edit().clear_order();
    if (outcome.kind() == Outcome::KIND_FAILED)
      return Fail("it cannot reboot: " + outcome.detail());
    Edit().clear_rebooted_for();
    return BearRefusal(outcome, Maintenance::PHASE_STAGING);
  }
  node_.sends_order = !answered && may_send;
  if (answered && node_.connected && scene_.IsOverdue(state().since(), scene_.policy.timeout))
    return Fail("it was told to reboot, and has not; see what holds up its shutdown");
  return Wait("rebooting");
}

bool Course::Verify() {
  if (HasErrand()) return AwaitErrand();
  if (AwaitsBmc(*node_) && !scene_.IsOverdue(state().since(), scene_.policy.timeout))
    return Wait("its BMC is being audited");
  const std::optional<Outcome> look = Ask(Order::VERB_LOOK);
  if (!look) return Wait(node_.connected ? "verifying" : "not connected");
  if (!state().must_validate()) return GiveUp();
  if (look->kind() == Outcome::KIND_REFUSED)
    return BearRefusal(*look, Maintenance::PHASE_VERIFYING);
  if (state().disrupted() && IsWithdrawn()) {
    GoBack(scene_, node_, "its change was withdrawn");
    return true;
  }
  return Judge();
}

bool Course::Judge() {
  const std::optional<v1::Result> trouble = FindTrouble();
  if (trouble && trouble->state() == v1::STATE_FAILED) return Fail(Describe(*trouble));
  const Needs needs = NeedsOf(scene_, node_);
  const bool has_work = !needs.to_apply.empty() || HasNew(needs.to_stage, state().rebooted_for()) ||
                        HasNew(needs.to_reboot, state().rebooted_for());
  if (IsFresh(*node_) && has_work && (state().disrupted() || WhyUnwanted().empty()))
    return AnotherRound(absl::StrJoin(needs.All(), ", ") + " did not hold");
  if (IsFresh(*node_) && !trouble) {
    Edit().set_boot_id(node_->agent().boot_id());
    return Enter(Maintenance::PHASE_VALIDATING);
  }
  const std::string why = trouble ? Describe(*trouble) : "it has not taken up its assignment";
  if (scene_.IsOverdue(state().since(), std::min(kTimeToSettle, scene_.policy.timeout)))
    return Fail(why);
  Defer(why);
  return true;
}

bool Course::Validate() {
  if (Tests().empty()) return Enter(Maintenance::PHASE_SOAKING);
  const std::string why = WhyUndrained();
  const std::optional<Outcome> outcome = Ask(Order::VERB_VALIDATE, why.empty());
  if (!outcome) return Wait(why.empty() ? "running the site's tests" : why);
  if (outcome->kind() == Outcome::KIND_DONE) return Enter(Maintenance::PHASE_SOAKING);
  if (outcome->kind() == Outcome::KIND_REFUSED)
    return BearRefusal(*outcome, Maintenance::PHASE_VALIDATING);
  Edit().set_rounds(state().rounds() + 1);
  if (outcome->kind() == Outcome::KIND_FAILED || state().rounds() > kMostRounds)
    return Fail(outcome->detail());
  Defer(outcome->detail());
  return true;
}

bool Course::Soak() {
  if (state().disrupted() && IsWithdrawn()) return Enter(Maintenance::PHASE_VERIFYING);
  if (node_->agent().boot_id() != state().boot_id()) return Fail("it rebooted by itself");
  const absl::Time end = FromProto(state().since()) + scene_.policy.soak;
  if (scene_.now >= end) return EndSoak();
  // Until the end, drift that the agent is about to repair by itself is no failure.
  const std::optional<v1::Result> trouble = FindTrouble();
  if (trouble && (trouble->state() == v1::STATE_FAILED || IsOnlyAudited(trouble->id())))
    return Fail(Describe(*trouble));
  return Wait("soaking until " + FormatUtc(end));
}

bool Course::EndSoak() {
  if (node_.seat != nullptr && !node_.seat->ailment.empty() && !state().was_ailing()) {
    const bool overdue =
        scene_.IsOverdue(state().since(), scene_.policy.soak + scene_.policy.timeout);
    return overdue ? Fail(node_.seat->ailment) : Wait(node_.seat->ailment);
  }
  const std::optional<Outcome> look = Ask(Order::VERB_LOOK);
  if (!look) return Wait(node_.connected ? "verifying" : "not connected");
  if (look->kind() == Outcome::KIND_REFUSED) return BearRefusal(*look, Maintenance::PHASE_SOAKING);
  const std::optional<v1::Result> trouble = FindTrouble();
  return trouble ? Fail(Describe(*trouble)) : Succeed();
}

bool Course::Succeed() {
  v1::NodeRecord& node = node_.Edit();
  v1::ServiceRecord& service = *node.mutable_service();
  if (state().disrupted() && state().serves_move()) {
    node.mutable_move()->set_changed(true);
    node.mutable_move()->set_maintained(true);
    RememberPackages();
  } else if (state().disrupted() && !state().going_back()) {
    if (service.recent_size() == kRepairsRemembered)
      service.mutable_recent()->erase(service.recent().begin());
    *service.add_recent() = ToProto(scene_.now);
  }
  // Should it have to stay out for a fault, that is a maintenance of its own.
  Maintenance next;
  next.set_id(NextOrderId(scene_, node_));
  next.set_has_slot(true);
  next.set_has_drain(state().has_drain());
  *next.mutable_excused() = state().excused();
  Edit() = std::move(next);
  return Enter(Maintenance::PHASE_RESUMING);
}

void Course::RememberPackages() {
  Ids ids;
  for (const std::string& id : state().ids()) {
    if (Has(node_->move().ids(), id) && MayChangePackages(id)) *ids.Add() = id;
  }
  if (ids.empty()) return;
  v1::ServiceRecord& service = *node_.Edit().mutable_service();
  *service.mutable_ids() = std::move(ids);
  *service.mutable_before() = node_->move().from();
  service.set_last_maintenance(state().id());
}

bool Course::AnotherRound(const std::string& otherwise) {
  return state().rounds() < kMostRounds ? Enter(Maintenance::PHASE_PREPARING) : Fail(otherwise);
}

std::optional<v1::Result> Course::FindTrouble() const {
  std::optional<v1::Result> worst;
  for (v1::Result& result : scene_.witness.Troubles(*node_)) {
    if (!Has(state().ids(), result.id()) && Has(state().excused(), result.id())) continue;
    if (!worst || Worse(worst->state(), result.state()) != worst->state())
      worst = std::move(result);
  }
  return worst;
}

}  // namespace lockstep::rollout
