#include "agent/assignment_store.h"

#include <set>

#include "core/base/digest.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/manifest/revision.h"
#include "core/manifest/secrets.h"

namespace lockstep {
namespace {

constexpr string_view kAssignmentPath = "/assignment";
constexpr string_view kBlobDirectory = "/blobs";

}  // namespace

absl::StatusOr<v1::Assignment> AssignmentStore::Stored() const {
  ASSIGN_OR_RETURN(const std::string bytes, reader_.Read(kAssignmentPath));
  v1::Assignment assignment;
  if (!assignment.ParseFromString(bytes))
    return absl::DataLossError("the stored assignment is damaged");
  return assignment;
}

absl::StatusOr<AssignmentStore::Contents> AssignmentStore::Gather(const v1::Assignment& assignment,
                                                                  const Blobs& at_hand) const {
  v1::RevisionIndex index;
  if (!index.ParseFromString(assignment.index()))
    return absl::DataLossError("the revision's index is damaged");
  const Labels labels(assignment.labels().begin(), assignment.labels().end());
  Contents contents;
  std::set<std::string> attachments;
  for (const v1::RevisionIndex::Entry& entry : index.layers()) {
    if (!MatchesNode(entry.match(), assignment.node(), labels)) continue;
    if (entry.schema_level() > SchemaLevel()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the layer ", Quote(entry.name()), " has keys from a later release; upgrade this agent"));
    }
    const std::optional<std::string> bytes = Take(entry.digest(), at_hand, contents);
    if (!bytes) continue;
    v1::Layer& layer = contents.set.layers.emplace_back();
    if (!layer.ParseFromString(*bytes))
      return absl::DataLossError("the layer " + Quote(entry.name()) + " is damaged");
    for (std::string& digest : AttachmentsOf(layer)) attachments.insert(std::move(digest));
  }
  for (const std::string& digest : attachments) {
    if (auto bytes = Take(digest, at_hand, contents))
      contents.set.attachments[digest] = *std::move(bytes);
  }
  for (const auto& [name, digest] : assignment.secrets()) {
    const std::optional<std::string> bytes = Take(digest, at_hand, contents);
    v1::Secret secret;
    if (!bytes || !secret.ParseFromString(*bytes)) continue;
    contents.set.attachments[SecretKey(name)] = secret.value();
    contents.secrets[name] = std::move(secret);
  }
  return contents;
}

std::optional<std::string> AssignmentStore::Take(const std::string& digest, const Blobs& at_hand,
                                                 Contents& contents) const {
  absl::StatusOr<std::string> bytes = at_hand.contains(digest)
                                          ? at_hand.at(digest)
                                          : reader_.Read(JoinPath(kBlobDirectory, digest));
  const bool intact = bytes.ok() && Sha256(*bytes) == digest;
  (intact ? contents.present : contents.missing).push_back(digest);
  return intact ? std::optional(*std::move(bytes)) : std::nullopt;
}

absl::Status AssignmentStore::Keep(const v1::Blob& blob) {
  if (Sha256(blob.data()) != blob.digest()) {
    return absl::DataLossError(
        "the controller sent data that does not match its digest; publish again");
  }
  return writer_.Write(JoinPath(kBlobDirectory, blob.digest()), blob.data(), {.mode = 0600});
}

absl::Status AssignmentStore::Commit(const v1::Assignment& assignment,
                                     const std::vector<std::string>& needed) {
  RETURN_IF_ERROR(writer_.Write(kAssignmentPath, assignment.SerializeAsString(), {.mode = 0600}));
  const std::set<std::string> kept(needed.begin(), needed.end());
  for (const std::string& name :
       reader_.List(kBlobDirectory).value_or(std::vector<std::string>())) {
    if (!kept.contains(name)) writer_.Remove(JoinPath(kBlobDirectory, name)).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace lockstep
