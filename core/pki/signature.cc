#include "core/pki/signature.h"

#include <openssl/err.h>

#include "core/base/status.h"
#include "core/pki/openssl.h"

namespace lockstep {
namespace {

const unsigned char* BytesOf(string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// Ed25519 hashes by itself.
const EVP_MD* HashFor(const EVP_PKEY* key) {
  return EVP_PKEY_get_id(key) == EVP_PKEY_ED25519 ? nullptr : EVP_sha256();
}

// A refusal leaves errors behind, which gRPC would take for its own.
bool Cleared(bool verdict) {
  ERR_clear_error();
  return verdict;
}

}  // namespace

absl::StatusOr<std::string> Sign(string_view key_pem, string_view data) {
  ASSIGN_OR_RETURN(const auto key, openssl::ReadPrivateKey(key_pem));
  const openssl::Owned<EVP_MD_CTX> context(EVP_MD_CTX_new());
  size_t size = EVP_PKEY_get_size(key.get());
  std::string signature(size, '\0');
  if (!context ||
      EVP_DigestSignInit(context.get(), nullptr, HashFor(key.get()), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     BytesOf(data), data.size()) != 1) {
    return openssl::Failure("sign");
  }
  signature.resize(size);
  return signature;
}

bool IsSignatureOf(const PublicKey& key, string_view data, string_view signature) {
  const auto parsed = openssl::ReadPublicKey(key.pem);
  const openssl::Owned<EVP_MD_CTX> context(EVP_MD_CTX_new());
  return Cleared(parsed.ok() && context &&
                 EVP_DigestVerifyInit(context.get(), nullptr, HashFor(parsed->get()), nullptr,
                                      parsed->get()) == 1 &&
                 EVP_DigestVerify(context.get(), BytesOf(signature), signature.size(),
                                  BytesOf(data), data.size()) == 1);
}

bool IsIssuedBy(const Certificate& certificate, const Certificate& authority) {
  const auto parsed = openssl::ReadCertificate(certificate.pem);
  const auto key = openssl::ReadPublicKey(authority.key.pem);
  return Cleared(parsed.ok() && key.ok() && X509_verify(parsed->get(), key->get()) == 1);
}

}  // namespace lockstep
