#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "tests/threads/annotations.h"

// NOLINTBEGIN(misc-use-internal-linkage): the linker finds them by their labels.
namespace lockstep {

using absl::CondVar;
using absl::Mutex;

void RealLock(Mutex* mutex) asm("__real__ZN4absl7debian35Mutex4LockEv");
void Lock(Mutex* mutex) asm("__wrap__ZN4absl7debian35Mutex4LockEv");
void Lock(Mutex* mutex) {
  RealLock(mutex);
  Acquired(mutex);
}

bool RealTryLock(Mutex* mutex) asm("__real__ZN4absl7debian35Mutex7TryLockEv");
bool TryLock(Mutex* mutex) asm("__wrap__ZN4absl7debian35Mutex7TryLockEv");
bool TryLock(Mutex* mutex) {
  const bool locked = RealTryLock(mutex);
  if (locked) Acquired(mutex);
  return locked;
}

void RealUnlock(Mutex* mutex) asm("__real__ZN4absl7debian35Mutex6UnlockEv");
void Unlock(Mutex* mutex) asm("__wrap__ZN4absl7debian35Mutex6UnlockEv");
void Unlock(Mutex* mutex) {
  Releasing(mutex);
  RealUnlock(mutex);
}

void RealWait(CondVar* condition,
              Mutex* mutex) asm("__real__ZN4absl7debian37CondVar4WaitEPNS0_5MutexE");
void Wait(CondVar* condition,
          Mutex* mutex) asm("__wrap__ZN4absl7debian37CondVar4WaitEPNS0_5MutexE");
void Wait(CondVar* condition, Mutex* mutex) {
  Releasing(mutex);
  RealWait(condition, mutex);
  Acquired(mutex);
}

bool RealWaitFor(CondVar* condition, Mutex* mutex, absl::Duration timeout) asm(
    "__real__ZN4absl7debian37CondVar15WaitWithTimeoutEPNS0_5MutexENS0_8DurationE");
bool WaitFor(CondVar* condition, Mutex* mutex, absl::Duration timeout) asm(
    "__wrap__ZN4absl7debian37CondVar15WaitWithTimeoutEPNS0_5MutexENS0_8DurationE");
bool WaitFor(CondVar* condition, Mutex* mutex, absl::Duration timeout) {
  Releasing(mutex);
  const bool timed_out = RealWaitFor(condition, mutex, timeout);
  Acquired(mutex);
  return timed_out;
}

bool RealWaitUntil(CondVar* condition, Mutex* mutex, absl::Time deadline) asm(
    "__real__ZN4absl7debian37CondVar16WaitWithDeadlineEPNS0_5MutexENS0_4TimeE");
bool WaitUntil(CondVar* condition, Mutex* mutex, absl::Time deadline) asm(
    "__wrap__ZN4absl7debian37CondVar16WaitWithDeadlineEPNS0_5MutexENS0_4TimeE");
bool WaitUntil(CondVar* condition, Mutex* mutex, absl::Time deadline) {
  Releasing(mutex);
  const bool timed_out = RealWaitUntil(condition, mutex, deadline);
  Acquired(mutex);
  return timed_out;
}

}  // namespace lockstep
// NOLINTEND(misc-use-internal-linkage)
