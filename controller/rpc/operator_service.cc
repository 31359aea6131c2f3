#include "controller/fleet/recovery.h"
#include "controller/rpc/download.h"
#include "controller/rpc/services.h"
#include "proto/operator.grpc.pb.h"

namespace lockstep {
namespace {

using Context = grpc::CallbackServerContext;
using Reply = grpc::ServerUnaryReactor*;
using UploadReactor = grpc::ServerReadReactor<v1::PublishPart>;

constexpr size_t kLargestRevision = 512 << 20;

v1::ControllerList ListOf(const Replicas& replicas) {
  std::vector<v1::ReplicaRecord> all = replicas.All();
  v1::ControllerList list;
  list.set_answering(all.front().id());
  std::ranges::sort(all, {}, &v1::ReplicaRecord::name);
  list.mutable_controllers()->Assign(all.begin(), all.end());
  return list;
}

// Gathers a revision, and publishes it. One step is in progress at a time, so it needs no lock.
class Upload final : public UploadReactor {
 public:
  Upload(const Context& context, Gate& gate, Publisher& publisher, v1::Preview& response)
      : context_(context),
        gate_(gate),
        publisher_(publisher),
        response_(response),
        receipt_(gate.floodgate(), context.peer()) {
    // Before anything is read, so that only an operator can make the controller hold an upload.
    gate_.Admit(context_, Access::kOperator, [this](const absl::StatusOr<Certificate>& caller) {
      if (!caller.ok()) {
        Finish(ToGrpc(caller.status()));
        return;
      }
      StartRead(&part_);
    });
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) {
      gate_.Admit(context_, Access::kOperator,
                  [this](const auto& caller) { Finish(ToGrpc(Publish(caller))); });
      return;
    }
    receipt_.Add(part_.ByteSizeLong());
    bytes_ += part_.ByteSizeLong();
    if (bytes_ > kLargestRevision) {
      Finish(ToGrpc(absl::OutOfRangeError(absl::StrCat(
          "a revision may hold ", kLargestRevision >> 20U, " MiB; ship large files as packages"))));
      return;
    }
    if (part_.has_request()) request_ = part_.request();
    if (part_.has_blob()) blobs_[part_.blob().digest()] += part_.blob().data();
    StartRead(&part_);
  }

  void OnDone() override { delete this; }

  absl::Status Publish(const absl::StatusOr<Certificate>& caller) {
    RETURN_IF_ERROR(caller.status());
    if (!request_ || context_.IsCancelled()) return absl::AbortedError("the upload was cut short");
    ASSIGN_OR_RETURN(response_, publisher_.Publish(caller->name, *request_, blobs_));
    return absl::OkStatus();
  }

  const Context& context_;
  Gate& gate_;
  Publisher& publisher_;
  v1::Preview& response_;
  Floodgate::Receipt receipt_;
  v1::PublishPart part_;
  std::optional<v1::PublishRequest> request_;
  Blobs blobs_;
  size_t bytes_ = 0;
};

class OperatorService final : public v1::Operators::CallbackService {
 public:
  OperatorService(Gate& gate, Fleet& fleet, Bmcs& bmcs, Auditor& auditor, Issuer& issuer)
      : gate_(gate), fleet_(fleet), bmcs_(bmcs), auditor_(auditor), issuer_(issuer) {}

  Reply ListNodes(Context* context, const v1::ListNodesRequest* request,
                  v1::NodeList* response) override {
    return gate_.Serve(context, Access::kReader, response, [=, this](const Certificate&) {
      return fleet_.views().ListNodes(*request);
    });
  }

  Reply ListHistory(Context* context, const v1::ListHistoryRequest* request,
                    v1::History* response) override {
    return gate_.Serve(context, Access::kReader, response, [=, this](const Certificate&) {
      return fleet_.views().ListHistory(*request);
    });
  }

  Reply Explain(Context* context, const v1::ExplainRequest* request,
                v1::Explanation* response) override {
    return gate_.Serve(context, Access::kReader, response, [=, this](const Certificate&) {
      return fleet_.views().Explain(request->node());
    });
  }

  Reply ListRevisions(Context* context, const v1::ListRevisionsRequest* request,
                      v1::RevisionList* response) override {
    return gate_.Serve(context, Access::kReader, response, [=, this](const Certificate&) {
      return fleet_.views().ListRevisions(*request);
    });
  }

  grpc::ServerWriteReactor<v1::ReportPart>* GetReport(Context* context,
                                                      const v1::ReportRequest* request) override {
    return NewDownload(*context, *request, gate_, auditor_);
  }

  Reply GetCheckpoint(Context* context, const v1::GetCheckpointRequest* /*request*/,
                      v1::SignedCheckpoint* response) override {
    return gate_.Serve(context, Access::kReader, response,
                       [this](const Certificate&) { return auditor_.Checkpoint(); });
  }

  Reply ReadChain(Context* context, const v1::ReadChainRequest* request,
                  v1::ChainPage* response) override {
    return gate_.Serve(context, Access::kReader, response,
                       [=, this](const Certificate&) { return auditor_.ReadChain(*request); });
  }

  Reply ListControllers(Context* context, const v1::ListControllersRequest* /*request*/,
                        v1::ControllerList* response) override {
    return gate_.Serve(context, Access::kReader, response, [this](const Certificate&) {
      return absl::StatusOr<v1::ControllerList>(ListOf(fleet_.replicas()));
    });
  }

