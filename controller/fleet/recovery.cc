#include "controller/fleet/recovery.h"

#include "controller/fleet/records.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

using rollout::Member;
using rollout::Scene;

constexpr int kMostStrangers = 10'000;
constexpr const char* kUnheard = "it has not been heard from since the controller was restored";

absl::Status VoidAccess(Transaction& transaction, string_view trusted_key_id) {
  ASSIGN_OR_RETURN(std::vector<v1::TokenRecord> tokens, transaction.Tokens());
  for (v1::TokenRecord& token : tokens) {
    // That is a node's identity, as a key is.
    if (token.diskless() && token.used() > 0) continue;
    token.set_revoked(true);
    RETURN_IF_ERROR(transaction.PutToken(token));
  }
  ASSIGN_OR_RETURN(std::vector<v1::CredentialRecord> credentials, transaction.Credentials());
  for (v1::CredentialRecord& credential : credentials) {
    credential.set_suspended(credential.key_id() != trusted_key_id);
    RETURN_IF_ERROR(transaction.PutCredential(credential));
  }
  return absl::OkStatus();
}

absl::Status Doubt(Transaction& transaction, v1::NodeRecord node, absl::Time backup,
                   absl::Time now) {
  node.clear_goal();
  node.clear_standing();
  if (IsOpen(node.move())) node.mutable_move()->set_state(v1::Move::STATE_SKIPPED);
  // The scheduler knows better whether a node is still drained, and such a drain is taken up again.
  if (const v1::Maintenance& out = node.maintenance();
      out.phase() <
      (out.has_drain() ? v1::Maintenance::PHASE_QUARANTINED : v1::Maintenance::PHASE_STUCK))
    node.clear_maintenance();
  if (node.has_agent()) {
    // Until it answers, it counts as ahead, and so nothing gives it the old assignment anew.
    node.clear_answer();
    *node.mutable_answer()->mutable_generation() = node.generation();
    node.mutable_answer()->set_is_ahead(true);
    node.mutable_answer()->set_rejection(kUnheard);
    node.set_needs_complete_results(true);
  }
  node.set_sight(v1::STATE_STALE);
  v1::HistoryEntry gap =
      NewSight(now, node.name(), node.sight(), "what it reported after the backup was lost");
  *gap.mutable_happened() = ToProto(std::min(backup, now));
  RETURN_IF_ERROR(transaction.Append(gap));
  return transaction.PutNode(node);
}

void ReviewNode(const Member& node, const Scene& scene, v1::RecoveryReview& review) {
  const auto seat = scene.view.seats.find(node->name());
  const bool drained =
      seat != scene.view.seats.end() && seat->second.state == Seat::State::kDrainedByUs;
  if (drained || node->maintenance().phase() >= v1::Maintenance::PHASE_STUCK) {
    v1::RecoveryReview::Drain& drain = *review.add_drains();
    drain.set_node(node->name());
    drain.set_reason(drained ? Printable(seat->second.reason) : node->maintenance().trouble());
  }
  if (!IsEnrolled(*node)) return;
  if (!node->has_answer() || node->answer().rejection() == kUnheard) {
    review.add_unheard(node->name());
  } else if (IsAhead(*node)) {
    v1::RecoveryReview::Difference& difference = *review.add_differences();
    difference.set_node(node->name());
    difference.set_stored_revision(node->revision());
    difference.set_kept_revision(node->answer().kept_revision());
  } else {
    review.set_alike(review.alike() + 1);
  }
}

absl::Status Accept(Scene& scene, Transaction& transaction, const v1::RecoveryReview& review,
                    string_view actor) {
  for (v1::CredentialRecord credential : review.credentials()) {
    credential.set_suspended(false);
    RETURN_IF_ERROR(transaction.PutCredential(credential));
  }
  scene.fleet.clear_recovery();
  scene.fleet.clear_freeze();
  if (review.recovery().has_earlier_freeze())
    *scene.fleet.mutable_freeze() = review.recovery().earlier_freeze();
  scene.Note("", "restore-accepted",
             absl::StrCat(Count(review.differences_size(), "node"), " had later assignments, ",
                          review.unheard_size(), " had not been heard from, and ",
                          review.drains_size(), " were out"),
             actor);
  return absl::OkStatus();
}

}  // namespace

