#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/link.h"
#include "core/base/clock.h"
#include "core/base/executor.h"
#include "core/base/log.h"
#include "core/host/disk_files.h"

namespace lockstep {

// The link to a real controller. It keeps the node's identity in `state`, enrols with the token in
// `join_file` (which may be empty) when it has none or the controller refuses it, and renews its
// certificate. It works on a thread of its own, so a busy `executor` costs neither the stream nor a
// renewal. That thread reads the hostname from `node_files`. The references must outlive it.
//
// Fails if there is neither an identity nor a join file. OnClosed has the code InvalidArgument
// exactly when the node has never enrolled and its token can never work.
absl::StatusOr<std::unique_ptr<Link>> OpenGrpcLink(const PrivateDirectory& state,
                                                   std::string join_file,
                                                   const FileReader& node_files, Executor& executor,
                                                   const Clock& clock, Log& log);

}  // namespace lockstep
