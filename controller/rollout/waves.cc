#include "controller/rollout/waves.h"

#include "controller/rollout/course.h"
#include "controller/rollout/moves.h"
#include "core/base/digest.h"
#include "core/manifest/host_list.h"

namespace lockstep::rollout {
namespace {

using Maintenance = v1::Maintenance;
using Move = v1::Move;

constexpr int kCompletedKept = 50;

bool IsHeld(const Member& node) { return node->maintenance().phase() == Maintenance::PHASE_HELD; }

// With something that a new target must not cut into.
bool IsBusy(const Member& node) {
  const Maintenance& maintenance = node->maintenance();
  return IsHeld(node) ||
         (maintenance.has_slot() && maintenance.phase() < Maintenance::PHASE_STUCK &&
          (maintenance.must_validate() || maintenance.phase() > Maintenance::PHASE_DRAINING));
}

int Unfitness(const Member* node) {
  if ((*node)->status().has_pause()) return 3;
  if ((*node)->maintenance().phase() >= Maintenance::PHASE_STUCK) return 2;
  return WorkOf(*node).empty() ? 0 : 1;
}

}  // namespace

void SortByFitness(std::vector<Member*>& nodes) { std::ranges::stable_sort(nodes, {}, Unfitness); }

Waves::Waves(Scene& scene, const std::set<const Member*>& doubtful) : scene_(scene) {
  for (Member& node : scene.nodes) {
    const Move::State state = node->move().state();
    if (!IsOurs(node) || state == Move::STATE_DONE || state == Move::STATE_SKIPPED) continue;
    Kind& kind = kinds_[node->move().kind()];
    if (state == Move::STATE_WAITING) {
      kind.waiting.push_back(&node);
    } else if (state == Move::STATE_FAILED || IsHeld(node) || doubtful.contains(&node)) {
      kind.unfinished = true;
    } else {
      kind.moving.push_back(&node);
      if (node->maintenance().serves_move() && node->maintenance().has_slot()) ++kind.with_slots;
    }
  }
}

bool Waves::IsOurs(const Member& node) const {
  return node->has_move() && node->move().rollout() == scene_.rollout().number();
}

bool Waves::IsProven(const Member& node) const { return IsKindProven(scene_, *node); }

size_t Waves::Width(const Member& node) const {
  const uint32_t proofs = ProofsOf(KindOf(scene_, *node));
  return IsProven(node) ? proofs + 1 : scene_.policy.canary - proofs;
}

std::string Waves::Refusal(const Member& node) const {
  if (!node->maintenance().serves_move() || !IsOurs(node)) return "";
  const auto kind = kinds_.find(node->move().kind());
  if (kind == kinds_.end() || kind->second.with_slots < Width(node)) return "";
  return IsProven(node) ? "waits for the wave before it" : "waits for its canary";
}

void Waves::OnSlot(const Member& node) {
  if (node->maintenance().serves_move() && IsOurs(node)) ++kinds_[node->move().kind()].with_slots;
}

void Waves::AdmitNext(Budget& budget) {
  // Those that are about to ask for a slot come before any that is still waiting.
  for (const auto& [name, kind] : kinds_) {
    for (const Member* node : kind.moving) {
      if (KindOf(scene_, **node).disruptive() && budget.Refusal(*node).empty() && !node->stalled &&
          !(*node)->move().maintained()) {
        budget.Take(*node);
      }
    }
  }
  for (auto& [name, kind] : kinds_) {
    AdmitNext(kind, budget);
    std::erase_if(kind.waiting, [](const Member* node) {
      return (*node)->move().state() != Move::STATE_WAITING;
    });
  }
}

void Waves::AdmitNext(Kind& kind, Budget& budget) {
  const std::string stopped = scene_.WhyStopped();
  const bool has_provers = !kind.moving.empty() || kind.unfinished ||
                           std::ranges::any_of(kind.waiting, [](const Member* node) {
                             return !(*node)->status().audit_only();
                           });
  SortByFitness(kind.waiting);
  // Whether the change is disruptive shows only later, so a canary had better have room.
  if (!kind.waiting.empty() && !IsProven(*kind.waiting.front())) {
    std::ranges::stable_partition(
        kind.waiting, [&](const Member* node) { return budget.Refusal(*node).empty(); });
  }
  const bool skips = scene_.rollout().skips_waves();
  for (Member* each : kind.waiting) {
    Member& node = *each;
    if (IsBusy(node)) continue;
    const bool pinned = node->status().audit_only();
    if (stopped.empty() &&
        (pinned ? skips || IsProven(node) || !has_provers : skips && !node.connected)) {
      WaveThrough(scene_, node);
      continue;
    }
    Delay delay = stopped.empty() ? DelayOf(kind, node, budget) : Delay{stopped, true};
    if (delay.reason.empty()) {
      if (KindOf(scene_, *node).disruptive()) budget.Take(node);
      Admit(scene_, node);
      kind.moving.push_back(&node);
    } else if (!node->has_maintenance()) {
      node.reason = std::move(delay.reason);
      node.stalled = delay.stalled;
    }
  }
}

Waves::Delay Waves::DelayOf(const Kind& kind, Member& node, Budget& budget) const {
  if (!node.connected) return {"not connected"};
  if (node->move().kind().empty()) return {"has not reported yet"};
  if (IsContested(*node, scene_.now)) return {"two agents share its identity", true};
  if (scene_.rollout().skips_waves()) return {};
  if (node->status().audit_only() || kind.moving.size() >= Width(node))
    return {WhomItAwaits(kind, node), std::ranges::all_of(kind.moving, &Member::stalled)};
  // Or every paused node would be a canary, and they would all change when their pauses end.
  if (std::string why = DescribePause(*node, scene_.now);
      !why.empty() && kind.unfinished && !IsProven(node)) {
    return {std::move(why), true};
  }
  // Until the scheduler has been asked, nobody can tell which nodes are idle.
  if (!KindOf(scene_, *node).disruptive())
    return {scene_.view.failure.empty() ? scene_.WhyBlind() : ""};
  if (std::string why = budget.Refusal(node); !why.empty())
    return {std::move(why), !Budget::Prohibition(scene_.policy, node).empty()};
  const Course course(scene_, node);
  return {course.WhyNotBegin(), course.NeedsPerson()};
}

std::string Waves::WhomItAwaits(const Kind& kind, const Member& node) const {
  if (IsProven(node)) return "waits for a later wave";
  if (kind.moving.empty()) return "waits for a canary of its kind";
  std::vector<std::string> canaries;
  canaries.reserve(kind.moving.size());
  for (const Member* canary : kind.moving) canaries.push_back((*canary)->name());
  return "waits for the canary " + Abbreviate(FoldHostList(canaries), 80);
}

void Waves::CompleteIfDone() {
  if (scene_.rollout().state() == v1::Rollout::STATE_RUNNING) {
    for (const auto& [name, kind] : kinds_) {
      const auto is_here = [](const Member* node) { return node->connected && !IsHeld(*node); };
      if (!kind.moving.empty() || std::ranges::any_of(kind.waiting, is_here)) return;
      // A node that has never reported is as good as new.
      const auto found = scene_.rollout().kinds().find(name);
      const bool proven =
          name.empty() || (found != scene_.rollout().kinds().end() && ProofsOf(found->second) > 0);
      if (!proven && (kind.unfinished || !kind.waiting.empty())) return;
    }
    if (std::ranges::any_of(scene_.nodes, [](const Member& node) { return node->has_goal(); }))
      return;

    v1::Rollout& rollout = *scene_.fleet.mutable_rollout();
    rollout.set_state(v1::Rollout::STATE_COMPLETE);
    auto& completed = *scene_.fleet.mutable_completed();
    // What was rolled back from is nothing to roll back to.
    const auto earlier = std::ranges::find(completed, rollout.revision());
    completed.erase(earlier, rollout.is_rollback() || earlier == completed.end() ? completed.end()
                                                                                 : earlier + 1);
    if (completed.size() == kCompletedKept) completed.erase(completed.begin());
    *completed.Add() = rollout.revision();
    scene_.Note("", "rollout-complete",
                absl::StrCat("rollout ", rollout.number(), " of revision ",
                             ShortRevision(rollout.revision())));
  }
  if (scene_.rollout().state() != v1::Rollout::STATE_COMPLETE || !kinds_.contains("")) return;
  for (Member* node : kinds_.at("").waiting) WaveThrough(scene_, *node);
}

}  // namespace lockstep::rollout
