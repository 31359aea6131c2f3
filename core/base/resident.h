#pragma once

#include <unistd.h>

#include <cstdint>

#include "absl/strings/numbers.h"
#include "core/base/descriptor.h"

namespace lockstep {

// This process's resident memory, or 0 if that cannot be read.
inline int64_t ResidentBytes() {
  const std::string memory = ReadNamedFile("/proc/self/statm", 1024).value_or("");
  const std::vector<string_view> sizes = Words(memory);
  int64_t pages = 0;
  return sizes.size() > 1 && absl::SimpleAtoi(sizes[1], &pages) ? pages * getpagesize() : 0;
}

}  // namespace lockstep
