#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/pki/certificate.h"

namespace lockstep {

// By the key's kind: ECDSA over the SHA-256 of `data`, in DER; or Ed25519.
absl::StatusOr<std::string> Sign(string_view key_pem, string_view data);
bool IsSignatureOf(const PublicKey& key, string_view data, string_view signature);

// Whatever the time: what was signed outlives the certificate.
bool IsIssuedBy(const Certificate& certificate, const Certificate& authority);

}  // namespace lockstep
