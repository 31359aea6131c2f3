#include "controller/rpc/issuer.h"

#include "core/base/status.h"
#include "core/pki/token.h"

namespace lockstep {

absl::StatusOr<v1::NewToken> Issuer::CreateToken(string_view actor,
                                                 const v1::CreateTokenRequest& request) {
  v1::Token token;
  for (const std::string& address : fleet_.replicas().Addresses()) token.add_addresses(address);
  token.set_authority_sha256(authority_.certificate().fingerprint);
  token.set_replaces(request.replaces());
  token.set_diskless(request.diskless());
  ASSIGN_OR_RETURN(*token.mutable_secret(), fleet_.tokens().Create(actor, request));
  v1::NewToken made;
  made.set_text(EncodeToken(token));
  return made;
}

absl::StatusOr<v1::Certificate> Issuer::Enrol(const v1::EnrolRequest& request) {
  ASSIGN_OR_RETURN(const PublicKey key, VerifySigningRequest(request.signing_request_pem()));
  ASSIGN_OR_RETURN(const std::string node,
                   fleet_.members().Enrol(request.secret(), request.hostname(), key.Id(),
                                          request.refused_key_id()));
  return CertifyNode(node, key);
}

absl::StatusOr<v1::Certificate> Issuer::CertifyNode(const std::string& node,
                                                    const PublicKey& key) const {
  v1::Certificate certificate;
  certificate.set_node(node);
  ASSIGN_OR_RETURN(*certificate.mutable_certificate_pem(),
                   authority_.Issue(key, v1::ROLE_NODE, node, clock_.Now(), node_lifetime_));
  return certificate;
}

absl::StatusOr<v1::Credentials> Issuer::CreateCredential(
    string_view actor, const v1::CreateCredentialRequest& request) {
  ASSIGN_OR_RETURN(const PublicKey key, VerifySigningRequest(request.signing_request_pem()));
  ASSIGN_OR_RETURN(Grant grant, Certify(key, request.role(), request.name(),
                                        absl::Seconds(request.lifetime_seconds())));
  grant.record.set_author(std::string(actor));
  RETURN_IF_ERROR(fleet_.credentials().Add(grant.record));
  return grant.credentials;
}

absl::StatusOr<v1::Credentials> Issuer::CreateAdministrator(const std::string& name,
                                                            bool replaces) {
  ASSIGN_OR_RETURN(const std::string key_pem, GenerateKey());
  ASSIGN_OR_RETURN(const PublicKey key, PublicKeyOf(key_pem));
  ASSIGN_OR_RETURN(Grant grant, Certify(key, v1::ROLE_OPERATOR, name, absl::InfiniteDuration()));
  RETURN_IF_ERROR(replaces ? fleet_.credentials().Replace(grant.record)
                           : fleet_.credentials().Add(grant.record));
  grant.credentials.set_key_pem(key_pem);
  return grant.credentials;
}

absl::StatusOr<Issuer::Grant> Issuer::Certify(const PublicKey& key, v1::Role role,
                                              const std::string& name,
                                              absl::Duration lifetime) const {
  ASSIGN_OR_RETURN(const std::string pem,
                   authority_.Issue(key, role, name, clock_.Now(), lifetime));
  ASSIGN_OR_RETURN(const Certificate certificate, Certificate::Parse(pem));
  Grant grant;
  for (const std::string& address : fleet_.replicas().Addresses())
    grant.credentials.add_addresses(address);
  grant.credentials.set_authority_pem(authority_.certificate().pem);
  grant.credentials.set_certificate_pem(pem);
  grant.record.set_name(name);
  grant.record.set_role(role);
  grant.record.set_key_id(key.Id());
  *grant.record.mutable_expires() = ToProto(certificate.not_after);
  return grant;
}

}  // namespace lockstep