absl::Status BeginRecovery(Transaction& transaction, absl::Time backup, absl::Time now,
                           string_view trusted_key_id) {
  ASSIGN_OR_RETURN(v1::FleetRecord fleet, transaction.Fleet());
  v1::Generation& generation = *fleet.mutable_generation();
  generation.set_epoch(std::max<uint64_t>(generation.epoch(), absl::ToUnixSeconds(now)) + 1);
  if (fleet.has_freeze() && !fleet.has_recovery())
    *fleet.mutable_recovery()->mutable_earlier_freeze() = fleet.freeze();
  v1::Recovery& recovery = *fleet.mutable_recovery();
  *recovery.mutable_backup() = ToProto(backup);
  *recovery.mutable_restored() = *fleet.mutable_freeze()->mutable_time() = ToProto(now);
  fleet.mutable_freeze()->set_actor("restore");
  fleet.mutable_freeze()->set_reason("the controller was restored; see lockstep recovery");
  fleet.clear_outbox();
  if (const v1::Rollout::State state = fleet.rollout().state();
      state >= v1::Rollout::STATE_RUNNING && state <= v1::Rollout::STATE_HALTED) {
    recovery.set_aborted_rollout(fleet.rollout().number());
    fleet.mutable_rollout()->set_state(v1::Rollout::STATE_ABORTED);
    fleet.mutable_rollout()->set_why("by a restore");
    fleet.set_revision(CompletedOf(fleet));
  }
  RETURN_IF_ERROR(transaction.PutFleet(fleet));
  RETURN_IF_ERROR(VoidAccess(transaction, trusted_key_id));

  RETURN_IF_ERROR(transaction.Append(
      NewNote(now, "", "", kRestored,
              absl::StrCat("the controller was restored from a backup of ", FormatUtc(backup),
                           ", and what it had stored since then is lost"))));
  ASSIGN_OR_RETURN(std::vector<v1::NodeRecord> nodes, transaction.Nodes());
  for (v1::NodeRecord& node : nodes)
    RETURN_IF_ERROR(Doubt(transaction, std::move(node), backup, now));
  return absl::OkStatus();
}

absl::Status CheckKeepsStill(const Scene& scene, const v1::FleetRecord& before) {
  if (!scene.fleet.has_recovery() ||
      (scene.frozen() && scene.rollout().number() == before.rollout().number() &&
       std::ranges::none_of(scene.nodes, &Member::retargeted))) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      "nothing was changed, because the controller was restored from a backup; review that with "
      "`lockstep recovery` first");
}

absl::Status NoteStranger(Store& store, string_view node) {
  const auto is_news = [&](const v1::FleetRecord& fleet) {
    const Ids& strangers = fleet.recovery().strangers();
    return fleet.has_recovery() && strangers.size() < kMostStrangers && !Has(strangers, node);
  };
  // Or a removed node that keeps calling would keep taking a writer's turn.
  absl::StatusOr<v1::FleetRecord> seen;
  RETURN_IF_ERROR(
      store.Read([&](const Snapshot& snapshot) { return (seen = snapshot.Fleet()).status(); }));
  if (!is_news(seen.value_or(v1::FleetRecord()))) return absl::OkStatus();
  return store.Write([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(v1::FleetRecord fleet, transaction.Fleet());
    if (!is_news(fleet)) return absl::OkStatus();
    fleet.mutable_recovery()->add_strangers(std::string(node));
    return transaction.PutFleet(fleet);
  });
}

absl::StatusOr<v1::RecoveryReview> ReviewRecovery(Rollouts& rollouts, string_view actor,
                                                  const v1::ReviewRecoveryRequest& request) {
  v1::RecoveryReview review;
  const auto edit = [&](Scene& scene, Transaction& transaction, StoreWitness&) -> absl::Status {
    if (!scene.fleet.has_recovery()) return absl::OkStatus();
    *review.mutable_recovery() = scene.fleet.recovery();
    for (const Member& node : scene.nodes) ReviewNode(node, scene, review);
    ASSIGN_OR_RETURN(const auto credentials, transaction.Credentials());
    for (const v1::CredentialRecord& credential : credentials) {
      if (credential.suspended() && !credential.revoked()) *review.add_credentials() = credential;
    }
    if (const std::string why = scene.WhyBlind(); !why.empty())
      review.add_warnings(why + ", so more nodes may be drained");
    return request.accept() ? Accept(scene, transaction, review, actor) : absl::OkStatus();
  };
  RETURN_IF_ERROR(rollouts.Step(edit).status());
  return review;
}

}  // namespace lockstep
