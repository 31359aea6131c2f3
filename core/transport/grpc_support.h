#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"

namespace lockstep {

// How often a client pings a quiet connection, and how long either end waits for the answer.
inline constexpr int kKeepaliveMilliseconds = 30'000;
inline constexpr int kKeepaliveTimeoutMilliseconds = 20'000;
// Room for a status whose message lists many errors.
inline constexpr int kLargestMetadata = 64 << 10;

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

// Silences gRPC's own log, which repeats what our messages say better, unless GRPC_VERBOSITY is
// set, and turns off the debugging of its locks.
void SetUpGrpc();

}  // namespace lockstep
