#include "core/pki/openssl.h"

#include <openssl/err.h>

namespace lockstep::openssl {
namespace {

template <typename T>
absl::StatusOr<Owned<T>> Read(T* (*read)(BIO*, T**, pem_password_cb*, void*), string_view pem,
                              string_view what) {
  // OpenSSL's default would ask the terminal for a password.
  pem_password_cb* const no_password = [](char*, int, int, void*) { return -1; };
  const Owned<BIO> buffer(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  Owned<T> item(buffer ? read(buffer.get(), nullptr, no_password, nullptr) : nullptr);
  if (item) return item;
  ERR_clear_error();
  return absl::DataLossError(absl::StrCat("the ", what, " is missing or damaged"));
}

}  // namespace

absl::Status Failure(string_view action) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return absl::InternalError(
      absl::StrCat("cannot ", action, ": ", reason != nullptr ? reason : "OpenSSL failed"));
}

absl::StatusOr<Owned<EVP_PKEY>> ReadPrivateKey(string_view pem) {
  return Read(PEM_read_bio_PrivateKey, pem, "private key");
}

absl::StatusOr<Owned<EVP_PKEY>> ReadPublicKey(string_view pem) {
  return Read(PEM_read_bio_PUBKEY, pem, "public key");
}

absl::StatusOr<Owned<X509>> ReadCertificate(string_view pem) {
  return Read(PEM_read_bio_X509, pem, "certificate");
}

absl::StatusOr<Owned<X509_REQ>> ReadSigningRequest(string_view pem) {
  return Read(PEM_read_bio_X509_REQ, pem, "signing request");
}

absl::StatusOr<std::string> PrivateKeyToPem(const EVP_PKEY* key) {
  if (key == nullptr) return Failure("generate a key");
  const auto write = [](BIO* buffer, const EVP_PKEY* item) {
    return PEM_write_bio_PrivateKey(buffer, item, nullptr, nullptr, 0, nullptr, nullptr);
  };
  return ToPem(write, key);
}

}  // namespace lockstep::openssl
