#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/log.h"
#include "core/host/disk_files.h"
#include "core/transport/dialler.h"
#include "proto/credentials.pb.h"

namespace lockstep {

// Gets and keeps a node's identity. Calls block, and are made from one thread at a time.
class Enroller {
 public:
  Enroller(const PrivateDirectory& state, std::string join_file, const FileReader& node_files,
           Dialler& dialler, Log& log)
      : state_(state),
        join_file_(std::move(join_file)),
        node_files_(node_files),
        dialler_(dialler),
        log_(log) {}

  // Reads the stored identity. Fails if there is neither that nor a join file.
  absl::Status Load();
  bool enrolled() const { return identity_.has_value(); }

  // Whether the join file holds a token other than the one that the node enrolled with, and either
  // the node was `refused` or that token was made to replace it. A diskless node's own
  // token also serves after a refusal.
  bool ShouldEnrolAgain(bool refused) const;
  // Enrols under a new key. InvalidArgument means that the token can never work.
  absl::Status Enrol();

  // These need an identity.
  // Of several controllers it tries one at random first, so that they share the fleet. It also
  // tries the addresses of a token from the same authority, so that a controller can move.
  absl::StatusOr<Connection> Connect();
  absl::Status KeepControllers(const google::protobuf::RepeatedPtrField<std::string>& addresses);
  absl::Status Renew();
  const std::string& certificate_pem() const { return identity_->credentials().certificate_pem(); }

 private:
  absl::StatusOr<v1::Token> ReadToken() const;
  absl::StatusOr<std::string> PendingKey();
  absl::Status Keep(v1::Identity identity);

  const PrivateDirectory& state_;
  const std::string join_file_;
  const FileReader& node_files_;  // for the hostname, which DHCP may set after our start
  Dialler& dialler_;
  Log& log_;
  std::optional<v1::Identity> identity_;
};

}  // namespace lockstep
