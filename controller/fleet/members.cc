#include "controller/fleet/members.h"

#include "controller/fleet/records.h"
#include "controller/fleet/recovery.h"
#include "controller/fleet/sight.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/pki/keys.h"
#include "core/pki/token.h"

namespace lockstep {
namespace {

constexpr size_t kSecretBytes = 32;

bool MayHaveHappened(const absl::Status& write) { return write.ok() || absl::IsUnavailable(write); }

absl::Status ValidateRequest(const v1::CreateTokenRequest& request) {
  if (request.node().empty() == (request.uses() == 0)) {
    return absl::InvalidArgumentError(
        "a token is for one node or for a number of them; pass either --node NAME or --uses N");
  }
  if (request.replaces() && request.node().empty()) {
    return absl::InvalidArgumentError("--replace takes over one name; pass it with --node NAME");
  }
  if (request.diskless() && request.node().empty()) {
    return absl::InvalidArgumentError(
        "a diskless node needs a token of its own; pass --diskless with --node NAME");
  }
  if (!request.node().empty()) RETURN_IF_ERROR(ValidateNodeName(request.node()));
  return ValidateLabels(request.labels());
}

absl::Status NameTakenError(string_view node) {
  return absl::AlreadyExistsError(
      absl::StrCat(node, " is already enrolled; to take over its name and revoke its key, use a ",
                   "token from `lockstep token create --node ", node, " --replace`"));
}

absl::Status HopelessTokenError(string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("the token ", cause, "; make a new one with `lockstep token create`"));
}

// A diskless node's token lasts until the node is removed or replaced.
bool IsOwnToken(const v1::TokenRecord& token, const std::optional<v1::NodeRecord>& node) {
  return token.diskless() && node && node->token_id() == token.id();
}

absl::Status CheckUsable(const v1::TokenRecord& token, const std::optional<v1::NodeRecord>& node,
                         absl::Time now) {
  if (token.revoked()) return HopelessTokenError("was revoked");
  if (token.used() >= token.uses() && !IsOwnToken(token, node)) {
    if (token.diskless()) return HopelessTokenError("ended when its node was removed or replaced");
    return HopelessTokenError(token.uses() == 1
                                  ? "was already used"
                                  : absl::StrCat("was already used all ", token.uses(), " times"));
  }
  if (const absl::Time expires = FromProto(token.expires()); now >= expires) {
    return HopelessTokenError(absl::StrCat("expired at ", FormatUtc(expires),
                                           ", and the controller's clock says ", FormatUtc(now)));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::TokenRecord> TokenWithSecret(const Snapshot& snapshot, string_view secret) {
  ASSIGN_OR_RETURN(auto token, snapshot.FindToken(TokenId(secret)));
  if (!token || token->secret_sha256() != Sha256(secret)) {
    return HopelessTokenError("is unknown to this controller");
  }
  return *std::move(token);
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

absl::StatusOr<std::string> Members::CreateToken(string_view actor,
                                                 const v1::CreateTokenRequest& request) {
  RETURN_IF_ERROR(ValidateRequest(request));
  ASSIGN_OR_RETURN(std::string secret, RandomBytes(kSecretBytes));
  const absl::Time now = clock_.Now();
  const absl::Time expires = now + absl::Seconds(request.lifetime_seconds());
  v1::TokenRecord token;
  token.set_secret_sha256(Sha256(secret));
  token.set_id(TokenId(secret));
  token.set_node(request.node());
  *token.mutable_labels() = request.labels();
  token.set_replaces(request.replaces());
  token.set_diskless(request.diskless());
  token.set_uses(request.node().empty() ? request.uses() : 1);
  *token.mutable_expires() = ToProto(expires);
  token.set_author(std::string(actor));

  const auto write = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(const auto existing, transaction.FindNode(token.node()));
    if (existing && IsEnrolled(*existing) && !token.replaces()) return NameTakenError(token.node());
    RETURN_IF_ERROR(transaction.PutToken(token));
    return transaction.Append(NewNote(
        now, actor, token.node(), "token-created",
        absl::StrCat(token.id(), token.replaces() ? " replaces " : " enrols ",
                     Count(token.uses(), token.diskless() ? "diskless node" : "node"), " with ",
                     DescribeLabels(token.labels()), " until ", FormatUtc(expires))));
  };
  RETURN_IF_ERROR(store_.Write(write));
  return secret;
}

absl::StatusOr<v1::TokenList> Members::ListTokens() {
  v1::TokenList list;
  *list.mutable_now() = ToProto(clock_.Now());
  const auto read = [&list](const Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(std::vector<v1::TokenRecord> tokens, snapshot.Tokens());
    for (v1::TokenRecord& token : tokens) {
      ASSIGN_OR_RETURN(const auto node, snapshot.FindNode(token.node()));
      if (token.diskless() && token.used() > 0 && !IsOwnToken(token, node)) token.set_revoked(true);
      token.clear_secret_sha256();
      *list.add_tokens() = std::move(token);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(store_.Read(read));
  return list;
}

absl::Status Members::RevokeToken(string_view actor, string_view id) {
  return store_.Write([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(std::optional<v1::TokenRecord> token, transaction.FindToken(id));
    if (!token)
      return absl::NotFoundError("no token has that id; `lockstep token list` shows them");
    if (token->revoked()) return absl::OkStatus();
    token->set_revoked(true);
    RETURN_IF_ERROR(transaction.PutToken(*token));
    return transaction.Append(NewNote(clock_.Now(), actor, token->node(), "token-revoked", id));
  });
}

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
    if (const absl::Status name = ValidateNodeName(node.name()); !name.ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat(name.message(), "; change the hostname, or use a token made with --node"));
    }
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
