#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "agent/assignment_store.h"
#include "agent/environment.h"
#include "agent/keeper.h"
#include "agent/publishers.h"
#include "agent/steward.h"
#include "core/base/scoped_executor.h"

namespace lockstep {

// The daemon, less the real world: it speaks the stream's protocol, and leaves the machine to its
// Keeper. It runs wholly on its executor. All that matters is on disk before it is acted on, so it
// may die at any moment.
class Agent final : private Link::Listener {
 public:
  // `on_hopeless` is called if the node has never enrolled and its token can never work.
  Agent(const Environment& environment, const AgentOptions& options,
        std::function<void(absl::Status)> on_hopeless);

  // Takes up the stored assignment, and dials the controller.
  void Start();

  Vitals vitals() const;
  // Called whenever those may have changed.
  std::function<void()> on_change = [] {};

 private:
  // What lasts only as long as one stream.
  struct Stream {
    bool welcomed = false;
    bool awaits_acknowledgement = false;
    uint64_t pass_sent = 0;                     // its serial number
    std::optional<v1::Assignment> offer;        // not yet accepted
    std::set<std::string> awaited;              // digests
    std::optional<v1::Standing> standing_sent;  // less its time
    uint64_t inquiry = 0;
    Blobs inquiry_blobs;
  };

  void OnOpen() override;
  void OnMessage(const v1::ControllerMessage& message) override;
  void OnClosed(const absl::Status& reason) override;

  absl::Status Resume();
  void OnWelcome(const v1::ControllerMessage::Welcome& welcome);
  void OnBlob(const v1::Blob& blob);
  void OnOrder(const v1::Order& order);
  void OnInquiry(const v1::Inquiry& inquiry);
  absl::StatusOr<v1::Plan> Rehearse(v1::Assignment assignment, const Blobs& sent) const;
  void OnAcknowledged(const v1::EventId& id);
  // Fetches what the offer lacks, or if it lacks nothing, takes it on and answers.
  void PursueOffer();
  absl::Status TakeOffer(const v1::Assignment& offer, AssignmentStore::Contents contents);
  bool IsAheadOf(const v1::Assignment& offer) const;
  void Answer(const absl::Status& outcome);
  void SendNews();
  void AddStanding(const Keeper::FullPass& pass, v1::AgentMessage::Report& report);

  const Environment environment_;
  const AgentOptions options_;
  const std::function<void(absl::Status)> on_hopeless_;
  ScopedExecutor executor_;
  Jitter jitter_;
  AssignmentStore assignments_;
  Spool spool_;
  Reporter reporter_;
  Keeper keeper_;
  Publishers publishers_{environment_};
  Steward steward_{environment_, keeper_};

  std::optional<v1::Assignment> current_;
  Stream stream_;
  bool taking_order_ = false;
  uint64_t acknowledged_sequence_ = 0;  // of this run
  int failed_dials_ = 0;
  std::string last_complaint_;
};

}  // namespace lockstep
