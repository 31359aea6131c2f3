#pragma once

#include <atomic>

#include "core/base/executor.h"

namespace lockstep {

// A connection's buffers are mostly never touched, so they cost nothing if their pages are fresh.
// While many agents arrive, this has the allocator give freed pages back at once. At other times
// that would only slow a publish.
class FreshPages {
 public:
  explicit FreshPages(Executor& executor) : executor_(executor) {}

  // For any thread.
  void NoteArrival();

 private:
  void Review();

  Executor& executor_;
  std::atomic<int> arrivals_ = 0;  // since the last review
  std::atomic<bool> reviewing_ = false;
};

}  // namespace lockstep
