#pragma once

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/text.h"

// Ownership and PEM for OpenSSL's types. Private to core/pki.
namespace lockstep::openssl {

struct Free {
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_MD_CTX* context) const { EVP_MD_CTX_free(context); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(X509_EXTENSION* extension) const { X509_EXTENSION_free(extension); }
  void operator()(X509_REQ* request) const { X509_REQ_free(request); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

// "cannot <action>", with OpenSSL's reason. Clears this thread's errors, which gRPC would
// otherwise take for its own.
absl::Status Failure(string_view action);

// Each reads the first item of its kind, and skips any others.
absl::StatusOr<Owned<EVP_PKEY>> ReadPrivateKey(string_view pem);
absl::StatusOr<Owned<EVP_PKEY>> ReadPublicKey(string_view pem);
absl::StatusOr<Owned<X509>> ReadCertificate(string_view pem);
absl::StatusOr<Owned<X509_REQ>> ReadSigningRequest(string_view pem);

// Null stands for a key that could not be generated.
absl::StatusOr<std::string> PrivateKeyToPem(const EVP_PKEY* key);

// `write` is one of the PEM_write_bio functions, or acts like one.
template <typename Writer, typename T>
absl::StatusOr<std::string> ToPem(Writer write, const T* item) {
  const Owned<BIO> buffer(BIO_new(BIO_s_mem()));
  if (!buffer || write(buffer.get(), item) != 1) return Failure("write PEM");
  char* data = nullptr;
  const long size = BIO_get_mem_data(buffer.get(), &data);
  return std::string(data, size);
}

}  // namespace lockstep::openssl
