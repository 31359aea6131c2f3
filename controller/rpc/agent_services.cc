#include "controller/rpc/agent_stream.h"
#include "controller/rpc/fresh_pages.h"
#include "controller/rpc/services.h"
#include "proto/agent.grpc.pb.h"

namespace lockstep {
namespace {

using Context = grpc::CallbackServerContext;
// The stream comes as bytes, which are weighed before they are parsed.
using AgentsBase = v1::Agents::WithRawCallbackMethod_Connect<
    v1::Agents::WithCallbackMethod_Renew<v1::Agents::Service>>;

class AgentService final : public AgentsBase {
 public:
  AgentService(Gate& gate, Fleet& fleet, Issuer& issuer, Executor& sender)
      : gate_(gate),
        fleet_(fleet),
        issuer_(issuer),
        sender_(sender),
        fresh_pages_(gate.executor()) {}

  RawStream* Connect(Context* context) override {
    fresh_pages_.NoteArrival();
    return NewAgentStream(*context, gate_, fleet_.sessions(), throttle_, parcels_, sender_);
  }

  grpc::ServerUnaryReactor* Renew(Context* context, const v1::RenewRequest* /*request*/,
                                  v1::Certificate* response) override {
    return gate_.Serve(context, Access::kNode, response, [this](const Certificate& caller) {
      return issuer_.CertifyNode(caller.name, caller.key);
    });
  }

 private:
  Gate& gate_;
  Fleet& fleet_;
  Issuer& issuer_;
  Executor& sender_;
  Throttle throttle_;
  Parcels parcels_;
  FreshPages fresh_pages_;
};

class EnrolmentService final : public v1::Enrolment::CallbackService {
 public:
  EnrolmentService(Gate& gate, Issuer& issuer, const CertificateAuthority& authority,
                   const Clock& clock, Log& log)
      : gate_(gate), issuer_(issuer), authority_(authority), clock_(clock), log_(log) {}

  // Needs nothing of the fleet, and so does not wait for its executor.
  grpc::ServerUnaryReactor* GetAuthority(Context* context,
                                         const v1::GetAuthorityRequest* /*request*/,
                                         v1::Authority* response) override {
    response->set_certificate_pem(authority_.certificate().pem);
    *response->mutable_now() = ToProto(clock_.Now());
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    // So that the caller tries another controller.
    reactor->Finish(gate_.cut_off()
                        ? ToGrpc(absl::UnavailableError(
                              "cannot use the controller's database just now; see its log"))
                        : grpc::Status::OK);
    return reactor;
  }

  grpc::ServerUnaryReactor* Enrol(Context* context, const v1::EnrolRequest* request,
                                  v1::Certificate* response) override {
    return gate_.Serve(context, Access::kAnyone, response, [=, this](const Certificate&) {
      absl::StatusOr<v1::Certificate> certificate = issuer_.Enrol(*request);
      if (!certificate.ok()) {
        log_.Warning("did not enrol ", Quote(request->hostname()), " from ", context->peer(), ": ",
                     certificate.status().message());
      }
      return certificate;
    });
  }

 private:
  Gate& gate_;
  Issuer& issuer_;
  const CertificateAuthority& authority_;
  const Clock& clock_;
  Log& log_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeEnrolmentService(Gate& gate, Issuer& issuer,
                                                    const CertificateAuthority& authority,
                                                    const Clock& clock, Log& log) {
  return std::make_unique<EnrolmentService>(gate, issuer, authority, clock, log);
}

std::unique_ptr<grpc::Service> MakeAgentService(Gate& gate, Fleet& fleet, Issuer& issuer,
                                                Executor& sender) {
  return std::make_unique<AgentService>(gate, fleet, issuer, sender);
}

}  // namespace lockstep
