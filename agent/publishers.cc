#include "agent/publishers.h"

#include <algorithm>

#include "core/base/agent_state.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/engine/local_controls.h"
#include "core/pki/certificate.h"
#include "core/pki/publisher.h"

namespace lockstep {
namespace {

constexpr string_view kRecordPath = "/signing";
constexpr int kRevisionsRemembered = 16;

std::string RevisionOf(const v1::Assignment& assignment) {
  return assignment.index().empty() ? "" : Sha256(assignment.index());
}

bool Lists(const google::protobuf::RepeatedPtrField<std::string>& list, const std::string& item) {
  return std::ranges::find(list, item) != list.end();
}

absl::Status Refusal(const absl::Status& cause) {
  if (cause.ok()) return cause;
  return absl::PermissionDeniedError(absl::StrCat("this node pins its publishers, and ",
                                                  cause.message(), "; publish with --sign KEY"));
}

}  // namespace

bool Publishers::pinned() const { return !ReadPins(environment_.machine.host().files()).empty(); }

absl::Status Publishers::CheckOffer(const v1::Assignment& offer,
                                    const std::optional<v1::Assignment>& current) const {
  if (!pinned()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::SigningRecord record, Record(current));
  const v1::Statement newest = Open(record.newest()).value_or(v1::Statement());
  const std::string revision = RevisionOf(offer);
  // With no signature yet, this lets in only the empty assignment of a new fleet.
  if (revision == newest.revision()) return absl::OkStatus();
  const bool is_way_back = Lists(newest.way_back(), revision);
  if (is_way_back && Lists(record.held(), revision)) return absl::OkStatus();

  const absl::StatusOr<v1::Statement> statement = OpenFor(offer);
  RETURN_IF_ERROR(Refusal(statement.status()));
  if (statement->rehearsal())
    return Refusal(absl::UnknownError("this revision was signed only for a dry run"));
  if (is_way_back || statement->serial() > newest.serial()) return absl::OkStatus();
  return Refusal(
      absl::UnknownError(absl::StrCat("this revision was signed at ", FormatUtc(TimeOf(*statement)),
                                      ", yet it has had one of ", FormatUtc(TimeOf(newest)))));
}

absl::Status Publishers::CheckSecrets(const std::map<std::string, v1::Secret>& secrets) const {
  if (!pinned()) return absl::OkStatus();
  for (const auto& [name, secret] : secrets) {
    const absl::StatusOr<v1::Statement> statement = Open(secret.signature());
    if (statement.ok() && statement->secret() == DigestOfSecret(name, secret.value())) continue;
    return absl::PermissionDeniedError(
        absl::StrCat("this node pins its publishers, and none of them signed the secret ",
                     Quote(name), "; set it again with --sign KEY"));
  }
  return absl::OkStatus();
}

absl::Status Publishers::Remember(const v1::Assignment& offer,
                                  const std::optional<v1::Assignment>& current) {
  // A signed revision may be the one that brings the pin, and it too needs a way back.
  if (!pinned() && !offer.has_signature()) return absl::OkStatus();
  ASSIGN_OR_RETURN(v1::SigningRecord record, Record(current));
  Add(offer, record);
  return environment_.state_writer.Write(kRecordPath, record.SerializeAsString(), {.mode = 0600});
}

absl::Status Publishers::CheckRehearsal(const v1::Assignment& assignment) const {
  return pinned() ? Refusal(OpenFor(assignment).status()) : absl::OkStatus();
}

absl::Status Publishers::CheckTests(const v1::Order& order) const {
  if (order.tests().empty() || !pinned()) return absl::OkStatus();
  const v1::Statement statement = Open(order.signature()).value_or(v1::Statement());
  for (const v1::Order::Test& test : order.tests()) {
    if (statement.rehearsal() || !Lists(statement.tests(), DigestOfCommand(test.arguments())))
      return Refusal(absl::UnknownError("none of them signed the test " + Quote(test.name())));
  }
  return absl::OkStatus();
}

bool Publishers::Trusts(const v1::Signature& signature) const {
  return std::ranges::any_of(ReadPins(environment_.machine.host().files()), [&](const auto& pin) {
    if (!pin.ok()) environment_.log.Warning(pin.status().message());
    return pin.ok() && pin->pem == signature.public_key_pem();
  });
}

absl::StatusOr<v1::Statement> Publishers::Open(const v1::Signature& signature) const {
  if (signature.ed25519().empty()) return absl::NotFoundError("this revision is not signed");
  ASSIGN_OR_RETURN(v1::Statement statement, OpenSignature(signature));
  if (!Trusts(signature)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "the key ", ShortId({signature.public_key_pem()}), " is not in ", kPublishersPath));
  }
  v1::Identity identity;
  identity.ParseFromString(environment_.state_reader.Read(kIdentityPath).value_or(""));
  ASSIGN_OR_RETURN(const Certificate authority,
                   Certificate::Parse(identity.credentials().authority_pem()));
  if (statement.authority_sha256() != authority.fingerprint)
    return absl::PermissionDeniedError("this revision was signed for another fleet");
  return statement;
}

absl::StatusOr<v1::Statement> Publishers::OpenFor(const v1::Assignment& assignment) const {
  ASSIGN_OR_RETURN(v1::Statement statement, Open(assignment.signature()));
  if (statement.has_revision() && statement.revision() == RevisionOf(assignment)) return statement;
  return absl::PermissionDeniedError(
      "this revision is not the one that was signed, so the controller may have been tampered "
      "with");
}

absl::StatusOr<v1::SigningRecord> Publishers::Record(
    const std::optional<v1::Assignment>& current) const {
  ASSIGN_OR_RETURN(const std::string stored, environment_.state_reader.ReadOrEmpty(kRecordPath));
  v1::SigningRecord record;
  if (!record.ParseFromString(stored)) record.Clear();  // then `current` still sets a floor
  if (current) Add(*current, record);
  return record;
}

void Publishers::Add(const v1::Assignment& assignment, v1::SigningRecord& record) const {
  // What a key signed that is no longer pinned counts for nothing, however late it claims to be.
  const uint64_t highest = Open(record.newest()).value_or(v1::Statement()).serial();
  if (const auto statement = OpenFor(assignment);
      statement.ok() && !statement->rehearsal() && statement->serial() > highest) {
    *record.mutable_newest() = assignment.signature();
  }
  auto& held = *record.mutable_held();
  const std::string revision = RevisionOf(assignment);
  held.erase(std::ranges::remove(held, revision).begin(), held.end());
  if (held.size() >= kRevisionsRemembered) held.erase(held.begin());
  record.add_held(revision);
}

}  // namespace lockstep
