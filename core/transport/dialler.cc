#include "core/transport/dialler.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/security/tls_credentials_options.h>

#include "core/base/status.h"
#include "core/pki/authority.h"
#include "core/transport/diagnosis.h"
#include "core/transport/grpc_support.h"
#include "proto/agent.grpc.pb.h"

namespace lockstep {
namespace {

constexpr absl::Duration kConnectTimeout = absl::Seconds(10);

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           const std::shared_ptr<grpc::ChannelCredentials>& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride(DnsNameOf(v1::ROLE_CONTROLLER));
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A shared connection would bring an earlier attempt's back-off with it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMilliseconds);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, kLargestMetadata);
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel("dns:///" + address, tls, arguments);
}

// Keeps the failure that says most: that of a controller which did answer.
void KeepMostTelling(absl::Status& kept, const absl::Status& failure) {
  if (kept.ok() || absl::IsUnavailable(kept)) kept = failure;
}

}  // namespace

Dialler::Dialler(const Clock& clock) : clock_(clock) { SetUpGrpc(); }

absl::StatusOr<Connection> Dialler::Connect(const v1::Credentials& credentials) {
  const auto tls = grpc::SslCredentials({.pem_root_certs = credentials.authority_pem(),
                                         .pem_private_key = credentials.key_pem(),
                                         .pem_cert_chain = credentials.certificate_pem()});
  absl::Status failure;
  for (const std::string& address : credentials.addresses()) {
    std::shared_ptr<grpc::Channel> channel = OpenChannel(address, tls);
    const absl::Time start = clock_.Now();
    const absl::StatusOr<v1::Authority> answer = AskAuthority(address, channel);
    if (answer.ok()) {
      return Connection{.channel = std::move(channel),
                        .address = address,
                        .clock_offset = FromProto(answer->now()) - clock_.Now()};
    }
    // One that hangs would only hang again.
    if (clock_.Now() - start < kConnectTimeout / 2) {
      if (const absl::StatusOr<v1::Authority> seen = AskUnverified(address); seen.ok())
        KeepMostTelling(failure, DiagnoseHandshake(address, credentials, *seen, clock_.Now()));
    }
    KeepMostTelling(failure, answer.status());
  }
  return failure;
}

absl::StatusOr<std::string> Dialler::FindAuthority(const v1::Token& token) {
  absl::Status failure;
  for (const std::string& address : token.addresses()) {
    const absl::StatusOr<v1::Authority> seen = AskUnverified(address);
    if (!seen.ok()) {
      KeepMostTelling(failure, seen.status());
      continue;
    }
    const absl::StatusOr<Certificate> authority = Certificate::Parse(seen->certificate_pem());
    if (authority.ok() && authority->fingerprint == token.authority_sha256()) return authority->pem;
    failure = absl::InvalidArgumentError(
        absl::StrCat("the token is from another controller than the one at ", address,
                     ", whose certificate authority has a different fingerprint; make a new one ",
                     "there with `lockstep token create`"));
  }
  return failure;
}

absl::Status Dialler::Call(const std::string& address, absl::Duration timeout,
                           absl::FunctionRef<grpc::Status(grpc::ClientContext*)> call) {
  grpc::ClientContext context;
  context.set_deadline(gpr_time_from_millis(absl::ToInt64Milliseconds(timeout), GPR_TIMESPAN));
  {
    const absl::MutexLock lock(&mutex_);
    if (cancelled_) return absl::CancelledError("the program is stopping");
    in_progress_ = &context;
  }
  const grpc::Status status = call(&context);
  const absl::MutexLock lock(&mutex_);
  in_progress_ = nullptr;
  return ExplainFailure(address, FromGrpc(status));
}

void Dialler::Cancel() {
  const absl::MutexLock lock(&mutex_);
  cancelled_ = true;
  if (in_progress_ != nullptr) in_progress_->TryCancel();
}

absl::StatusOr<v1::Authority> Dialler::AskAuthority(const std::string& address,
                                                    const std::shared_ptr<grpc::Channel>& channel) {
  v1::Authority authority;
  const absl::Status status = Call(address, kConnectTimeout, [&](grpc::ClientContext* context) {
    return v1::Enrolment::Stub(channel).GetAuthority(context, {}, &authority);
  });
  // Whatever answered may not be a controller, so its code means nothing.
  if (!status.ok()) return absl::UnavailableError(status.message());
  return authority;
}

absl::StatusOr<v1::Authority> Dialler::AskUnverified(const std::string& address) {
  namespace tls = grpc::experimental;
  // gRPC wants a root even where it verifies nothing, and a node may have none installed.
  ASSIGN_OR_RETURN(const auto placeholder, CertificateAuthority::Create(clock_.Now()));
  tls::TlsChannelCredentialsOptions options;
  options.set_certificate_provider(
      std::make_shared<tls::StaticDataCertificateProvider>(placeholder.certificate().pem));
  options.watch_root_certs();
  options.set_verify_server_certs(false);
  options.set_certificate_verifier(std::make_shared<tls::NoOpCertificateVerifier>());
  options.set_check_call_host(false);
  return AskAuthority(address, OpenChannel(address, tls::TlsCredentials(options)));
}

absl::Status ExplainFailure(const std::string& address, const absl::Status& status) {
  if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status) &&
      !absl::IsCancelled(status)) {
    return status;
  }
  if (absl::StrContains(status.message(), "the controller's database"))
    return WithContext(status, address);
  // gRPC's messages end in the cause, after much about itself.
  string_view cause = status.message();
  if (const size_t last = cause.rfind(": "); last != string_view::npos)
    cause.remove_prefix(last + 2);
  return absl::UnavailableError(
      absl::StrCat("cannot reach the controller at ", address, " (", cause,
                   "); check that lockstep-controller is running, and the network to it"));
}

}  // namespace lockstep
