#include "controller/fleet/members.h"

#include "controller/fleet/records.h"
#include "controller/fleet/recovery.h"
#include "controller/fleet/sight.h"
#include "controller/fleet/tokens.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

bool MayHaveHappened(const absl::Status& write) { return write.ok() || absl::IsUnavailable(write); }

absl::Status CheckHostname(string_view hostname) {
  // It is what a machine is called until DHCP or cloud-init names it.
  absl::Status status =
      hostname == "localhost" || absl::StartsWith(hostname, "localhost.")
          ? absl::InvalidArgumentError(absl::StrCat("this machine is still called ", hostname))
          : ValidateNodeName(hostname);
  if (status.ok()) return status;
  return absl::FailedPreconditionError(
      absl::StrCat(status.message(), "; change the hostname, or use a token made with --node"));
}

// Uses up one turn of the token. `previous` is the node that has the name now, if any.
absl::Status Admit(Transaction& transaction, v1::TokenRecord token, v1::NodeRecord node,
                   const std::optional<v1::NodeRecord>& previous, absl::Time now) {
  token.set_used(token.used() + 1);
  RETURN_IF_ERROR(transaction.PutToken(token));

  const bool replaces = previous && IsEnrolled(*previous);
  if (previous) {
    // Whoever holds a token with no name chooses the hostname, and must not choose labels by it.
    if (!token.node().empty()) *node.mutable_labels() = previous->labels();
    if (previous->has_bmc()) {
      *node.mutable_bmc()->mutable_address() = previous->bmc().address();
      node.mutable_bmc()->set_rejected(previous->bmc().rejected());
      node.mutable_bmc()->set_asked(previous->bmc().asked() + 1);
    }
    // Its drain goes with its name, and is lifted only by a release.
    if (const v1::Maintenance& old = previous->maintenance();
        old.has_slot() || old.phase() == v1::Maintenance::PHASE_HELD) {
      v1::Maintenance& held = *node.mutable_maintenance();
      held.set_id(static_cast<uint64_t>(absl::ToUnixMicros(now)));
      held.set_phase(v1::Maintenance::PHASE_HELD);
      held.set_trouble("it was replaced while it was out");
    }
    // What the old machine reported says nothing of the new one.
    RETURN_IF_ERROR(ForgetNode(transaction, node.name(), now));
  }
  for (const auto& [key, value] : token.labels()) (*node.mutable_labels())[key] = value;
  node.set_token_id(token.id());
  node.set_diskless(token.diskless());
  node.set_needs_complete_results(true);
  RETURN_IF_ERROR(PutNewNode(transaction, node, now));
  return transaction.Append(
      NewNote(now, token.author(), node.name(), replaces ? "replaced" : "enrolled",
              absl::StrCat("by token ", token.id(), ", with ", DescribeLabels(node.labels()))));
}

// A diskless node has booted. All but its key and its results stays, even a maintenance.
absl::Status Readmit(Transaction& transaction, v1::NodeRecord node, string_view key_id,
                     absl::Time now) {
  if (node.key_id() == key_id) return absl::OkStatus();
  node.set_displaced_key_id(std::exchange(*node.mutable_key_id(), std::string(key_id)));
  node.set_needs_complete_results(true);
  RETURN_IF_ERROR(transaction.PutNode(node));
  return transaction.Append(
      NewNote(now, "", node.name(), "enrolled", "again, by its diskless token " + node.token_id()));
}

// A machine that still runs with a displaced key has not rebooted, so another has its token.
absl::Status FlagTwin(Transaction& transaction, v1::NodeRecord node, absl::Time now) {
  const bool known = IsContested(node, now);
  node.clear_contest();
  *node.mutable_contest()->mutable_last_seen() = ToProto(now);
  if (!known)
    RETURN_IF_ERROR(
        transaction.Append(NewNote(now, "", node.name(), "contested", DescribeContest(node))));
  return transaction.PutNode(node);
}

}  // namespace

absl::StatusOr<std::string> Members::Enrol(string_view secret, string_view hostname,
                                           string_view key_id, string_view refused_key_id) {
  const absl::Time now = clock_.Now();
  absl::Status refusal;  // that is to be stored
  v1::NodeRecord node;
  node.set_key_id(std::string(key_id));
  const auto write = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(const v1::TokenRecord token, TokenWithSecret(transaction, secret));
    node.set_name(token.node().empty() ? std::string(hostname) : token.node());
    ASSIGN_OR_RETURN(const auto previous, transaction.FindNode(node.name()));
    const bool answer_was_lost = previous && previous->key_id() == key_id &&
                                 previous->token_id() == token.id() && !previous->has_agent();
    if (answer_was_lost && !token.revoked()) return absl::OkStatus();

    RETURN_IF_ERROR(CheckUsable(token, previous, now));
    // It would be given the backup's revision, over any later one that it has.
    ASSIGN_OR_RETURN(const v1::FleetRecord fleet, transaction.Fleet());
    if (fleet.has_recovery()) {
      return absl::FailedPreconditionError(
          "the controller was restored from a backup, and enrols no node until `lockstep recovery` "
          "is accepted");
    }
    if (token.node().empty()) RETURN_IF_ERROR(CheckHostname(hostname));
    if (IsOwnToken(token, previous)) {
      if (refused_key_id.empty() || refused_key_id != previous->displaced_key_id())
        return Readmit(transaction, *previous, key_id, now);
      refusal = absl::AlreadyExistsError(DescribeContest(*previous));
      return FlagTwin(transaction, *previous, now);
    }
    if (previous && IsEnrolled(*previous) && !token.replaces()) return NameTakenError(node.name());
    return Admit(transaction, token, node, previous, now);
  };
  const absl::Status stored = store_.Write(write);
  if (MayHaveHappened(stored)) sessions_.Changed({node.name()});
  RETURN_IF_ERROR(stored);
  RETURN_IF_ERROR(refusal);
  log_.Info("enrolled ", node.name());
  return node.name();
}

absl::Status Members::Authenticate(string_view node, string_view key_id) {
  absl::Status status = store_.Read(
      [&](const Snapshot& snapshot) { return AuthenticatedNode(snapshot, node, key_id).status(); });
  if (absl::IsUnauthenticated(status)) RETURN_IF_ERROR(NoteStranger(store_, node));
  return status;
}

absl::Status Members::Remove(string_view actor, const v1::RemoveNodesRequest& request) {
  std::vector<v1::NodeRecord> nodes;
  const auto write = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(nodes, NamedNodes(transaction, request.nodes()));
    for (const v1::NodeRecord& node : nodes) {
      RETURN_IF_ERROR(ForgetNode(transaction, node.name(), clock_.Now()));
      RETURN_IF_ERROR(transaction.Append(
          NewNote(clock_.Now(), actor, node.name(), "removed", "its key is revoked")));
    }
    return absl::OkStatus();
  };
  const absl::Status stored = store_.Write(write);
  if (MayHaveHappened(stored)) sessions_.Changed({request.nodes().begin(), request.nodes().end()});
  RETURN_IF_ERROR(stored);
  for (const v1::NodeRecord& node : nodes) log_.Info(actor, " removed ", node.name());
  return absl::OkStatus();
}

}  // namespace lockstep
