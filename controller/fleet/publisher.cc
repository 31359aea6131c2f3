#include "controller/fleet/publisher.h"

#include "absl/strings/str_join.h"
#include "controller/fleet/preview.h"
#include "controller/fleet/racks.h"
#include "controller/fleet/records.h"
#include "controller/fleet/revision_diff.h"
#include "controller/fleet/secrets.h"
#include "controller/fleet/signatures.h"
#include "controller/rollout/steering.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/manifest/host_list.h"
#include "core/manifest/result_ids.h"

namespace lockstep {
namespace {

using rollout::Member;
using rollout::Scene;

constexpr int kPublishedKept = 200;
constexpr size_t kLongestMessage = 4096;

absl::Status UploadError(string_view digest) {
  return absl::InvalidArgumentError(
      absl::StrCat("blob ", Quote(digest), " is missing or damaged; publish again"));
}

// Of all that the revision names.
std::set<std::string> DigestsOf(const OpenRevision& revision) {
  std::set<std::string> digests = revision.Digests(revision.All());
  if (!revision.index.fleet().empty()) digests.insert(revision.index.fleet());
  return digests;
}

absl::StatusOr<OpenRevision> OpenUpload(const std::string& index, const Blobs& blobs) {
  for (const auto& [digest, data] : blobs) {
    if (Sha256(data) != digest) return UploadError(digest);
  }
  const auto read = [&blobs](const std::string& digest) -> absl::StatusOr<std::string> {
    if (!blobs.contains(digest)) return UploadError(digest);
    return blobs.at(digest);
  };
  ASSIGN_OR_RETURN(OpenRevision revision, OpenRevision::Parse(index, read));
  for (const std::string& digest : DigestsOf(revision)) {
    if (!blobs.contains(digest)) return UploadError(digest);
  }
  return revision;
}

absl::Status CheckRevision(string_view expected, string_view actual) {
  if (expected.empty() || (expected == "none" && actual.empty())) return absl::OkStatus();
  if (expected != "none" && expected.size() < kShortestRevisionPrefix) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quote(expected), " is not a revision; give at least ", kShortestRevisionPrefix,
                     " digits of its id, or none"));
  }
  if (absl::StartsWith(actual, expected)) return absl::OkStatus();
  return absl::AbortedError(
      absl::StrCat("nothing was changed, because the current revision is ", ShortRevision(actual),
                   " and not ", ShortRevision(expected),
                   "; see who published it with `lockstep revisions`, and preview again"));
}

absl::Status CheckOrphans(const v1::Preview& preview) {
  if (preview.orphaned().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("nothing was changed, because no layer would match ",
                   FoldHostList({preview.orphaned().begin(), preview.orphaned().end()}),
                   " any more; pass --prune to stop managing them"));
}

void WarnOfNodesAhead(const Scene& scene, v1::Preview& preview) {
  for (const Member& node : scene.nodes) {
    if (IsAhead(*node)) preview.add_ahead(node->name());
  }
  if (preview.ahead().empty()) return;
  preview.add_warnings(absl::StrCat("this controller does not know the later assignment of ",
                                    FoldHostList({preview.ahead().begin(), preview.ahead().end()}),
                                    ", so more may change there than is shown"));
}

absl::Status PutRevision(Transaction& transaction, const OpenRevision& revision,
                         const Blobs& blobs) {
  const std::set<std::string> sensitive = revision.SensitiveDigests();
  for (const std::string& digest : DigestsOf(revision)) {
    RETURN_IF_ERROR(transaction.PutBlob(digest, blobs.at(digest), sensitive.contains(digest)));
  }
  return transaction.PutBlob(revision.id, revision.index_bytes, /*sensitive=*/false);
}

// What an earlier rollout has left unfinished counts too.
absl::Status CheckHarmless(const Scene& scene, StoreWitness& witness, const std::string& revision) {
  std::set<std::string> ids;
  std::vector<std::string> nodes;
  for (const Member& node : scene.nodes) {
    const auto found = witness.Disruptive(*node, BaselineOf(*node), Revised(*node, revision));
    ids.insert(found.begin(), found.end());
    if (!found.empty()) nodes.push_back(node->name());
  }
  if (ids.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("nothing was changed, because --now is for harmless changes, and ",
                   Abbreviate(absl::StrJoin(ids, ", "), 300), " may be disruptive on ",
                   Abbreviate(FoldHostList(nodes), 200),
                   "; publish without --now, or mark what is harmless with disruption: none"));
}

// A drain can be lifted only through the scheduler that has it.
absl::Status CheckScheduler(const Scene& scene, const rollout::Policy& next) {
  std::vector<std::string> drained;
  for (const Member& node : scene.nodes) {
    if (node->maintenance().has_drain()) drained.push_back(node->name());
  }
  if (drained.empty() || next.rules().drain() == scene.policy.rules().drain())
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("nothing was changed, because rollout.drain would change while Lockstep has ",
                   FoldHostList(drained), " drained; let them finish, or release them"));
}

