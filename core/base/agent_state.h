#pragma once

namespace lockstep {

// The agent's own directory, unless it is told otherwise.
inline constexpr const char* kAgentStatePath = "/var/lib/lockstep/agent";
// In that: the node's v1::Identity, and the key of an enrolment whose answer is not yet stored.
inline constexpr const char* kIdentityPath = "/identity";
inline constexpr const char* kPendingKeyPath = "/enrolling.key";

}  // namespace lockstep
