#include "controller/fleet/tokens.h"

#include "controller/fleet/records.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/pki/keys.h"
#include "core/pki/token.h"

namespace lockstep {
namespace {

constexpr size_t kSecretBytes = 32;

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

absl::Status HopelessTokenError(string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("the token ", cause, "; make a new one with `lockstep token create`"));
}

}  // namespace

absl::StatusOr<std::string> Tokens::Create(string_view actor,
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

absl::StatusOr<v1::TokenList> Tokens::List() {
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

absl::Status Tokens::Revoke(string_view actor, string_view id) {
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

absl::Status NameTakenError(string_view node) {
  return absl::AlreadyExistsError(
      absl::StrCat(node, " is already enrolled; to take over its name and revoke its key, use a ",
                   "token from `lockstep token create --node ", node, " --replace`"));
}

}  // namespace lockstep
