#include "core/transport/grpc_support.h"

#include <grpc/support/log.h>

#include <cstdlib>

#include "absl/synchronization/mutex.h"
#include "core/base/text.h"

namespace lockstep {

// The two libraries number their codes alike.

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToGrpc(const absl::Status& status) {
  // Percent-encoding may treble it.
  return {static_cast<grpc::StatusCode>(status.code()),
          Abbreviate(status.message(), kLargestMetadata / 4)};
}

void SetUpGrpc() {
  if (secure_getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  // Debian builds Abseil to track the order of all locks under one of its own, and to abort the
  // program at what might be a cycle.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace lockstep
