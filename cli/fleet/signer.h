#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/fleet/client.h"
#include "core/manifest/fleet_document.h"

namespace lockstep {

// The revisions that a signature lets nodes return to: few, because the controller names them.
std::vector<std::string> WayBackOf(const v1::Preview& preview);

// Signs for `--sign`. It takes no content on the controller's word, which may have been stolen.
class Signer {
 public:
  // None for an empty path.
  static absl::StatusOr<std::optional<Signer>> Load(const std::string& key_path);

  // With no `shown` preview, the signature is good only for a dry run.
  absl::StatusOr<v1::Signature> SignFiles(const Client& client, const Manifests& manifests,
                                          const Revision& revision, const v1::Preview* shown) const;
  // A stored revision, if this key, or one that this machine pins, has signed it before.
  absl::StatusOr<v1::Signature> SignAgain(const Client& client, const v1::Preview& shown) const;
  absl::StatusOr<v1::Signature> SignSecret(const Client& client, string_view name,
                                           string_view value) const;

 private:
  Signer(std::string key_pem, PublicKey key) : key_pem_(std::move(key_pem)), key_(std::move(key)) {}

  absl::StatusOr<v1::Signature> Sign(const Client& client, v1::Statement statement) const;

  std::string key_pem_;
  PublicKey key_;
};

}  // namespace lockstep
