#include "controller/rpc/fresh_pages.h"

#include <gperftools/malloc_extension_c.h>

// Absent where another allocator is linked, as under a sanitizer.
#pragma weak MallocExtension_SetNumericProperty

namespace lockstep {
namespace {

constexpr absl::Duration kPeriod = absl::Milliseconds(500);
constexpr int kCrowd = 10;  // in one period

}  // namespace

void FreshPages::NoteArrival() {
  ++arrivals_;
  if (!reviewing_.exchange(true)) executor_.PostAfter(kPeriod, [this] { Review(); });
}

void FreshPages::Review() {
  const bool crowded = arrivals_.exchange(0) >= kCrowd;
  if (&MallocExtension_SetNumericProperty != nullptr)
    MallocExtension_SetNumericProperty("tcmalloc.aggressive_memory_decommit", crowded ? 1 : 0);
  reviewing_ = crowded;
  if (crowded) executor_.PostAfter(kPeriod, [this] { Review(); });
}

}  // namespace lockstep
