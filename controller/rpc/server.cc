#include "controller/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include <thread>

#include "controller/rpc/services.h"
#include "core/base/event_loop.h"

namespace lockstep {
namespace {

constexpr int kGraceMilliseconds = 200;

// The key never reaches the disk. Its certificate lasts exactly as long as the authority, whose own
// key is on this machine in any case, so it cannot expire under a running controller.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeTls(
    const CertificateAuthority& authority) {
  ASSIGN_OR_RETURN(const std::string key_pem, GenerateKey());
  ASSIGN_OR_RETURN(const PublicKey key, PublicKeyOf(key_pem));
  ASSIGN_OR_RETURN(const std::string certificate_pem,
                   authority.Issue(key, v1::ROLE_CONTROLLER, "controller",
                                   authority.certificate().issued(), absl::InfiniteDuration()));
  // A node that enrols has no certificate yet, so the gate is what demands one.
  grpc::SslServerCredentialsOptions options(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = authority.certificate().pem;
  options.pem_key_cert_pairs.push_back({.private_key = key_pem, .cert_chain = certificate_pem});
  return grpc::SslServerCredentials(options);
}

void Configure(grpc::ServerBuilder& builder) {
  // Or a second controller could bind the same port, and take half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Agents ping first, and their pings put these off.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 2 * kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMilliseconds / 3);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 16);
  builder.SetMaxReceiveMessageSize(Floodgate::kLargestMessage);
}

class GrpcServer final : public Server {
 public:
  GrpcServer(Fleet& fleet, Bmcs& bmcs, Auditor& auditor, Issuer& issuer,
             const CertificateAuthority& authority, const Clock& clock, Executor& executor,
             Log& log, std::unique_ptr<EventLoop> sender)
      : sender_(std::move(sender)),
        sender_thread_([this, &log] {
          if (const absl::Status status = sender_->Run(); !status.ok()) log.Error(status.message());
        }),
        gate_(fleet, executor, log),
        services_{MakeEnrolmentService(gate_, issuer, authority, clock, log),
                  MakeAgentService(gate_, fleet, issuer, *sender_),
                  MakeOperatorService(gate_, fleet, bmcs, auditor, issuer)} {}
  ~GrpcServer() override { sender_->Stop(); }

  absl::Status Listen(const Address& address, const std::shared_ptr<grpc::ServerCredentials>& tls) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    Configure(builder);
    builder.AddListeningPort(address.ToString(), tls, &port_);
    for (const auto& service : services_) builder.RegisterService(service.get());
    server_ = builder.BuildAndStart();
    if (server_ != nullptr) {
      gate_.floodgate().Watch(port());
      return absl::OkStatus();
    }
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", address.ToString(), "; check that the address is this ",
                     "machine's, and that the port is not in use or reserved for root"));
  }

  uint16_t port() const override { return static_cast<uint16_t>(port_); }

  void Stop() override {
    server_->Shutdown(gpr_time_from_millis(kGraceMilliseconds, GPR_TIMESPAN));
  }

 private:
  const std::unique_ptr<EventLoop> sender_;
  const std::jthread sender_thread_;
  Gate gate_;
  const std::array<std::unique_ptr<grpc::Service>, 3> services_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Address& address, Fleet& fleet,
                                                      Bmcs& bmcs, Auditor& auditor, Issuer& issuer,
                                                      const CertificateAuthority& authority,
                                                      const Clock& clock, Executor& executor,
                                                      Log& log) {
  SetUpGrpc();
  ASSIGN_OR_RETURN(const auto tls, MakeTls(authority));
  ASSIGN_OR_RETURN(auto sender, EventLoop::Create());
  auto server = std::make_unique<GrpcServer>(fleet, bmcs, auditor, issuer, authority, clock,
                                             executor, log, std::move(sender));
  RETURN_IF_ERROR(server->Listen(address, tls));
  return server;
}

}  // namespace lockstep
