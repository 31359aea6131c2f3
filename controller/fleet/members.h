#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "controller/fleet/sessions.h"
#include "controller/store/store.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "proto/operator.pb.h"

namespace lockstep {

// Which nodes belong to the fleet. `actor` is the name of the operator's credential.
class Members {
 public:
  Members(Store& store, Sessions& sessions, const Clock& clock, Log& log)
      : store_(store), sessions_(sessions), clock_(clock), log_(log) {}

  // Binds a node's name to a key, and gives the name. It may be repeated until the node first
  // connects. InvalidArgument means that the token will never work.
  absl::StatusOr<std::string> Enrol(string_view secret, string_view hostname, string_view key_id,
                                    string_view refused_key_id = "");

  // Unauthenticated unless the key is the node's.
  absl::Status Authenticate(string_view node, string_view key_id);

  // Revokes their keys and closes their streams. Their history stays.
  absl::Status Remove(string_view actor, const v1::RemoveNodesRequest& request);

 private:
  Store& store_;
  Sessions& sessions_;
  const Clock& clock_;
  Log& log_;
};

}  // namespace lockstep
