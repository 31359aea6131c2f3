#include "agent/link/enroller.h"

#include <grpcpp/channel.h>
#include <unistd.h>

#include <algorithm>

#include "absl/random/random.h"
#include "core/base/agent_state.h"
#include "core/base/descriptor.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/host/machine.h"
#include "core/pki/certificate.h"
#include "core/pki/token.h"
#include "core/transport/config_file.h"
#include "proto/agent.grpc.pb.h"

namespace lockstep {
namespace {

constexpr size_t kLargestJoinFile = 64 << 10;
constexpr int kMostRemembered = 8;
constexpr absl::Duration kCallTimeout = absl::Seconds(30);

}  // namespace

absl::Status Enroller::Load() {
  ASSIGN_OR_RETURN(const std::string bytes, state_.reader->ReadOrEmpty(kIdentityPath));
  if (v1::Identity stored;
      stored.ParseFromString(bytes) && CheckCredentials(stored.credentials()).ok()) {
    identity_ = std::move(stored);
    return absl::OkStatus();
  }
  const string_view cause =
      bytes.empty() ? "this node is not enrolled" : "this node's stored identity is damaged";
  if (access(join_file_.c_str(), F_OK) == 0) {
    if (!bytes.empty()) log_.Warning(cause, ", so it enrols again");
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat(cause, ", and there is no join file", join_file_.empty() ? "" : " at ",
                   join_file_, "; save what `lockstep token create --node ",
                   HostnameOf(node_files_), bytes.empty() ? "" : " --replace",
                   "` prints in a file on this node, and name it with --join-file"));
}

bool Enroller::ShouldEnrolAgain(bool refused) const {
  const absl::StatusOr<v1::Token> token = ReadToken();
  if (!token.ok()) return false;
  const bool is_fresh = !identity_ || Sha256(token->secret()) != identity_->token_sha256();
  return (refused && (is_fresh || token->diskless())) || (is_fresh && token->replaces());
}

absl::Status Enroller::Enrol() {
  ASSIGN_OR_RETURN(const v1::Token token, ReadToken());
  v1::Identity identity;
  identity.set_token_sha256(Sha256(token.secret()));
  v1::Credentials& credentials = *identity.mutable_credentials();
  *credentials.mutable_addresses() = token.addresses();
  ASSIGN_OR_RETURN(*credentials.mutable_authority_pem(), dialler_.FindAuthority(token));
  ASSIGN_OR_RETURN(const Connection connection, dialler_.Connect(credentials));
  ASSIGN_OR_RETURN(*credentials.mutable_key_pem(), PendingKey());

  v1::EnrolRequest request;
  request.set_secret(token.secret());
  request.set_hostname(HostnameOf(node_files_));
  if (identity_) {
    ASSIGN_OR_RETURN(const PublicKey old, PublicKeyOf(identity_->credentials().key_pem()));
    request.set_refused_key_id(old.Id());
  }
  ASSIGN_OR_RETURN(*request.mutable_signing_request_pem(),
                   MakeSigningRequest(credentials.key_pem()));
  v1::Certificate answer;
  RETURN_IF_ERROR(
      dialler_.Call(connection.address, kCallTimeout, [&](grpc::ClientContext* context) {
        return v1::Enrolment::Stub(connection.channel).Enrol(context, request, &answer);
      }));
  credentials.set_certificate_pem(answer.certificate_pem());
  RETURN_IF_ERROR(Keep(std::move(identity)));
  log_.Info("enrolled as ", answer.node(), " with the controller at ", connection.address);
  return state_.writer->Remove(kPendingKeyPath);
}

absl::StatusOr<Connection> Enroller::Connect() {
  v1::Credentials credentials = identity_->credentials();
  ASSIGN_OR_RETURN(const Certificate authority, Certificate::Parse(credentials.authority_pem()));
  auto& addresses = *credentials.mutable_addresses() = identity_->controllers();
  std::ranges::shuffle(addresses, absl::InsecureBitGen());
  const auto add = [&](const auto& more) {
    for (const std::string& address : more) {
      if (std::ranges::count(addresses, address) == 0) credentials.add_addresses(address);
    }
  };
  add(identity_->credentials().addresses());
  if (const auto token = ReadToken();
      token.ok() && token->authority_sha256() == authority.fingerprint) {
    add(token->addresses());
  }
  return dialler_.Connect(credentials);
}

absl::Status Enroller::KeepControllers(
    const google::protobuf::RepeatedPtrField<std::string>& addresses) {
  // One that is down just now is not listed, and may be the only one that is up the next time.
  v1::Identity updated = *identity_;
  auto& known = *updated.mutable_controllers() = addresses;
  for (const std::string& address : identity_->controllers()) {
    if (!addresses.empty() && known.size() < kMostRemembered &&
        std::ranges::count(known, address) == 0)
      updated.add_controllers(address);
  }
  if (std::ranges::is_permutation(known, identity_->controllers())) return absl::OkStatus();
  return Keep(std::move(updated));
}

absl::Status Enroller::Renew() {
  // The stream's connection still shows whichever certificate it was opened with.
  ASSIGN_OR_RETURN(const Connection connection, Connect());
  v1::Certificate answer;
  RETURN_IF_ERROR(
      dialler_.Call(connection.address, kCallTimeout, [&](grpc::ClientContext* context) {
        return v1::Agents::Stub(connection.channel).Renew(context, {}, &answer);
      }));
  v1::Identity renewed = *identity_;
  renewed.mutable_credentials()->set_certificate_pem(answer.certificate_pem());
  return Keep(std::move(renewed));
}

absl::StatusOr<v1::Token> Enroller::ReadToken() const {
  ASSIGN_OR_RETURN(const std::string text, ReadNamedFile(join_file_, kLargestJoinFile));
  absl::StatusOr<v1::Token> token = DecodeToken(text);
  if (!token.ok()) return WithContext(token.status(), join_file_);
  return token;
}

absl::StatusOr<std::string> Enroller::PendingKey() {
  ASSIGN_OR_RETURN(std::string key, state_.reader->ReadOrEmpty(kPendingKeyPath));
  // A crash may have left the file behind after its key was enrolled.
  const bool spent = identity_ && identity_->credentials().key_pem() == key;
  if (!spent && PublicKeyOf(key).ok()) return key;
  ASSIGN_OR_RETURN(key, GenerateKey());
  RETURN_IF_ERROR(state_.writer->Write(kPendingKeyPath, key, {.mode = 0600}));
  return key;
}

absl::Status Enroller::Keep(v1::Identity identity) {
  if (const absl::Status status = CheckCredentials(identity.credentials()); !status.ok()) {
    return absl::InternalError(
        absl::StrCat("the controller's answer is unusable: ", status.message()));
  }
  RETURN_IF_ERROR(
      state_.writer->Write(kIdentityPath, identity.SerializeAsString(), {.mode = 0600}));
  identity_ = std::move(identity);
  return absl::OkStatus();
}

}  // namespace lockstep
