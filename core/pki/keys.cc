#include "core/pki/keys.h"

#include <openssl/ec.h>
#include <openssl/rand.h>

#include <array>

#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/pki/openssl.h"

namespace lockstep {
namespace {

bool IsP256(const EVP_PKEY* key) {
  std::array<char, 32> curve{};
  return EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr) == 1 &&
         string_view(curve.data()) == SN_X9_62_prime256v1;
}

}  // namespace

std::string PublicKey::Id() const { return Sha256(pem); }

absl::StatusOr<std::string> GenerateKey() {
  const openssl::Owned<EVP_PKEY> key(EVP_EC_gen(SN_X9_62_prime256v1));
  return openssl::PrivateKeyToPem(key.get());
}

absl::StatusOr<PublicKey> PublicKeyOf(string_view key_pem) {
  ASSIGN_OR_RETURN(const auto key, openssl::ReadPrivateKey(key_pem));
  ASSIGN_OR_RETURN(std::string pem, openssl::ToPem(PEM_write_bio_PUBKEY, key.get()));
  return PublicKey{std::move(pem)};
}

absl::StatusOr<std::string> MakeSigningRequest(string_view key_pem) {
  ASSIGN_OR_RETURN(const auto key, openssl::ReadPrivateKey(key_pem));
  const openssl::Owned<X509_REQ> request(X509_REQ_new());
  if (!request || X509_REQ_set_pubkey(request.get(), key.get()) != 1 ||
      X509_REQ_sign(request.get(), key.get(), EVP_sha256()) <= 0) {
    return openssl::Failure("make a signing request");
  }
  return openssl::ToPem(PEM_write_bio_X509_REQ, request.get());
}

absl::StatusOr<PublicKey> VerifySigningRequest(string_view request_pem) {
  ASSIGN_OR_RETURN(const auto request, openssl::ReadSigningRequest(request_pem));
  EVP_PKEY* key = X509_REQ_get0_pubkey(request.get());
  if (key == nullptr || !IsP256(key) || X509_REQ_verify(request.get(), key) != 1) {
    return openssl::Failure("accept a signing request that its own P-256 key did not sign");
  }
  ASSIGN_OR_RETURN(std::string pem, openssl::ToPem(PEM_write_bio_PUBKEY, key));
  return PublicKey{std::move(pem)};
}

absl::StatusOr<std::string> RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) != 1) {
    return openssl::Failure("draw random bytes");
  }
  return bytes;
}

}  // namespace lockstep
