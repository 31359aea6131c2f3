// A batch of operations starts, completes, and is then taken from its queue. gRPC orders the three
// without a lock.

#include <grpc/grpc.h>

#include <utility>

#include "absl/status/status.h"
#include "tests/threads/annotations.h"

struct grpc_cq_completion;

// NOLINTBEGIN(misc-use-internal-linkage): the linker finds them by their labels.
namespace lockstep {

using Start = grpc_call_error(grpc_call*, const grpc_op*, size_t, void*, void*);
Start RealStartBatch asm("__real_grpc_call_start_batch");
Start StartBatch asm("__wrap_grpc_call_start_batch");
grpc_call_error StartBatch(grpc_call* call, const grpc_op* ops, size_t count, void* tag,
                           void* reserved) {
  Releasing(tag);
  return RealStartBatch(call, ops, count, tag, reserved);
}

using Done = void(void*, grpc_cq_completion*);
using End = void(grpc_completion_queue*, void*, absl::Status, Done*, void*, grpc_cq_completion*,
                 bool);
// clang-format off
End RealEndBatch asm("__real__Z14grpc_cq_end_opP21grpc_completion_queuePvN4absl7debian36StatusEPFvS1_P18grpc_cq_completionES1_S6_b");
End EndBatch asm("__wrap__Z14grpc_cq_end_opP21grpc_completion_queuePvN4absl7debian36StatusEPFvS1_P18grpc_cq_completionES1_S6_b");
// clang-format on
void EndBatch(grpc_completion_queue* queue, void* tag, absl::Status status, Done* done,
              void* argument, grpc_cq_completion* storage, bool internal) {
  Acquired(tag);
  Releasing(tag);
  RealEndBatch(queue, tag, std::move(status), done, argument, storage, internal);
}

using Next = grpc_event(grpc_completion_queue*, gpr_timespec, void*);
Next RealNextEvent asm("__real_grpc_completion_queue_next");
Next NextEvent asm("__wrap_grpc_completion_queue_next");
grpc_event NextEvent(grpc_completion_queue* queue, gpr_timespec deadline, void* reserved) {
  const grpc_event event = RealNextEvent(queue, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) Acquired(event.tag);
  return event;
}

}  // namespace lockstep
// NOLINTEND(misc-use-internal-linkage)