  Reply ReviewRecovery(Context* context, const v1::ReviewRecoveryRequest* request,
                       v1::RecoveryReview* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return lockstep::ReviewRecovery(fleet_.rollouts(), caller.name, *request);
    });
  }

  Reply ListWaivers(Context* context, const v1::ListWaiversRequest* /*request*/,
                    v1::WaiverList* response) override {
    return gate_.Serve(context, Access::kReader, response,
                       [this](const Certificate&) { return fleet_.waivers().List(); });
  }

  Reply Waive(Context* context, const v1::WaiveRequest* request,
              v1::WaiverList* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.waivers().Grant(caller.name, *request);
    });
  }

  Reply EndWaiver(Context* context, const v1::EndWaiverRequest* request,
                  v1::WaiverList* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.waivers().End(caller.name, *request);
    });
  }

  UploadReactor* Publish(Context* context, v1::Preview* response) override {
    return new Upload(*context, gate_, fleet_.publisher(), *response);
  }

  Reply Label(Context* context, const v1::LabelRequest* request, v1::Preview* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.publisher().Label(caller.name, *request);
    });
  }

  Reply RollBack(Context* context, const v1::RollBackRequest* request,
                 v1::Preview* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.publisher().RollBack(caller.name, *request);
    });
  }

  Reply GetPlans(Context* context, const v1::GetPlansRequest* request,
                 v1::Plans* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate&) {
      return fleet_.inquiries().Answers(request->inquiry());
    });
  }

  Reply GetRollout(Context* context, const v1::GetRolloutRequest* /*request*/,
                   v1::RolloutStatus* response) override {
    return gate_.Serve(context, Access::kReader, response,
                       [this](const Certificate&) { return fleet_.rollouts().Status(); });
  }

  Reply Steer(Context* context, const v1::SteerRequest* request,
              v1::RolloutStatus* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.rollouts().Steer(caller.name, *request);
    });
  }

  Reply RemoveNodes(Context* context, const v1::RemoveNodesRequest* request,
                    v1::Done* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      bmcs_.poller().Wake();
      return fleet_.members().Remove(caller.name, *request);
    });
  }

  Reply CreateToken(Context* context, const v1::CreateTokenRequest* request,
                    v1::NewToken* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return issuer_.CreateToken(caller.name, *request);
    });
  }

  Reply ListTokens(Context* context, const v1::ListTokensRequest* /*request*/,
                   v1::TokenList* response) override {
    return gate_.Serve(context, Access::kOperator, response,
                       [this](const Certificate&) { return fleet_.tokens().List(); });
  }

  Reply RevokeToken(Context* context, const v1::RevokeTokenRequest* request,
                    v1::Done* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.tokens().Revoke(caller.name, request->id());
    });
  }

  Reply CreateCredential(Context* context, const v1::CreateCredentialRequest* request,
                         v1::Credentials* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return issuer_.CreateCredential(caller.name, *request);
    });
  }

  Reply ListCredentials(Context* context, const v1::ListCredentialsRequest* /*request*/,
                        v1::CredentialList* response) override {
    return gate_.Serve(context, Access::kOperator, response,
                       [this](const Certificate&) { return fleet_.credentials().List(); });
  }

  Reply RevokeCredential(Context* context, const v1::RevokeCredentialRequest* request,
                         v1::Done* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.credentials().Revoke(caller.name, request->name());
    });
  }

  Reply SetSecret(Context* context, const v1::SetSecretRequest* request,
                  v1::SecretList* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.secrets().Set(caller.name, *request);
    });
  }

  Reply RemoveSecret(Context* context, const v1::RemoveSecretRequest* request,
                     v1::Done* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      return fleet_.secrets().Remove(caller.name, request->name());
    });
  }

  Reply ListSecrets(Context* context, const v1::ListSecretsRequest* /*request*/,
                    v1::SecretList* response) override {
    return gate_.Serve(context, Access::kOperator, response,
                       [this](const Certificate&) { return fleet_.secrets().List(); });
  }

  Reply SetBmcs(Context* context, const v1::SetBmcsRequest* request, v1::Done* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      bmcs_.poller().Wake();
      return bmcs_.registry().Set(caller.name, *request);
    });
  }

  Reply RemoveBmcs(Context* context, const v1::RemoveNodesRequest* request,
                   v1::Done* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      bmcs_.poller().Wake();
      return bmcs_.registry().Remove(caller.name, *request);
    });
  }

  Reply PollBmcs(Context* context, const v1::PollBmcsRequest* request,
                 v1::Done* response) override {
    return gate_.Serve(context, Access::kOperator, response, [=, this](const Certificate& caller) {
      bmcs_.poller().Wake();
      return bmcs_.registry().Poll(caller.name, *request);
    });
  }

 private:
  Gate& gate_;
  Fleet& fleet_;
  Bmcs& bmcs_;
  Auditor& auditor_;
  Issuer& issuer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeOperatorService(Gate& gate, Fleet& fleet, Bmcs& bmcs,
                                                   Auditor& auditor, Issuer& issuer) {
  return std::make_unique<OperatorService>(gate, fleet, bmcs, auditor, issuer);
}

}  // namespace lockstep