absl::StatusOr<std::string> ChooseRevision(const v1::FleetRecord& fleet,
                                           const std::string& wanted) {
  if (!wanted.empty()) {
    for (const std::string& id : fleet.published()) {
      if (wanted.size() >= kShortestRevisionPrefix && id.starts_with(wanted)) return id;
    }
    return absl::NotFoundError(
        absl::StrCat("no recent revision is ", Quote(wanted), "; give ", kShortestRevisionPrefix,
                     " or more digits of one that `lockstep revisions` shows"));
  }
  const v1::Rollout& rollout = fleet.rollout();
  const bool finished = rollout.state() == v1::Rollout::STATE_COMPLETE;
  // Saying it twice must not bring back what was rolled back from.
  if (rollout.is_rollback() && !finished) return rollout.revision();
  const bool steps_back = !WasAborted(fleet) && CompletedOf(fleet) == fleet.revision();
  const int index = fleet.completed_size() - (steps_back ? 2 : 1);
  if (index >= 0) return fleet.completed(index);
  return absl::FailedPreconditionError(
      "no earlier revision has completed its rollout; name one, or publish what you want");
}

absl::StatusOr<Blobs> ReadBlobs(const Snapshot& snapshot, const OpenRevision& revision) {
  Blobs blobs;
  for (const std::string& digest : DigestsOf(revision)) {
    absl::StatusOr<std::string> data = snapshot.Blob(digest);
    if (absl::IsNotFound(data.status())) {
      return absl::FailedPreconditionError(absl::StrCat(
          "revision ", ShortRevision(revision.id), " has sensitive content, which was erased once ",
          "no node needed it; publish it again from its files"));
    }
    ASSIGN_OR_RETURN(blobs[digest], std::move(data));
  }
  return blobs;
}

// A rollback's dry run has only the one that the revision had before.
v1::Signature SignatureToShow(const v1::PublishRequest& request, const v1::Preview& preview) {
  return request.has_signature() ? request.signature() : preview.signature();
}

bool HasNews(const Scene& scene, const std::string& revision, bool is_rollback) {
  // A new signature, or a new pin, may change its mind.
  const auto distrusts = [](const Member& node) {
    return node->status().pins_publishers() && !node->answer().rejection().empty() &&
           SameGeneration(node->answer().generation(), node->generation());
  };
  return scene.fleet.revision() != revision || std::ranges::any_of(scene.nodes, distrusts) ||
         (!is_rollback && scene.fleet.policy_revision() != revision) || WasAborted(scene.fleet) ||
         std::ranges::any_of(scene.nodes, [](const Member& node) { return IsAhead(*node); });
}

}  // namespace

absl::StatusOr<v1::Preview> Publisher::Publish(string_view actor, const v1::PublishRequest& request,
                                               const Blobs& blobs) {
  ASSIGN_OR_RETURN(OpenRevision revision, OpenUpload(request.index(), blobs));
  return Publish({actor, request, blobs, std::move(revision)});
}

absl::StatusOr<v1::Preview> Publisher::RollBack(string_view actor,
                                                const v1::RollBackRequest& request) {
  std::shared_ptr<const OpenRevision> revision;
  Blobs blobs;
  RETURN_IF_ERROR(store_.Read([&](const Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const v1::FleetRecord fleet, snapshot.Fleet());
    ASSIGN_OR_RETURN(const std::string id, ChooseRevision(fleet, request.revision()));
    ASSIGN_OR_RETURN(revision, revisions_.Open(snapshot, id));
    ASSIGN_OR_RETURN(blobs, ReadBlobs(snapshot, *revision));
    return absl::OkStatus();
  }));
  v1::PublishRequest publish;
  publish.set_dry_run(request.dry_run());
  publish.set_prune(request.prune());
  publish.set_ask_agents(request.ask_agents());
  if (request.has_signature()) *publish.mutable_signature() = request.signature();
  publish.set_message(
      absl::StrCat("rollback", request.message().empty() ? "" : ": ", request.message()));
  return Publish({actor, publish, blobs, *revision, /*is_rollback=*/true});
}

