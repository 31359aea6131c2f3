#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/manifest/load.h"
#include "core/pki/certificate.h"
#include "core/transport/dialler.h"
#include "proto/operator.pb.h"

namespace lockstep {

// The calls of operator.proto. Each blocks, up to a deadline.
class Client {
 public:
  // `config_path` is the value of --config, and may be empty.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(const std::string& config_path);

  // Of the fleet, as the configuration has it.
  absl::StatusOr<Certificate> Authority() const {
    return Certificate::Parse(credentials_.authority_pem());
  }

  // Gathers every page.
  absl::StatusOr<v1::NodeList> ListNodes(v1::ListNodesRequest request);
  absl::StatusOr<v1::History> ListHistory(const v1::ListHistoryRequest& request);
  absl::StatusOr<v1::Explanation> Explain(const v1::ExplainRequest& request);
  absl::StatusOr<v1::RevisionList> ListRevisions(const v1::ListRevisionsRequest& request);

  // Gives each part to `take`.
  absl::Status GetReport(const v1::ReportRequest& request,
                         absl::FunctionRef<void(const v1::ReportPart&)> take);
  absl::StatusOr<v1::SignedCheckpoint> GetCheckpoint();
  absl::StatusOr<v1::ChainPage> ReadChain(uint64_t after);

  absl::StatusOr<v1::WaiverList> Waive(const v1::WaiveRequest& request);
  absl::StatusOr<v1::WaiverList> EndWaiver(const v1::EndWaiverRequest& request);
  absl::StatusOr<v1::WaiverList> ListWaivers();

  absl::StatusOr<v1::Preview> Publish(const v1::PublishRequest& request, const Blobs& blobs);
  absl::StatusOr<v1::Preview> Label(const v1::LabelRequest& request);
  absl::StatusOr<v1::Preview> RollBack(const v1::RollBackRequest& request);
  absl::StatusOr<v1::Plans> GetPlans(uint64_t inquiry);
  absl::StatusOr<v1::RolloutStatus> GetRollout();
  absl::StatusOr<v1::RolloutStatus> Steer(const v1::SteerRequest& request);
  absl::Status RemoveNodes(const v1::RemoveNodesRequest& request);

  absl::StatusOr<v1::NewToken> CreateToken(const v1::CreateTokenRequest& request);
  absl::StatusOr<v1::TokenList> ListTokens();
  absl::Status RevokeToken(const v1::RevokeTokenRequest& request);

  absl::StatusOr<v1::Credentials> CreateCredential(const v1::CreateCredentialRequest& request);
  absl::StatusOr<v1::CredentialList> ListCredentials();
  absl::Status RevokeCredential(const v1::RevokeCredentialRequest& request);

  absl::StatusOr<v1::SecretList> SetSecret(const v1::SetSecretRequest& request);
  absl::Status RemoveSecret(const v1::RemoveSecretRequest& request);
  absl::StatusOr<v1::SecretList> ListSecrets();

  absl::Status SetBmcs(const v1::SetBmcsRequest& request);
  absl::Status RemoveBmcs(const v1::RemoveNodesRequest& request);
  absl::Status PollBmcs(const v1::PollBmcsRequest& request);

  absl::StatusOr<v1::ControllerList> ListControllers();
  absl::StatusOr<v1::RecoveryReview> ReviewRecovery(bool accept);

 private:
  Client() = default;

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request);

  const SystemClock clock_;
  Dialler dialler_{clock_};
  Connection connection_;
  v1::Credentials credentials_;
  bool lost_ = false;  // so the next call tries the other addresses first
};

}  // namespace lockstep
