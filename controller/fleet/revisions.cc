#include "controller/fleet/revisions.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "controller/fleet/records.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/manifest/revision.h"
#include "core/manifest/secrets.h"

namespace lockstep {
namespace {

constexpr size_t kRevisionsKeptOpen = 8;

bool Same(const Conditions& a, const Conditions& b) {
  return std::ranges::equal(a, b, google::protobuf::util::MessageDifferencer::Equals);
}

Selection Select(const std::vector<v1::Layer>& layers,
                 absl::FunctionRef<bool(const v1::Layer&)> wanted) {
  Selection selection;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (wanted(layers[i])) selection.push_back(static_cast<int>(i));
  }
  return selection;
}

// The path of the message that holds a setting.
std::vector<std::string> OwnerOf(const v1::Setting& setting) {
  return {setting.path().begin(), setting.path().end() - (setting.path().empty() ? 0 : 1)};
}

bool MarksSensitive(const v1::Setting& setting) {
  return setting.sensitive() ||
         (!setting.path().empty() && *setting.path().rbegin() == "sensitive" &&
          setting.values_size() == 1 && setting.values(0) == "on");
}

}  // namespace

absl::StatusOr<OpenRevision> OpenRevision::Parse(std::string index_bytes, BlobSource read) {
  absl::Status damaged =
      absl::InvalidArgumentError("the revision's index does not agree with its layers");
  OpenRevision revision{.id = Sha256(index_bytes), .index_bytes = std::move(index_bytes)};
  if (!revision.index.ParseFromString(revision.index_bytes)) return damaged;
  for (const v1::RevisionIndex::Entry& entry : revision.index.layers()) {
    ASSIGN_OR_RETURN(const std::string bytes, read(entry.digest()));
    v1::Layer& layer = revision.layers.emplace_back();
    if (!layer.ParseFromString(bytes) || layer.name() != entry.name() ||
        !Same(layer.match(), entry.match())) {
      return damaged;
    }
    revision.secrets.merge(SecretsOf(layer));
  }
  return revision;
}

Selection OpenRevision::Matching(const v1::NodeRecord& node) const {
  const Labels labels = Sorted(node.labels());
  return Select(layers, [&](const v1::Layer& layer) {
    return MatchesNode(layer.match(), node.name(), labels);
  });
}

Selection OpenRevision::Applying(
    const v1::NodeRecord& node,
    const google::protobuf::Map<std::string, std::string>& labels) const {
  const Labels sorted = Sorted(labels);
  return Select(layers, [&](const v1::Layer& layer) {
    if (!MatchesNode(layer.match(), node.name(), sorted)) return false;
    // Only those that it asks for, since a node has many.
    Facts facts;
    for (const v1::Condition& condition : layer.when()) {
      const auto found = node.status().facts().find(condition.key());
      if (found != node.status().facts().end()) facts.emplace(found->first, found->second);
    }
    return MatchesFacts(layer.when(), facts);
  });
}

Selection OpenRevision::Accompanying(int layer) const {
  return Select(layers, [&chosen = layers[layer]](const v1::Layer& other) {
    return AlwaysAccompanies(other, chosen);
  });
}

Selection OpenRevision::All() const {
  return Select(layers, [](const v1::Layer&) { return true; });
}

std::set<std::string> OpenRevision::Digests(const Selection& selection) const {
  std::set<std::string> digests;
  for (const int i : selection) {
    digests.insert(index.layers(i).digest());
    for (std::string& digest : AttachmentsOf(layers[i])) digests.insert(std::move(digest));
  }
  return digests;
}

std::set<std::string> OpenRevision::SensitiveDigests() const {
  // One layer may mark a file whose content is in another.
  std::set<std::vector<std::string>> marked;
  for (const v1::Layer& layer : layers) {
    for (const v1::Setting& setting : layer.settings()) {
      if (MarksSensitive(setting)) marked.insert(OwnerOf(setting));
    }
  }
  std::set<std::string> digests;
  for (const v1::Layer& layer : layers) {
    for (const v1::Setting& setting : layer.settings()) {
      if (!setting.blob().empty() && marked.contains(OwnerOf(setting))) {
        digests.insert(setting.blob());
      }
    }
  }
  return digests;
}

std::set<std::string> OpenRevision::SecretsFor(const v1::NodeRecord& node) const {
  if (secrets.empty()) return {};
  std::vector<const v1::Layer*> certain;
  for (const int i : Matching(node)) {
    if (layers[i].when().empty()) certain.push_back(&layers[i]);
  }
  return SecretsNeeded(std::move(certain));
}

absl::StatusOr<std::shared_ptr<const OpenRevision>> Revisions::Open(const Snapshot& snapshot,
                                                                    const std::string& id) {
  if (const auto found = open_.find(id); found != open_.end()) return found->second;
  OpenRevision revision;
  if (!id.empty()) {
    const auto read = [&snapshot](const std::string& digest) { return snapshot.Blob(digest); };
    ASSIGN_OR_RETURN(std::string index, read(id));
    ASSIGN_OR_RETURN(revision, OpenRevision::Parse(std::move(index), read));
  }
  if (open_.size() == kRevisionsKeptOpen) open_.clear();
  return open_[id] = std::make_shared<OpenRevision>(std::move(revision));
}

}  // namespace lockstep
