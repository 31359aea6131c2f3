#include "controller/fleet/secrets.h"

#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/manifest/formats.h"
#include "core/manifest/secrets.h"
#include "core/pki/keys.h"

namespace lockstep {
namespace {

using rollout::Member;
using rollout::Scene;

constexpr size_t kSaltBytes = 16;
// Their list is read with each agent's Hello.
constexpr size_t kMostSecrets = 1000;

absl::Status CheckRequest(const v1::SetSecretRequest& request) {
  ASSIGN_OR_RETURN(const std::string name, Canonical(v1::FORMAT_SECRET, request.name()));
  if (name == request.name() && !request.value().empty() &&
      request.value().size() <= kLargestSecret)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "nothing was changed: a secret has a name with no spaces, and from 1 byte to 1 MiB");
}

// The same value is news only if it comes from a new signer.
bool IsStored(const Snapshot& snapshot, const v1::SecretRecord& record,
              const v1::SetSecretRequest& request) {
  v1::Secret stored;
  return stored.ParseFromString(snapshot.Blob(record.digest()).value_or("")) &&
         stored.value() == request.value() &&
         (!request.has_signature() ||
          stored.signature().public_key_pem() == request.signature().public_key_pem());
}

absl::StatusOr<std::string> Keep(Transaction& transaction, const v1::SetSecretRequest& request) {
  v1::Secret secret;
  secret.set_value(request.value());
  if (request.has_signature()) *secret.mutable_signature() = request.signature();
  ASSIGN_OR_RETURN(*secret.mutable_salt(), RandomBytes(kSaltBytes));
  const std::string blob = secret.SerializeAsString();
  std::string digest = Sha256(blob);
  RETURN_IF_ERROR(transaction.PutBlob(digest, blob, /*sensitive=*/true));
  return digest;
}

v1::SecretList::Entry EntryOf(const std::string& name, const v1::SecretRecord& record,
                              const std::vector<Member*>& users) {
  v1::SecretList::Entry entry;
  entry.set_name(name);
  entry.set_author(record.author());
  *entry.mutable_time() = record.time();
  for (const Member* node : users) {
    entry.add_nodes((*node)->name());
    if ((*node)->status().pins_publishers()) entry.add_pinning((*node)->name());
  }
  return entry;
}

}  // namespace

absl::StatusOr<v1::SecretList> Secrets::Set(string_view actor,
                                            const v1::SetSecretRequest& request) {
  RETURN_IF_ERROR(CheckRequest(request));
  const std::string& name = request.name();
  v1::SecretList list;
  const auto edit = [&](Scene& scene, Transaction& transaction, StoreWitness&) -> absl::Status {
    ASSIGN_OR_RETURN(Users users, FindUsers(scene, transaction));
    v1::SecretRecord& record = (*scene.fleet.mutable_secrets())[name];
    if (scene.fleet.secrets().size() > kMostSecrets) {
      return absl::OutOfRangeError(
          absl::StrCat("a fleet may have ", kMostSecrets, " secrets; remove some first"));
    }
    const bool changed = !IsStored(transaction, record, request);
    if (changed) {
      ASSIGN_OR_RETURN(*record.mutable_digest(), Keep(transaction, request));
      record.set_author(std::string(actor));
      *record.mutable_time() = ToProto(scene.now);
      for (Member* node : users[name]) scene.Reissue(*node);
      scene.Note("", "secret-set", absl::StrCat(name, ", for ", Count(users[name].size(), "node")),
                 actor);
    }
    (*list.add_secrets() = EntryOf(name, record, users[name])).set_changed(changed);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(rollouts_.Step(edit).status());
  return list;
}

absl::Status Secrets::Remove(string_view actor, const std::string& name) {
  const auto edit = [&](Scene& scene, Transaction& transaction, StoreWitness&) -> absl::Status {
    if (scene.fleet.mutable_secrets()->erase(name) == 0) {
      return absl::NotFoundError(
          absl::StrCat("there is no secret ", Quote(name), "; `lockstep secret list` shows them"));
    }
    for (const std::string& id : RevisionsInUse(scene)) {
      ASSIGN_OR_RETURN(const auto revision, revisions_.Open(transaction, id));
      if (!revision->secrets.contains(name)) continue;
      return absl::FailedPreconditionError(
          absl::StrCat("nothing was changed, because revision ", ShortRevision(id), " names ", name,
                       "; publish one that does not, and let its rollout end"));
    }
    scene.Note("", "secret-removed", name, actor);
    return absl::OkStatus();
  };
  return rollouts_.Step(edit).status();
}

absl::StatusOr<v1::SecretList> Secrets::List() {
  v1::SecretList list;
  const auto read = [&](Scene& scene, Transaction& transaction, StoreWitness&) -> absl::Status {
    ASSIGN_OR_RETURN(Users users, FindUsers(scene, transaction));
    for (const auto& [name, record] : scene.fleet.secrets())
      *list.add_secrets() = EntryOf(name, record, users[name]);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(rollouts_.Step(read).status());
  std::ranges::sort(*list.mutable_secrets(), {}, &v1::SecretList::Entry::name);
  return list;
}

absl::StatusOr<Secrets::Users> Secrets::FindUsers(Scene& scene, const Snapshot& snapshot) {
  Users users;
  for (Member& node : scene.nodes) {
    ASSIGN_OR_RETURN(const auto revision, revisions_.Open(snapshot, node->revision()));
    for (const std::string& name : revision->SecretsFor(*node)) users[name].push_back(&node);
  }
  return users;
}

std::map<std::string, std::string> SecretDigests(const v1::FleetRecord& fleet,
                                                 const OpenRevision& revision,
                                                 const v1::NodeRecord& node) {
  std::map<std::string, std::string> digests;
  for (const std::string& name : revision.SecretsFor(node)) {
    if (fleet.secrets().contains(name)) digests[name] = fleet.secrets().at(name).digest();
  }
  return digests;
}

absl::Status CheckSecretsAreSet(const v1::FleetRecord& fleet, const OpenRevision& revision) {
  for (const std::string& name : revision.secrets) {
    if (fleet.secrets().contains(name)) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("nothing was changed, because there is no secret ", Quote(name),
                     "; first run `lockstep secret set ", name, " FILE`"));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
