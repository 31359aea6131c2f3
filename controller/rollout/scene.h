#pragma once

#include <string>
#include <vector>

#include "controller/rollout/nodes.h"
#include "controller/rollout/outside.h"
#include "controller/rollout/policy.h"

// Rollouts are pure functions over a Scene: they read no clock, and call nothing outside. So a
// restarted controller carries them on from its store, and a simulation runs the very same rules.
namespace lockstep::rollout {

// How two aims differ for one node, in the enforced settings that can be repaired on it.
struct Difference {
  std::vector<std::string> ids;  // that the second has, and has otherwise
  // Those that it has otherwise too, but which nothing repairs: they may merely show old faults.
  std::vector<std::string> restated;
  std::string kind;  // the same for like nodes that change alike; empty if unknown
};

// Answers what is too costly to read for every node at every step.
class Witness {
 public:
  virtual ~Witness() = default;
  virtual Difference Compare(const v1::NodeRecord& node, const v1::Aim& from,
                             const v1::Aim& to) = 0;
  // Its results that are not in order: joined, and as its BMC alone has them.
  virtual std::vector<v1::Result> Troubles(const v1::NodeRecord& node) = 0;
  virtual std::vector<v1::Result> BmcTroubles(const v1::NodeRecord& node) = 0;
};

struct SchedulerView {
  absl::Time asked = absl::InfinitePast();  // it reflects the requests of that moment
  Seats seats;                              // from the last answer that had any
  std::string failure;
};

// A node within a scene.
class Member {
 public:
  Member(v1::NodeRecord record, bool is_connected)
      : connected(is_connected), record_(std::move(record)) {}

  const v1::NodeRecord* operator->() const { return &record_; }
  const v1::NodeRecord& operator*() const { return record_; }
  v1::NodeRecord& Edit() {
    edited = true;
    return record_;
  }

  bool connected;
  const Seat* seat = nullptr;

  // What a step leaves for its caller.
  bool edited = false;       // so it is to be stored
  bool retargeted = false;   // and sent its assignment
  bool sends_order = false;  // its maintenance's, which is unanswered and still holds
  std::string reason;        // why it is not further on
  bool stalled = false;      // it will get no further by itself

 private:
  v1::NodeRecord record_;
};

struct Scene {
  // Enters it in the history. An alarm goes to the webhook too.
  void Note(string_view node, string_view kind, string_view text, string_view actor = "");
  void Alarm(string_view node, string_view kind, string_view text);
  // Unless that is its target already.
  void Retarget(Member& node, const v1::Aim& aim);
  // Gives its target a new generation, for what travels beside that.
  void Reissue(Member& node);
  // Whether something has waited too long. Time in which nothing could be done does not count.
  bool IsOverdue(const google::protobuf::Timestamp& since, absl::Duration limit) const;

  const v1::Rollout& rollout() const { return fleet.rollout(); }
  bool frozen() const { return fleet.freeze().has_time(); }
  // Why the rollout may begin nothing now, or empty.
  std::string WhyStopped() const;
  // Why what the scheduler says cannot be relied on, or empty.
  std::string WhyBlind() const;

  v1::FleetRecord fleet;
  std::vector<Member> nodes;  // by name
  const Policy& policy;
  const SchedulerView& view;
  Witness& witness;
  absl::Time now;
  absl::Time awake_since;  // when the controller last started, or a freeze ended

  // What a step leaves for its caller.
  std::vector<v1::HistoryEntry> notes;
  SchedulerRequests requests;
  size_t out = 0;
  size_t most_out = 0;
};

}  // namespace lockstep::rollout
