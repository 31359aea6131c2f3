#pragma once

#include <functional>
#include <string>

#include "cli/fleet/client.h"
#include "core/program/command.h"

namespace lockstep {

// What `publish` and `rollback` share.
struct PublicationOptions {
  std::string timeout;
  std::string message;
  std::string key;
  bool yes = false;
  bool wait = false;
  bool dry_run = false;
  bool prune = false;
  bool json = false;

  void Declare(Command& command);
};

// With no `shown`, only previews. With it, does what that preview showed.
using Submit = std::function<absl::StatusOr<v1::Preview>(Client& client, const v1::Preview* shown)>;

// Previews, asks, submits and waits, as far as the options go. `verb` is "Publish" or "Roll back
// to".
absl::StatusOr<ExitCode> RunPublication(const PublicationOptions& options,
                                        const std::string& config, string_view verb,
                                        const Submit& submit);

}  // namespace lockstep
