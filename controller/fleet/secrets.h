#pragma once

#include <map>
#include <string>

#include "controller/fleet/rollouts.h"

namespace lockstep {

// The values that manifests refer to by name. A node gets those that its merged manifest names, and
// nobody else gets any. `actor` is the name of the operator's credential.
class Secrets {
 public:
  Secrets(Revisions& revisions, Rollouts& rollouts) : revisions_(revisions), rollouts_(rollouts) {}

  // A new value goes to all of its nodes at once, since they often have to agree on it.
  absl::StatusOr<v1::SecretList> Set(string_view actor, const v1::SetSecretRequest& request);
  // Refused while a revision that is in use names it.
  absl::Status Remove(string_view actor, const std::string& name);
  absl::StatusOr<v1::SecretList> List();

 private:
  // By the name of each secret.
  using Users = std::map<std::string, std::vector<rollout::Member*>>;
  absl::StatusOr<Users> FindUsers(rollout::Scene& scene, const Snapshot& snapshot);

  Revisions& revisions_;
  Rollouts& rollouts_;
};

// By name, the digests of those that the node gets with this revision.
std::map<std::string, std::string> SecretDigests(const v1::FleetRecord& fleet,
                                                 const OpenRevision& revision,
                                                 const v1::NodeRecord& node);

// Fails unless each one that the revision names has been set.
absl::Status CheckSecretsAreSet(const v1::FleetRecord& fleet, const OpenRevision& revision);

}  // namespace lockstep
