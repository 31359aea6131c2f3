#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/fleet/sessions.h"
#include "core/manifest/load.h"
#include "proto/operator.pb.h"

namespace lockstep {

// Asks agents what a revision would do to their nodes. Nothing of it is stored, and only the latest
// few are remembered.
class Inquiries {
 public:
  struct Subject {
    v1::NodeRecord node;                // with the labels that it would have
    std::set<std::string> has;          // the digests of its present assignment
    std::vector<std::string> to_stage;  // BIOS settings, of which its agent knows nothing
  };

  Inquiries(Sessions& sessions, const Clock& clock);

  // `blobs` has all that the revision names.
  uint64_t Ask(const std::vector<Subject>& subjects, const OpenRevision& revision,
               const Blobs& blobs, const v1::Signature& signature);
  // As far as they have come, with like plans grouped.
  absl::StatusOr<v1::Plans> Answers(uint64_t id) const;

 private:
  struct Awaited {
    uint64_t stream = 0;
    std::vector<std::string> to_stage;
  };
  struct Inquiry {
    std::map<std::string, Awaited> awaited;           // by node
    std::map<std::string, v1::Plans::Group> answers;  // by their plans' bytes
  };

  void OnForecast(const std::string& node, const v1::AgentMessage::Forecast& forecast);

  Sessions& sessions_;
  uint64_t last_id_;
  std::map<uint64_t, Inquiry> inquiries_;
};

}  // namespace lockstep
