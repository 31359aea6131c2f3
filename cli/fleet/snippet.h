#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/pki/keys.h"
#include "core/program/command.h"

namespace lockstep {

struct SnippetOptions {
  std::string format = "token";
  std::string package;
  std::string package_sha256;
  std::vector<std::string> publishers;

  void Declare(Command& command);
};

// What has a fresh node install the agent and enrol, with no login.
class Snippet {
 public:
  // Finds every mistake, so that no token is made in vain.
  static absl::StatusOr<Snippet> Prepare(const SnippetOptions& options);

  std::string Render(const std::string& token) const;

 private:
  explicit Snippet(SnippetOptions options) : options_(std::move(options)) {}

  std::string Script(const std::string& token) const;
  std::string Installation() const;

  SnippetOptions options_;
  std::vector<PublicKey> pins_;
};

}  // namespace lockstep
