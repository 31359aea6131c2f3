#include "tests/load/identities.h"

#include <grpcpp/grpcpp.h>

#include <fstream>

#include "absl/strings/str_format.h"
#include "controller/fleet/records.h"
#include "controller/store/sql_store.h"
#include "core/base/descriptor.h"
#include "core/base/status.h"
#include "core/transport/grpc_support.h"

namespace lockstep::load {
namespace {

constexpr uint32_t kNodesInRack = 40;

std::string KeepKey(const std::string& path) {
  if (absl::StatusOr<std::string> key = ReadNamedFile(path, 1 << 20); key.ok()) return *key;
  std::string key = GenerateKey().value();
  std::ofstream(path) << key;
  return key;
}

}  // namespace

Identities::Identities(const std::string& data_dir)
    : data_dir_(data_dir),
      authority_(
          CertificateAuthority::Load(ReadNamedFile(data_dir + "/ca.key", 1 << 20).value()).value()),
      key_(KeepKey(data_dir + "/load.key")),
      public_key_(PublicKeyOf(key_).value()) {
  SetUpGrpc();
}

std::string Identities::NameOf(uint32_t number) { return absl::StrFormat("load%05d", number); }

void Identities::Enrol(uint32_t count) const {
  const auto write = [&](Transaction& transaction) {
    for (uint32_t number = 1; number <= count; ++number) {
      v1::NodeRecord node;
      node.set_name(NameOf(number));
      node.set_key_id(public_key_.Id());
      node.set_needs_complete_results(true);
      (*node.mutable_labels())["rack"] = absl::StrCat("r", 1 + (number - 1) / kNodesInRack);
      RETURN_IF_ERROR(PutNewNode(transaction, node, absl::Now()));
    }
    return absl::OkStatus();
  };
  const absl::Status status = OpenSqliteStore(data_dir_ + "/lockstep.db").value()->Write(write);
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

std::shared_ptr<grpc::Channel> Identities::Dial(uint32_t number, uint32_t port) const {
  const std::string certificate =
      authority_.Issue(public_key_, v1::ROLE_NODE, NameOf(number), absl::Now(), absl::Hours(24))
          .value();
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride(DnsNameOf(v1::ROLE_CONTROLLER));
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMilliseconds);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel(
      absl::StrCat("ipv4:127.0.0.1:", port),
      grpc::SslCredentials({authority_.certificate().pem, key_, certificate}), arguments);
}

}  // namespace lockstep::load
