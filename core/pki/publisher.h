#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/pki/keys.h"
#include "proto/revision.pb.h"

// The Ed25519 keys of those who publish, and what they sign with them.
namespace lockstep {

// A private key, in PEM.
absl::StatusOr<std::string> GeneratePublisherKey();
// Refuses anything but an Ed25519 public key. Its PEM is then spelt as PublicKeyOf spells it.
absl::StatusOr<PublicKey> ParsePublisher(string_view pem);
// How people know a publisher.
inline std::string ShortId(const PublicKey& key) { return key.Id().substr(0, 12); }

absl::StatusOr<v1::Signature> SignStatement(string_view key_pem, const v1::Statement& statement);
// Fails unless the key that it carries made it. Whether to trust that key is the caller's business.
absl::StatusOr<v1::Statement> OpenSignature(const v1::Signature& signature);

inline absl::Time TimeOf(const v1::Statement& statement) {
  return absl::FromUnixMicros(static_cast<int64_t>(statement.serial()));
}

// As Statement.secret has it.
std::string DigestOfSecret(string_view name, string_view value);
// As Statement.tests has it.
std::string DigestOfCommand(const google::protobuf::RepeatedPtrField<std::string>& arguments);

}  // namespace lockstep
