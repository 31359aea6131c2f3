#include "core/pki/publisher.h"

#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/pki/openssl.h"
#include "core/pki/signature.h"

namespace lockstep {
namespace {

// So that nothing else which the key signs can pass for a statement.
std::string SignedBytes(const v1::Signature& signature) {
  return "lockstep statement 1\n" + signature.statement();
}

}  // namespace

absl::StatusOr<std::string> GeneratePublisherKey() {
  const openssl::Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"));
  return openssl::PrivateKeyToPem(key.get());
}

absl::StatusOr<PublicKey> ParsePublisher(string_view pem) {
  const auto key = openssl::ReadPublicKey(pem);
  if (!key.ok() || EVP_PKEY_get_id(key->get()) != EVP_PKEY_ED25519) {
    return absl::InvalidArgumentError(
        "this is no Ed25519 public key in PEM; `lockstep publisher create` makes a pair");
  }
  ASSIGN_OR_RETURN(std::string spelt, openssl::ToPem(PEM_write_bio_PUBKEY, key->get()));
  return PublicKey{std::move(spelt)};
}

absl::StatusOr<v1::Signature> SignStatement(string_view key_pem, const v1::Statement& statement) {
  ASSIGN_OR_RETURN(const PublicKey key, PublicKeyOf(key_pem));
  v1::Signature signature;
  signature.set_statement(statement.SerializeAsString());
  signature.set_public_key_pem(key.pem);
  ASSIGN_OR_RETURN(*signature.mutable_ed25519(), Sign(key_pem, SignedBytes(signature)));
  return signature;
}

absl::StatusOr<v1::Statement> OpenSignature(const v1::Signature& signature) {
  const absl::StatusOr<PublicKey> key = ParsePublisher(signature.public_key_pem());
  v1::Statement statement;
  if (!key.ok() || !IsSignatureOf(*key, SignedBytes(signature), signature.ed25519()) ||
      !statement.ParseFromString(signature.statement())) {
    return absl::PermissionDeniedError("its signature is forged or damaged");
  }
  return statement;
}

std::string DigestOfSecret(string_view name, string_view value) {
  return Sha256(absl::StrCat(name.size(), ":", name, value));
}

std::string DigestOfCommand(const google::protobuf::RepeatedPtrField<std::string>& arguments) {
  std::string text;
  for (const std::string& argument : arguments)
    absl::StrAppend(&text, argument.size(), ":", argument);
  return Sha256(text);
}

}  // namespace lockstep
