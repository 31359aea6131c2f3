// What gRPC alone costs, for the benchmarks to set Lockstep beside.
//
//   lockstep-bare server CA_KEY PORT   holds streams; for each line of input, sends each 4 KB and
//                                      prints the seconds until all have answered
//   lockstep-bare client CA_KEY PORT   holds one stream

#include <grpcpp/grpcpp.h>

#include <atomic>
#include <iostream>
#include <mutex>
#include <semaphore>
#include <span>

#include "core/base/descriptor.h"
#include "core/pki/authority.h"
#include "core/transport/grpc_support.h"
#include "proto/agent.grpc.pb.h"

namespace lockstep {
namespace {

using Reactor = grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>;

class Stream final : public Reactor {
 public:
  explicit Stream(std::counting_semaphore<>& answers) : answers_(answers) { StartRead(&heard_); }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::OK);
    if (heard_.has_forecast()) answers_.release();
    StartRead(&heard_);
  }
  void OnDone() override {}

  std::counting_semaphore<>& answers_;
  v1::AgentMessage heard_;
};

class Service final : public v1::Agents::CallbackService {
 public:
  Reactor* Connect(grpc::CallbackServerContext* /*context*/) override {
    const std::scoped_lock lock(mutex_);
    Stream& stream = *streams_.emplace_back(std::make_unique<Stream>(answers_));
    stream.StartWrite(&welcome_);
    return &stream;
  }

  absl::Duration SendToAll() {
    const std::scoped_lock lock(mutex_);
    const absl::Time start = absl::Now();
    for (const auto& stream : streams_) stream->StartWrite(&question_);
    for (size_t left = streams_.size(); left > 0; --left) answers_.acquire();
    return absl::Now() - start;
  }

  Service() {
    welcome_.mutable_welcome();
    question_.mutable_inquiry()->mutable_blob()->set_data(std::string(4096, 'x'));
  }

 private:
  v1::ControllerMessage welcome_;
  v1::ControllerMessage question_;
  std::counting_semaphore<> answers_{0};
  std::mutex mutex_;
  std::vector<std::unique_ptr<Stream>> streams_;
};

void Serve(const std::string& address, const grpc::SslCredentialsOptions& own) {
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = own.pem_root_certs;
  tls.pem_key_cert_pairs.push_back({own.pem_private_key, own.pem_cert_chain});
  Service service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, grpc::SslServerCredentials(tls)).RegisterService(&service);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
  const auto server = builder.BuildAndStart();
  for (std::string line; std::getline(std::cin, line);)
    std::cout << absl::ToDoubleSeconds(service.SendToAll()) << "\n" << std::flush;
  std::_Exit(0);
}

void Hold(const std::string& address, const grpc::SslCredentialsOptions& own) {
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride(DnsNameOf(v1::ROLE_CONTROLLER));
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  v1::Agents::Stub stub(grpc::CreateCustomChannel(address, grpc::SslCredentials(own), arguments));
  grpc::ClientContext context;
  const auto stream = stub.Connect(&context);
  for (v1::ControllerMessage message; stream->Read(&message);)
    std::cout << "welcomed\n" << std::flush;
}

int Run(std::span<char*> words) {
  if (words.size() != 4) return 1;
  SetUpGrpc();
  const bool serves = words[1] == string_view("server");
  const auto authority =
      CertificateAuthority::Load(ReadNamedFile(words[2], 1 << 20).value()).value();
  const std::string key = GenerateKey().value();
  const std::string certificate =
      authority
          .Issue(PublicKeyOf(key).value(), serves ? v1::ROLE_CONTROLLER : v1::ROLE_NODE, "bare",
                 absl::Now(), absl::Hours(24))
          .value();
  (serves ? Serve : Hold)(absl::StrCat("127.0.0.1:", words[3]),
                          {authority.certificate().pem, key, certificate});
  return 0;
}

}  // namespace
}  // namespace lockstep

// NOLINTNEXTLINE(bugprone-exception-escape): a benchmark's tool may simply die.
int main(int argc, char** argv) { return lockstep::Run({argv, static_cast<size_t>(argc)}); }
