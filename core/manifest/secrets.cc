#include "core/manifest/secrets.h"

namespace lockstep {

std::set<std::string> SecretsOf(const v1::Layer& layer) {
  std::set<std::string> names;
  for (const v1::Setting& setting : layer.settings()) {
    if (setting.names_secret()) names.insert(setting.values().begin(), setting.values().end());
  }
  return names;
}

absl::Status MissingSecretError() {
  return absl::NotFoundError(
      "its secret is not here; a node gets it with the revision, and a local command takes "
      "--secrets DIR");
}

}  // namespace lockstep
