#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "controller/store/store.h"
#include "proto/revision.pb.h"

namespace lockstep {

// So many digits of its id are enough to name a revision.
inline constexpr size_t kShortestRevisionPrefix = 8;

// Some of a revision's layers, by their places in it, in rising order.
using Selection = std::vector<int>;

// A revision with its layers parsed. It holds no attachments, and so nothing sensitive.
struct OpenRevision {
  using BlobSource = absl::FunctionRef<absl::StatusOr<std::string>(const std::string& digest)>;

  // Refuses an index that disagrees with its layers.
  static absl::StatusOr<OpenRevision> Parse(std::string index_bytes, BlobSource read);

  // The layers whose `match` selects the node. These are what its agent fetches.
  Selection Matching(const v1::NodeRecord& node) const;
  // Of those, the ones whose `when` holds, as far as the node has reported its facts.
  Selection Applying(const v1::NodeRecord& node) const { return Applying(node, node.labels()); }
  // As if it had these labels.
  Selection Applying(const v1::NodeRecord& node,
                     const google::protobuf::Map<std::string, std::string>& labels) const;
  // The layers that a node is sure to get if it gets this one, itself included.
  Selection Accompanying(int layer) const;
  Selection All() const;

  // Of these layers and their attachments.
  std::set<std::string> Digests(const Selection& selection) const;
  std::set<std::string> SensitiveDigests() const;
  // The names of those that the node's merged manifest has. Its facts have no say in that.
  std::set<std::string> SecretsFor(const v1::NodeRecord& node) const;

  std::string id;  // empty for what nodes have before the first publish
  std::string index_bytes;
  v1::RevisionIndex index;
  std::vector<v1::Layer> layers;  // in the order of the index
  std::set<std::string> secrets;  // the names in any of them
};

// Opens stored revisions, and keeps the last few. They never change, so none goes stale.
class Revisions {
 public:
  absl::StatusOr<std::shared_ptr<const OpenRevision>> Open(const Snapshot& snapshot,
                                                           const std::string& id);

 private:
  std::map<std::string, std::shared_ptr<const OpenRevision>> open_;
};

}  // namespace lockstep