absl::StatusOr<v1::Preview> Publisher::Publish(const Publication& publication) {
  const v1::PublishRequest& request = publication.request;
  const std::string& id = publication.revision.id;
  v1::Preview preview;
  std::vector<Inquiries::Subject> subjects;
  bool rehearsed = false;
  const auto edit = [&](Scene& scene, Transaction& transaction,
                        StoreWitness& witness) -> absl::Status {
    ASSIGN_OR_RETURN(preview, Examine(publication, scene, transaction));
    RETURN_IF_ERROR(PutRevision(transaction, publication.revision, publication.blobs));
    if (request.now()) RETURN_IF_ERROR(CheckHarmless(scene, witness, id));
    if (request.dry_run() && request.ask_agents()) {
      ASSIGN_OR_RETURN(subjects, FindSubjects(scene, transaction, id));
    }
    RETURN_IF_ERROR(witness.status());
    preview.set_rollout(scene.rollout().number());
    preview.set_is_current(!HasNews(scene, id, publication.is_rollback) &&
                           !IsNewSigner(scene.fleet, request.signature(), id));
    // This takes back the revision, which was stored only so that it could be compared.
    rehearsed = request.dry_run() || preview.is_current();
    if (rehearsed) return absl::CancelledError("");

    v1::HistoryEntry& entry = scene.notes.emplace_back(NewEntry(scene.now, publication.actor, ""));
    entry.mutable_publication()->set_revision(id);
    entry.mutable_publication()->set_previous(scene.fleet.revision());
    entry.mutable_publication()->set_message(Abbreviate(request.message(), kLongestMessage));
    auto& published = *scene.fleet.mutable_published();
    if (published.size() == kPublishedKept) published.erase(published.begin());
    Include(std::vector{id}, published);
    Include(SensitiveEntries(publication.revision), *scene.fleet.mutable_ever_sensitive());
    if (!publication.is_rollback) scene.fleet.set_policy_revision(id);
    if (request.has_signature()) KeepSignature(scene, request.signature(), id, publication.actor);
    for (Member& node : scene.nodes) {
      if (!IsAhead(*node)) continue;
      // It keeps what it has until its turn. That is not known here, so everything is a change.
      node.Edit().clear_revision();
      node.Edit().clear_move();
    }
    rollout::Begin(scene,
                   {id, std::string(publication.actor), request.now(), publication.is_rollback});
    preview.set_rollout(scene.rollout().number());
    return absl::OkStatus();
  };
  if (const absl::Status status = rollouts_.Step(edit).status(); !rehearsed) {
    RETURN_IF_ERROR(status);
    log_.Info(publication.actor, publication.is_rollback ? " rolled back to" : " published",
              " revision ", ShortRevision(id));
  }
  if (subjects.empty()) return preview;
  preview.set_inquiry(inquiries_.Ask(subjects, publication.revision, publication.blobs,
                                     SignatureToShow(request, preview)));
  return preview;
}

absl::StatusOr<v1::Preview> Publisher::Examine(const Publication& publication, const Scene& scene,
                                               const Snapshot& snapshot) {
  const OpenRevision& revision = publication.revision;
  RETURN_IF_ERROR(CheckRevision(publication.request.if_revision(), scene.fleet.revision()));
  RETURN_IF_ERROR(CheckSignature(scene, publication.request, revision.id));
  RETURN_IF_ERROR(CheckSecretsAreSet(scene.fleet, revision));
  Merger merger(snapshot, publication.blobs, validator_);
  PreviewBuilder builder(merger);
  ASSIGN_OR_RETURN(const auto current, revisions_.Open(snapshot, scene.fleet.revision()));
  RETURN_IF_ERROR(builder.AddRevision(*current, revision));
  for (const Member& node : scene.nodes) {
    const v1::NodeRecord after = Aimed(*node, Revised(*node, revision.id));
    ASSIGN_OR_RETURN(const auto had, revisions_.Open(snapshot, node->revision()));
    RETURN_IF_ERROR(builder.AddNode({*node, *had}, {after, revision}));
  }
  ASSIGN_OR_RETURN(v1::Preview preview, std::move(builder).Finish());
  if (!publication.request.prune()) RETURN_IF_ERROR(CheckOrphans(preview));
  WarnOfNodesAhead(scene, preview);
  DescribeSigning(scene, preview);
  ASSIGN_OR_RETURN(const Overloads overloads, FindOverloads(snapshot, revision, publication.blobs));
  for (const auto& [rack, warning] : overloads.by_rack) preview.add_warnings(warning);
  if (scene.frozen())
    preview.add_warnings("the fleet is frozen, so this waits for lockstep unfreeze");
  if (!publication.is_rollback) {
    ASSIGN_OR_RETURN(const rollout::Policy policy, PolicyOf(snapshot, revision, publication.blobs));
    RETURN_IF_ERROR(CheckScheduler(scene, policy));
  }
  return preview;
}

absl::StatusOr<std::vector<Inquiries::Subject>> Publisher::FindSubjects(
    const Scene& scene, const Snapshot& snapshot, const std::string& revision) {
  std::vector<Inquiries::Subject> subjects;
  for (const Member& node : scene.nodes) {
    const v1::Aim aim = Revised(*node, revision);
    rollout::Difference difference = scene.witness.Compare(*node, BaselineOf(*node), aim);
    if (difference.ids.empty()) continue;
    std::erase_if(difference.ids, [](const std::string& id) { return !Covers("bios", id); });
    ASSIGN_OR_RETURN(const auto has, revisions_.Open(snapshot, node->revision()));
    subjects.push_back(
        {Aimed(*node, aim),
         IsFresh(*node) ? has->Digests(has->Matching(*node)) : std::set<std::string>(),
         std::move(difference.ids)});
  }
  return subjects;
}

}  // namespace lockstep
