// NOLINTBEGIN(misc-use-internal-linkage): the sanitizer finds it by its label.
namespace lockstep {

// gRPC destroys its half of a call once its count of callbacks reaches zero. After a cancellation
// that happens within one file of its library, where no call can be wrapped. No code of ours runs
// under these destructors.
const char* Suppressions() asm("__tsan_default_suppressions");
const char* Suppressions() { return "race:grpc::internal::*::~ServerCallback*Impl\n"; }

}  // namespace lockstep
// NOLINTEND(misc-use-internal-linkage)
