#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "controller/store/store.h"
#include "core/base/clock.h"
#include "proto/operator.pb.h"

namespace lockstep {

// The tokens by which nodes join. `actor` is the name of the operator's credential.
class Tokens {
 public:
  Tokens(Store& store, const Clock& clock) : store_(store), clock_(clock) {}

  // Gives the token's secret, of which only a hash is kept.
  absl::StatusOr<std::string> Create(string_view actor, const v1::CreateTokenRequest& request);
  absl::StatusOr<v1::TokenList> List();
  absl::Status Revoke(string_view actor, string_view id);

 private:
  Store& store_;
  const Clock& clock_;
};

// A diskless node's token lasts until the node is removed or replaced.
bool IsOwnToken(const v1::TokenRecord& token, const std::optional<v1::NodeRecord>& node);

// From these two, InvalidArgument means that the token will never work. `node` has the name that
// the token would give.
absl::Status CheckUsable(const v1::TokenRecord& token, const std::optional<v1::NodeRecord>& node,
                         absl::Time now);
absl::StatusOr<v1::TokenRecord> TokenWithSecret(const Snapshot& snapshot, string_view secret);

absl::Status NameTakenError(string_view node);

}  // namespace lockstep
