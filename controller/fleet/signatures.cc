#include "controller/fleet/signatures.h"

#include <set>

#include "core/base/clock.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/pki/publisher.h"

namespace lockstep {
namespace {

using rollout::Member;
using rollout::Scene;

// Agents would take nothing else until a serial from the future had passed.
constexpr absl::Duration kMostLead = absl::Minutes(10);

absl::Status Refuse(const auto&... parts) {
  return absl::FailedPreconditionError(absl::StrCat("nothing was changed, because ", parts...));
}

}  // namespace

const v1::Signature* SignatureOf(const v1::FleetRecord& fleet, const std::string& revision) {
  const auto found = fleet.signatures().find(revision);
  return found != fleet.signatures().end() ? &found->second : nullptr;
}

const v1::Signature* SignatureOfTests(const v1::FleetRecord& fleet, const v1::Order& order) {
  if (order.tests().empty()) return nullptr;
  const v1::Signature* newest = nullptr;
  uint64_t serial = 0;
  for (const auto& [id, signature] : fleet.signatures()) {
    v1::Statement statement;
    if (!statement.ParseFromString(signature.statement()) || statement.serial() < serial) continue;
    const auto is_listed = [&](const v1::Order::Test& test) {
      return Has(statement.tests(), DigestOfCommand(test.arguments()));
    };
    if (!std::ranges::all_of(order.tests(), is_listed)) continue;
    newest = &signature;
    serial = statement.serial();
  }
  return newest;
}

absl::Status CheckSignature(const Scene& scene, const v1::PublishRequest& request,
                            const std::string& revision) {
  if (!request.has_signature()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Statement statement, OpenSignature(request.signature()));
  if (statement.revision() != revision || (statement.rehearsal() && !request.dry_run()))
    return Refuse("the signature is for something else; sign again");
  if (TimeOf(statement) > scene.now + kMostLead) {
    return Refuse("it was signed at ", FormatUtc(TimeOf(statement)),
                  ", and the controller's clock says ", FormatUtc(scene.now),
                  "; set the clock that is wrong");
  }
  for (const auto& [id, earlier] : scene.fleet.signatures()) {
    v1::Statement other;
    if (!other.ParseFromString(earlier.statement()) || other.serial() < statement.serial())
      continue;
    return Refuse("it was signed at ", FormatUtc(TimeOf(statement)), ", and revision ",
                  ShortRevision(id), " at ", FormatUtc(TimeOf(other)),
                  "; check this machine's clock, and sign again");
  }
  return absl::OkStatus();
}

bool IsNewSigner(const v1::FleetRecord& fleet, const v1::Signature& signature,
                 const std::string& revision) {
  const v1::Signature* stored = SignatureOf(fleet, revision);
  return !signature.public_key_pem().empty() &&
         (stored == nullptr || stored->public_key_pem() != signature.public_key_pem());
}

void DescribeSigning(const Scene& scene, v1::Preview& preview) {
  // The completed one is what a node gets that enrols meanwhile.
  std::set<std::string> had = {CompletedOf(scene.fleet)};
  for (const Member& node : scene.nodes) {
    had.insert({BaselineOf(*node).revision(), node->revision()});
    if (node->status().pins_publishers()) preview.add_pinning(node->name());
  }
  had.erase(preview.revision());
  // Newest first, since a publisher signs only the first few.
  std::vector<std::string> published(scene.fleet.published().begin(),
                                     scene.fleet.published().end());
  std::ranges::reverse(published);
  for (const std::string& id : published) {
    if (had.erase(id) > 0) preview.add_way_back(id);
  }
  for (const std::string& id : had) preview.add_way_back(id);
  if (const v1::Signature* signature = SignatureOf(scene.fleet, preview.revision()))
    *preview.mutable_signature() = *signature;
}

void KeepSignature(Scene& scene, const v1::Signature& signature, const std::string& revision,
                   string_view actor) {
  auto& signatures = *scene.fleet.mutable_signatures();
  for (auto kept = signatures.begin(); kept != signatures.end();)
    kept = Has(scene.fleet.published(), kept->first) ? std::next(kept) : signatures.erase(kept);
  signatures[revision] = signature;
  for (Member& node : scene.nodes) {
    if (node->revision() == revision &&
        (node->status().pins_publishers() || !node->answer().rejection().empty()))
      scene.Reissue(node);
  }
  scene.Note("", "signed",
             absl::StrCat("revision ", ShortRevision(revision), ", with the key ",
                          ShortId({signature.public_key_pem()})),
             actor);
}

}  // namespace lockstep
