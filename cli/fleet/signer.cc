#include "cli/fleet/signer.h"

#include "core/base/descriptor.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/engine/local_controls.h"
#include "core/host/disk_files.h"
#include "core/pki/publisher.h"

namespace lockstep {
namespace {

constexpr size_t kLargestKey = 1 << 20;
constexpr int kMostWaysBack = 4;

v1::Statement WithWayBack(v1::Statement statement, const v1::Preview& shown) {
  const std::vector<std::string> way_back = WayBackOf(shown);
  statement.mutable_way_back()->Assign(way_back.begin(), way_back.end());
  return statement;
}

bool IsPinnedHere(const std::string& public_key_pem) {
  const auto files = OpenDiskReader("/");
  return files.ok() && std::ranges::any_of(ReadPins(**files), [&](const auto& pin) {
           return pin.ok() && pin->pem == public_key_pem;
         });
}

}  // namespace

std::vector<std::string> WayBackOf(const v1::Preview& preview) {
  const auto first = preview.way_back().begin();
  return {first, first + std::min(preview.way_back_size(), kMostWaysBack)};
}

absl::StatusOr<std::optional<Signer>> Signer::Load(const std::string& key_path) {
  if (key_path.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(std::string pem, ReadNamedFile(key_path, kLargestKey));
  absl::StatusOr<PublicKey> key = PublicKeyOf(pem);
  if (key.ok() && ParsePublisher(key->pem).ok()) return Signer(std::move(pem), *std::move(key));
  return absl::InvalidArgumentError(
      key_path +
      " is no Ed25519 private key in PEM, or is encrypted; `lockstep publisher create` makes one");
}

absl::StatusOr<v1::Signature> Signer::SignFiles(const Client& client, const Manifests& manifests,
                                                const Revision& revision,
                                                const v1::Preview* shown) const {
  v1::Statement statement;
  statement.set_revision(Sha256(revision.index));
  ASSIGN_OR_RETURN(const v1::FleetPolicy policy,
                   ParseFleetPolicy(manifests.fleet.value_or(v1::Layer()).SerializeAsString()));
  for (const auto& [name, test] : policy.rollout().validate())
    statement.add_tests(DigestOfCommand(test.run()));
  statement.set_rehearsal(shown == nullptr);
  return Sign(client, shown != nullptr ? WithWayBack(statement, *shown) : statement);
}

absl::StatusOr<v1::Signature> Signer::SignAgain(const Client& client,
                                                const v1::Preview& shown) const {
  ASSIGN_OR_RETURN(const Certificate authority, client.Authority());
  const std::string& signer = shown.signature().public_key_pem();
  absl::StatusOr<v1::Statement> earlier = OpenSignature(shown.signature());
  if (earlier.ok() && earlier->has_revision() && earlier->revision() == shown.revision() &&
      !earlier->rehearsal() && earlier->authority_sha256() == authority.fingerprint &&
      (signer == key_.pem || IsPinnedHere(signer))) {
    return Sign(client, WithWayBack(*std::move(earlier), shown));
  }
  return absl::PermissionDeniedError(absl::StrCat(
      "nothing was changed, because neither this key nor one in this machine's ", kPublishersPath,
      " has signed revision ", ShortRevision(shown.revision()), "; publish it from its files"));
}

absl::StatusOr<v1::Signature> Signer::SignSecret(const Client& client, string_view name,
                                                 string_view value) const {
  v1::Statement statement;
  statement.set_secret(DigestOfSecret(name, value));
  return Sign(client, std::move(statement));
}

absl::StatusOr<v1::Signature> Signer::Sign(const Client& client, v1::Statement statement) const {
  ASSIGN_OR_RETURN(const Certificate authority, client.Authority());
  statement.set_authority_sha256(authority.fingerprint);
  statement.set_serial(absl::ToUnixMicros(SystemClock().Now()));
  return SignStatement(key_pem_, statement);
}

}  // namespace lockstep
