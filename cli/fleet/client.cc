#include "cli/fleet/client.h"

#include <grpcpp/channel.h>

#include "cli/fleet/config.h"
#include "core/base/status.h"
#include "proto/operator.grpc.pb.h"

namespace lockstep {
namespace {

using OperatorStub = v1::Operators::Stub;

constexpr absl::Duration kCallTimeout = absl::Minutes(1);
constexpr absl::Duration kPublishTimeout = absl::Minutes(10);
constexpr absl::Duration kReportTimeout = absl::Minutes(30);
constexpr size_t kPartBytes = 1 << 20;

// Stops at the first write that fails; the call's status then says why.
void Upload(const v1::PublishRequest& request, const Blobs& blobs,
            grpc::ClientWriter<v1::PublishPart>& writer) {
  v1::PublishPart part;
  *part.mutable_request() = request;
  if (!writer.Write(part)) return;
  for (const auto& [digest, data] : blobs) {
    part.mutable_blob()->set_digest(digest);
    // An empty blob has one part too.
    for (size_t start = 0; start == 0 || start < data.size(); start += kPartBytes) {
      part.mutable_blob()->set_data(data.substr(start, kPartBytes));
      if (!writer.Write(part)) return;
    }
  }
  writer.WritesDone();
}

}  // namespace

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Client::Call(grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                                   const Request&, Response*),
                                      const Request& request) {
  if (lost_) {
    std::ranges::stable_partition(*credentials_.mutable_addresses(), [this](const auto& address) {
      return address != connection_.address;
    });
    ASSIGN_OR_RETURN(connection_, dialler_.Connect(credentials_));
  }
  Response response;
  const absl::Status status = dialler_.Call(connection_.address, kCallTimeout, [&](auto* context) {
    return (Stub(connection_.channel).*method)(context, request, &response);
  });
  lost_ = absl::IsUnavailable(status);
  RETURN_IF_ERROR(status);
  return response;
}

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const std::string& config_path) {
  std::unique_ptr<Client> client(new Client);
  ASSIGN_OR_RETURN(client->credentials_, LoadConfig(config_path));
  ASSIGN_OR_RETURN(client->connection_, client->dialler_.Connect(client->credentials_));
  return client;
}

absl::StatusOr<v1::NodeList> Client::ListNodes(v1::ListNodesRequest request) {
  ASSIGN_OR_RETURN(v1::NodeList list, Call(&OperatorStub::ListNodes, request));
  while (list.more() && !list.nodes().empty()) {
    request.set_after(list.nodes().rbegin()->record().name());
    ASSIGN_OR_RETURN(v1::NodeList page, Call(&OperatorStub::ListNodes, request));
    for (v1::Node& node : *page.mutable_nodes()) *list.add_nodes() = std::move(node);
    page.clear_nodes();
    list.MergeFrom(page);
    list.set_more(page.more());
  }
  return list;
}

absl::StatusOr<v1::History> Client::ListHistory(const v1::ListHistoryRequest& request) {
  return Call(&OperatorStub::ListHistory, request);
}

absl::StatusOr<v1::Explanation> Client::Explain(const v1::ExplainRequest& request) {
  return Call(&OperatorStub::Explain, request);
}

absl::StatusOr<v1::RevisionList> Client::ListRevisions(const v1::ListRevisionsRequest& request) {
  return Call(&OperatorStub::ListRevisions, request);
}

absl::Status Client::GetReport(const v1::ReportRequest& request,
                               absl::FunctionRef<void(const v1::ReportPart&)> take) {
  return dialler_.Call(connection_.address, kReportTimeout, [&](auto* context) {
    OperatorStub stub(connection_.channel);
    const auto reader = stub.GetReport(context, request);
    for (v1::ReportPart part; reader->Read(&part);) take(part);
    return reader->Finish();
  });
}

absl::StatusOr<v1::SignedCheckpoint> Client::GetCheckpoint() {
  return Call(&OperatorStub::GetCheckpoint, v1::GetCheckpointRequest());
}

absl::StatusOr<v1::ChainPage> Client::ReadChain(uint64_t after) {
  v1::ReadChainRequest request;
  request.set_after(after);
  return Call(&OperatorStub::ReadChain, request);
}

