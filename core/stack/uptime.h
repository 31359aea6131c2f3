#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/host/files.h"

// When the machine and its processes started, by /proc.
namespace lockstep {

// Unlike the time of day, it never steps.
absl::StatusOr<absl::Duration> Uptime(const FileReader& files);
// Cut to whole seconds.
std::optional<absl::Time> BootTime(const FileReader& files);

struct ProcessStart {
  std::string name;
  int64_t parent = 0;
  absl::Duration uptime;  // of the machine, at that moment
};
std::optional<ProcessStart> ReadProcessStart(const FileReader& files, int64_t process);

}  // namespace lockstep
