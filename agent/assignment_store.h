#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/host/files.h"
#include "core/manifest/load.h"
#include "proto/agent.pb.h"

namespace lockstep {

// The agent's last assignment on disk, with the layers and attachments that it needs.
class AssignmentStore {
 public:
  // An assignment's layers, as far as they are here.
  struct Contents {
    LayerSet set;
    std::map<std::string, v1::Secret> secrets;  // by name; their values are in `set` too
    std::vector<std::string> present;           // digests
    std::vector<std::string> missing;
  };

  AssignmentStore(const FileReader& reader, FileWriter& writer)
      : reader_(reader), writer_(writer) {}

  // NotFound before the first.
  absl::StatusOr<v1::Assignment> Stored() const;
  // Of the layers that match the node. What is damaged counts as missing. `at_hand` is searched
  // before the disk.
  absl::StatusOr<Contents> Gather(const v1::Assignment& assignment,
                                  const Blobs& at_hand = {}) const;

  // Refuses data that its digest does not name.
  absl::Status Keep(const v1::Blob& blob);
  // Makes it the stored one, and then drops every blob but those `needed`.
  absl::Status Commit(const v1::Assignment& assignment, const std::vector<std::string>& needed);

 private:
  std::optional<std::string> Take(const std::string& digest, const Blobs& at_hand,
                                  Contents& contents) const;

  const FileReader& reader_;
  FileWriter& writer_;
};

}  // namespace lockstep
