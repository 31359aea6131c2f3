#include "controller/fleet/rollouts.h"

#include <google/protobuf/util/message_differencer.h>

#include "controller/fleet/recovery.h"
#include "controller/fleet/sight.h"
#include "controller/fleet/signatures.h"
#include "controller/fleet/waivers.h"
#include "controller/rollout/steering.h"
#include "controller/rollout/step.h"
#include "core/base/status.h"
#include "core/manifest/fleet_document.h"

namespace lockstep {
namespace {

using google::protobuf::util::MessageDifferencer;
using rollout::Member;
using rollout::Scene;

constexpr absl::Duration kTick = absl::Seconds(1);
constexpr absl::Duration kIdlePace = absl::Seconds(30);
// A step reads every node, and must leave most of the time to the agents' reports.
constexpr int kRestPerWork = 4;
constexpr absl::Duration kLongestRest = absl::Seconds(5);
constexpr absl::Duration kOrderLifetime = absl::Minutes(1);
constexpr absl::Duration kRepeatOrderAfter = absl::Minutes(2);

// Whether time alone, or the scheduler, may take it further.
bool IsActive(const Member& node) {
  if (node->has_maintenance()) return !node.stalled;
  return IsOpen(node->move()) && !node.stalled &&
         (node.connected || node->move().state() == v1::Move::STATE_MOVING);
}

// Gives the scene the reasons that a step would, and nothing else of it.
void Rehearse(Scene& scene) {
  Scene rehearsal = scene;
  rehearsal.awake_since = scene.now;  // only the leader knows what is overdue
  rollout::Step(rehearsal);
  scene.out = rehearsal.out;
  scene.most_out = rehearsal.most_out;
  for (size_t i = 0; i < scene.nodes.size(); ++i) {
    scene.nodes[i].reason = std::move(rehearsal.nodes[i].reason);
    scene.nodes[i].stalled = rehearsal.nodes[i].stalled;
  }
}

void Explain(const Member& node, v1::RolloutStatus::Node& row) {
  row.set_reason(node.reason);
  row.set_stalled(node.stalled);
  if (row.state() == v1::Move::STATE_FAILED) {
    const bool says_more = !node.reason.empty() && node->has_maintenance();
    row.set_reason(says_more && absl::StrContains(node.reason, node->move().failure())
                       ? node.reason
                       : absl::StrCat(node->move().failure(), says_more ? "; " + node.reason : ""));
  }
}

}  // namespace

absl::StatusOr<rollout::Policy> PolicyOf(const Snapshot& snapshot, const OpenRevision& revision,
                                         const Blobs& uploaded) {
  const std::string& digest = revision.index.fleet();
  if (digest.empty()) return rollout::Policy();
  ASSIGN_OR_RETURN(const std::string stored,
                   uploaded.contains(digest) ? uploaded.at(digest) : snapshot.Blob(digest));
  ASSIGN_OR_RETURN(v1::FleetPolicy document, ParseFleetPolicy(stored));
  return rollout::Policy::Of(std::move(document));
}

std::set<std::string> RevisionsInUse(const Scene& scene) {
  std::set<std::string> in_use = {scene.fleet.revision(), CompletedOf(scene.fleet)};
  for (const Member& node : scene.nodes) {
    in_use.insert({node->revision(), node->goal().revision(), node->move().from().revision(),
                   node->move().to().revision()});
  }
  return in_use;
}

Rollouts::Rollouts(Store& store, Revisions& revisions, Sessions& sessions, Replicas& replicas,
                   Outside* outside, const Clock& clock, Executor& executor, Log& log)
    : store_(store),
      revisions_(revisions),
      sessions_(sessions),
      replicas_(replicas),
      clock_(clock),
      executor_(executor),
      log_(log),
      liaison_(outside, clock, log,
               [this] {
                 if (replicas_.leads() && !replicas_.peers().empty())
                   replicas_.peers().Broadcast(liaison_.Write(/*whole=*/false));
                 Wake();
               }),
      awake_since_(clock.Now()) {
  sessions_.on_news = [this] { Wake(); };
  sessions_.on_events = [this] {
    busy_ = true;
    if (!replicas_.leads()) replicas_.peers().Tell(v1::Letter::NEWS_EVENTS);
  };
  executor_.PostAfter(kTick, [this] { Tick(); });
}

void Rollouts::Tick() {
  const absl::Time now = clock_.Now();
  const bool due = busy_ || now >= next_expiry_ || absl::AbsDuration(now - last_step_) >= kIdlePace;
  if (due && replicas_.leads()) Wake();
  executor_.PostAfter(kTick, [this] { Tick(); });
}

void Rollouts::Read(const v1::Letter& letter) {
  if (!replicas_.leads()) {
    if (letter.has_outlook()) liaison_.Read(letter.outlook());
    return;
  }
  if (letter.news() == v1::Letter::NEWS_EVENTS) busy_ = true;
  if (letter.news() == v1::Letter::NEWS_BMCS) on_change();
  if (letter.news() == v1::Letter::NEWS_STANDINGS || letter.has_streams()) Wake();
}

void Rollouts::Regroup() {
  if (!replicas_.leads()) return;
  if (std::exchange(led_as_, replicas_.id()) != replicas_.id()) {
    awake_since_ = clock_.Now();
    liaison_.Forget();
  }
  sent_.clear();
  replicas_.peers().Broadcast(liaison_.Write(/*whole=*/true));
  Wake();
  on_change();
}

void Rollouts::Wake() {
  if (!replicas_.leads()) return replicas_.peers().Tell(v1::Letter::NEWS_STANDINGS);
  if (std::exchange(woken_, true)) return;
  const absl::Duration rest = std::min(kRestPerWork * step_cost_, kLongestRest);
  executor_.PostAfter(std::clamp(last_step_ + rest - clock_.Now(), absl::ZeroDuration(), rest),
                      [this] {
                        woken_ = false;
                        StepAlone();
                      });
}

void Rollouts::StepAlone() {
  if (!replicas_.leads()) return;
  const absl::Status status = Status().status();
  if (std::exchange(status_, status) != status && !status.ok())
    log_.Error("rollouts are at a standstill: ", status.message());
}

absl::StatusOr<v1::RolloutStatus> Rollouts::Status() {
  return Step([](Scene&, Transaction&, StoreWitness&) { return absl::OkStatus(); });
}

absl::StatusOr<v1::RolloutStatus> Rollouts::Steer(string_view actor,
                                                  const v1::SteerRequest& request) {
  return Step([&](Scene& scene, Transaction&, StoreWitness&) {
    return rollout::Steer(scene, request, actor);
  });
}

absl::StatusOr<v1::RolloutStatus> Rollouts::Step(Edit edit) {
  const absl::Time now = clock_.Now();
  v1::FleetRecord before;
  absl::Time next_expiry;
  bool leads = false;
  // The scene outlives the transaction, but its witness is not asked afterwards.
  std::optional<StoreWitness> witness;
  std::optional<Scene> scene;
  absl::Status stored = store_.Write([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(leads, replicas_.Leads(transaction));
    ASSIGN_OR_RETURN(before, transaction.Fleet());
    ASSIGN_OR_RETURN(std::vector<v1::NodeRecord> records, transaction.Nodes());
    if (before.has_freeze()) awake_since_ = now;
    scene.emplace(Scene{.fleet = before,
                        .policy = policy_,
                        .view = liaison_.view(),
                        .witness = witness.emplace(transaction, revisions_),
                        .now = now,
                        .awake_since = awake_since_});
    scene->nodes.reserve(records.size());
    for (v1::NodeRecord& record : records) {
      const bool connected = sessions_.IsConnected(record.name());
      scene->nodes.emplace_back(std::move(record), connected);
    }
    // A policy that cannot be read must not stand in the way of the publish that replaces it.
    LoadPolicy(transaction, before.policy_revision()).IgnoreError();
    RETURN_IF_ERROR(edit(*scene, transaction, *witness));
    RETURN_IF_ERROR(CheckKeepsStill(*scene, before));
    ASSIGN_OR_RETURN(next_expiry, EndExpiredWaivers(*scene, transaction));
    RETURN_IF_ERROR(LoadPolicy(transaction, scene->fleet.policy_revision()));
    if (leads) {
      liaison_.Brief(policy_, scene->fleet);
      rollout::Step(*scene);
    } else {
      in_use_.reset();
      Rehearse(*scene);
    }
    RETURN_IF_ERROR(witness->status());
    return Save(*scene, before, transaction);
  });
  last_step_ = clock_.Now();
  step_cost_ = std::max(last_step_ - now, absl::ZeroDuration());
  if (!stored.ok()) {
    in_use_.reset();
    if (absl::IsUnavailable(stored)) replicas_.Rejoin();
    return stored;
  }
  next_expiry_ = next_expiry;
  Announce(*scene, before);
  if (leads) {
    Drive(*scene);
  } else if (!scene->notes.empty()) {
    replicas_.peers().Tell(v1::Letter::NEWS_STANDINGS);
  }
  return Describe(*scene);
}

absl::Status Rollouts::LoadPolicy(const Snapshot& snapshot, const std::string& revision) {
  if (revision == policy_revision_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto open, revisions_.Open(snapshot, revision));
  ASSIGN_OR_RETURN(policy_, PolicyOf(snapshot, *open));
  policy_revision_ = revision;
  return absl::OkStatus();
}

absl::Status Rollouts::Save(Scene& scene, const v1::FleetRecord& before, Transaction& transaction) {
  if (!MessageDifferencer::Equals(before, scene.fleet))
    RETURN_IF_ERROR(transaction.PutFleet(scene.fleet));
  for (const v1::HistoryEntry& note : scene.notes) RETURN_IF_ERROR(transaction.Append(note));
  for (Member& node : scene.nodes) {
    ASSIGN_OR_RETURN(const v1::State sight,
                     RecordSight(transaction, revisions_, *node, node.connected, scene.now));
    if (sight != node->sight()) node.Edit().set_sight(sight);
    if (node.edited) RETURN_IF_ERROR(transaction.PutNode(*node));
  }
  return EraseUnneededSecrets(scene, transaction);
}

absl::Status Rollouts::EraseUnneededSecrets(const Scene& scene, Transaction& transaction) {
  const std::set<std::string> in_use = RevisionsInUse(scene);
  std::set<std::string> needed;
  for (const auto& [name, secret] : scene.fleet.secrets()) needed.insert(secret.digest());
  if (const std::array now{in_use, needed}; std::exchange(in_use_, now) == now)
    return absl::OkStatus();
  for (const std::string& id : in_use) {
    ASSIGN_OR_RETURN(const auto revision, revisions_.Open(transaction, id));
    needed.merge(revision->Digests(revision->All()));
  }
  return transaction.EraseSensitiveBlobsExcept(needed);
}

void Rollouts::Announce(const Scene& scene, const v1::FleetRecord& before) {
  for (const v1::HistoryEntry& entry : scene.notes) {
    if (!entry.has_note()) continue;
    log_.Info(entry.node(), entry.node().empty() ? "" : ": ", entry.note().kind(), ": ",
              entry.note().text());
  }
  if (!MessageDifferencer::Equals(before.freeze(), scene.fleet.freeze())) sessions_.ChangedAll();
  std::vector<std::string> retargeted;
  for (const Member& node : scene.nodes) {
    if (node.retargeted) retargeted.push_back(node->name());
  }
  sessions_.Changed(retargeted);
  if (std::ranges::any_of(scene.nodes, [](const Member& n) { return n.edited && n->has_bmc(); }))
    on_change();
}

void Rollouts::Drive(const Scene& scene) {
  busy_ = std::ranges::any_of(scene.nodes, IsActive) || !scene.fleet.outbox().empty() ||
          liaison_.Owes(scene);
  // It may have been paused since the commit.
  if (replicas_.WhenDeposed()()) {
    busy_ = true;
    return;
  }
  for (const Member& node : scene.nodes) {
    if (node.sends_order && node.connected) SendOrder(*node, scene);
    if (!node->maintenance().has_order()) sent_.erase(node->name());
  }
  liaison_.Act(scene, busy_ || std::ranges::any_of(scene.nodes, &Member::edited));
}

void Rollouts::SendOrder(const v1::NodeRecord& node, const Scene& scene) {
  const absl::Time now = scene.now;
  const v1::Order& order = node.maintenance().order();
  const Sent sending{sessions_.StreamOf(node.name()), order.id(), now};
  Sent& sent = sent_[node.name()];
  if (sent.stream == sending.stream && sent.order == sending.order &&
      now - sent.time < kRepeatOrderAfter) {
    return;
  }
  sent = sending;
  v1::ControllerMessage message;
  *message.mutable_order() = order;
  *message.mutable_order()->mutable_expires() =
      ToProto(now + absl::Seconds(node.clock_lead()) + kOrderLifetime);
  if (const v1::Signature* signature = SignatureOfTests(scene.fleet, order))
    *message.mutable_order()->mutable_signature() = *signature;
  sessions_.Send(node.name(), message);
}

v1::RolloutStatus Rollouts::Describe(const Scene& scene) const {
  v1::RolloutStatus status;
  *status.mutable_rollout() = scene.rollout();
  if (scene.frozen()) *status.mutable_freeze() = scene.fleet.freeze();
  status.set_out(static_cast<uint32_t>(scene.out));
  status.set_most_out(static_cast<uint32_t>(scene.most_out));
  if (!scene.view.failure.empty()) status.add_warnings(scene.WhyBlind());
  if (!liaison_.webhook_failure().empty() && !scene.fleet.outbox().empty()) {
    status.add_warnings(absl::StrCat("the webhook has yet to take ",
                                     Count(scene.fleet.outbox_size(), "notice"), ": ",
                                     liaison_.webhook_failure()));
  }
  for (const Member& node : scene.nodes) {
    const bool takes_part = node->has_move() && node->move().rollout() == scene.rollout().number();
    if (!takes_part && !node->has_goal() && !node->has_maintenance() && node.reason.empty())
      continue;
    v1::RolloutStatus::Node& row = *status.add_nodes();
    row.set_name(node->name());
    if (takes_part) row.set_state(node->move().state());
    if (node->has_goal()) row.set_state(v1::Move::STATE_WAITING);
    row.set_phase(node->maintenance().phase());
    Explain(node, row);
  }
  return status;
}

}  // namespace lockstep
