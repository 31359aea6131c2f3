#pragma once

#include "core/base/text.h"

namespace lockstep {

// Whether `prefix` is the id, its start, or "*". Only inside brackets may it end in the middle of a
// name.
inline bool Covers(string_view prefix, string_view id) {
  return prefix == "*" || (absl::StartsWith(id, prefix) &&
                           (id.size() == prefix.size() || absl::StrContains(prefix, '[') ||
                            absl::StrContains(".[", id[prefix.size()])));
}

// Nothing ever repairs these, whatever their mode.
bool IsOnlyAudited(string_view id);

inline bool IsSetByBmc(string_view id) { return Covers("bios", id) || id == "bmc.fan_floor"; }

}  // namespace lockstep
