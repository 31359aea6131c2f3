#pragma once

#include <optional>
#include <vector>

#include "core/host/files.h"
#include "core/pki/keys.h"
#include "proto/agent.pb.h"

// How someone on a node overrules its controller.

namespace lockstep {

// While this file exists, the agent only audits.
constexpr string_view kAuditPinPath = "/etc/lockstep/audit-only";
// While this folder holds a key, the agent takes only what one of its keys has signed.
constexpr string_view kPublishersPath = "/etc/lockstep/publishers";
constexpr string_view kPausePath = "/var/lib/lockstep/pause";

// What cannot be read counts as set.
bool IsPinnedToAudit(const FileReader& files);

// A key or an error for each pin, and an error if they cannot be listed. Any of them is a pin.
std::vector<absl::StatusOr<PublicKey>> ReadPins(const FileReader& files);

// The pause that is in force, if any. One that cannot be read lasts until it is removed.
std::optional<v1::Pause> ReadPause(const FileReader& files, absl::Time now);
absl::Status WritePause(FileWriter& files, const v1::Pause& pause);

// "paused by ada until 2026-03-03T16:00:00Z: swapping a riser".
std::string Describe(const v1::Pause& pause);

}  // namespace lockstep
