#pragma once

// Debian's Abseil and gRPC are not instrumented, so all that they hand from one thread to another
// would look like a race. The linker sends calls of NAME to __wrap_NAME in this folder, which tells
// ThreadSanitizer of the order that the call promises.

namespace lockstep {

// What a thread did before Releasing an address precedes what another does once it has Acquired it.
void Releasing(void* address) asm("__tsan_release");
void Acquired(void* address) asm("__tsan_acquire");

}  // namespace lockstep
