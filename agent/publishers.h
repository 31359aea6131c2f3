#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/environment.h"
#include "proto/agent.pb.h"

namespace lockstep {

// Keeps from a node that pins publishers whatever none of them signed, so that a stolen controller
// cannot run its own content there. On any other node, every check passes. docs/signing.md has the
// rules. The pins are read afresh each time.
class Publishers {
 public:
  explicit Publishers(const Environment& environment) : environment_(environment) {}

  // `current` is what the node has, if anything.
  absl::Status CheckOffer(const v1::Assignment& offer,
                          const std::optional<v1::Assignment>& current) const;
  absl::Status CheckSecrets(const std::map<std::string, v1::Secret>& secrets) const;
  // Before an offer that passed is taken on.
  absl::Status Remember(const v1::Assignment& offer, const std::optional<v1::Assignment>& current);

  // Even a dry run has programs run on what a manifest names.
  absl::Status CheckRehearsal(const v1::Assignment& assignment) const;
  absl::Status CheckTests(const v1::Order& order) const;

 private:
  bool pinned() const;
  bool Trusts(const v1::Signature& signature) const;
  // If a pinned key signed it for this fleet.
  absl::StatusOr<v1::Statement> Open(const v1::Signature& signature) const;
  // And if it is for the assignment's revision.
  absl::StatusOr<v1::Statement> OpenFor(const v1::Assignment& assignment) const;
  // What is stored, with `current` added.
  absl::StatusOr<v1::SigningRecord> Record(const std::optional<v1::Assignment>& current) const;
  void Add(const v1::Assignment& assignment, v1::SigningRecord& record) const;

  const Environment environment_;
};

}  // namespace lockstep