absl::StatusOr<v1::WaiverList> Client::Waive(const v1::WaiveRequest& request) {
  return Call(&OperatorStub::Waive, request);
}

absl::StatusOr<v1::WaiverList> Client::EndWaiver(const v1::EndWaiverRequest& request) {
  return Call(&OperatorStub::EndWaiver, request);
}

absl::StatusOr<v1::WaiverList> Client::ListWaivers() {
  return Call(&OperatorStub::ListWaivers, v1::ListWaiversRequest());
}

absl::StatusOr<v1::Preview> Client::Publish(const v1::PublishRequest& request, const Blobs& blobs) {
  v1::Preview preview;
  RETURN_IF_ERROR(dialler_.Call(connection_.address, kPublishTimeout, [&](auto* context) {
    OperatorStub stub(connection_.channel);
    const auto writer = stub.Publish(context, &preview);
    Upload(request, blobs, *writer);
    return writer->Finish();
  }));
  return preview;
}

absl::StatusOr<v1::Preview> Client::Label(const v1::LabelRequest& request) {
  return Call(&OperatorStub::Label, request);
}

absl::StatusOr<v1::Preview> Client::RollBack(const v1::RollBackRequest& request) {
  return Call(&OperatorStub::RollBack, request);
}

absl::StatusOr<v1::Plans> Client::GetPlans(uint64_t inquiry) {
  v1::GetPlansRequest request;
  request.set_inquiry(inquiry);
  return Call(&OperatorStub::GetPlans, request);
}

absl::StatusOr<v1::RolloutStatus> Client::GetRollout() {
  return Call(&OperatorStub::GetRollout, v1::GetRolloutRequest());
}

absl::StatusOr<v1::RolloutStatus> Client::Steer(const v1::SteerRequest& request) {
  return Call(&OperatorStub::Steer, request);
}

absl::Status Client::RemoveNodes(const v1::RemoveNodesRequest& request) {
  return Call(&OperatorStub::RemoveNodes, request).status();
}

absl::StatusOr<v1::NewToken> Client::CreateToken(const v1::CreateTokenRequest& request) {
  return Call(&OperatorStub::CreateToken, request);
}

absl::StatusOr<v1::TokenList> Client::ListTokens() {
  return Call(&OperatorStub::ListTokens, v1::ListTokensRequest());
}

absl::Status Client::RevokeToken(const v1::RevokeTokenRequest& request) {
  return Call(&OperatorStub::RevokeToken, request).status();
}

absl::StatusOr<v1::Credentials> Client::CreateCredential(
    const v1::CreateCredentialRequest& request) {
  return Call(&OperatorStub::CreateCredential, request);
}

absl::StatusOr<v1::CredentialList> Client::ListCredentials() {
  return Call(&OperatorStub::ListCredentials, v1::ListCredentialsRequest());
}

absl::Status Client::RevokeCredential(const v1::RevokeCredentialRequest& request) {
  return Call(&OperatorStub::RevokeCredential, request).status();
}

absl::StatusOr<v1::SecretList> Client::SetSecret(const v1::SetSecretRequest& request) {
  return Call(&OperatorStub::SetSecret, request);
}

absl::Status Client::RemoveSecret(const v1::RemoveSecretRequest& request) {
  return Call(&OperatorStub::RemoveSecret, request).status();
}

absl::StatusOr<v1::SecretList> Client::ListSecrets() {
  return Call(&OperatorStub::ListSecrets, v1::ListSecretsRequest());
}

absl::Status Client::SetBmcs(const v1::SetBmcsRequest& request) {
  return Call(&OperatorStub::SetBmcs, request).status();
}

absl::Status Client::RemoveBmcs(const v1::RemoveNodesRequest& request) {
  return Call(&OperatorStub::RemoveBmcs, request).status();
}

absl::Status Client::PollBmcs(const v1::PollBmcsRequest& request) {
  return Call(&OperatorStub::PollBmcs, request).status();
}

absl::StatusOr<v1::ControllerList> Client::ListControllers() {
  return Call(&OperatorStub::ListControllers, v1::ListControllersRequest());
}

absl::StatusOr<v1::RecoveryReview> Client::ReviewRecovery(bool accept) {
  v1::ReviewRecoveryRequest request;
  request.set_accept(accept);
  return Call(&OperatorStub::ReviewRecovery, request);
}

}  // namespace lockstep
