#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/fleet/revisions.h"
#include "controller/fleet/roster.h"
#include "controller/replicas/replicas.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/scoped_executor.h"
#include "proto/agent.pb.h"

namespace lockstep {

// The controller's end of one agent's stream. No call may block, or call back into Sessions.
class AgentSink {
 public:
  virtual ~AgentSink() = default;
  virtual void Send(const v1::ControllerMessage& message) = 0;
  // While it is, blobs wait. Whoever says so calls Sessions::Resume afterwards.
  virtual bool IsFull() const { return false; }
  // The session is over, and this is its last call.
  virtual void Close(const absl::Status& reason) = 0;
};

// The agents that are connected. What they say is committed in batches, and answered afterwards.
// Those that other controllers serve are reached through them.
class Sessions {
 public:
  using Id = uint64_t;

  Sessions(Store& store, Revisions& revisions, Replicas& replicas, const Clock& clock,
           Executor& executor, Log& log)
      : store_(store),
        revisions_(revisions),
        replicas_(replicas),
        clock_(clock),
        executor_(executor),
        log_(log) {}

  // Unauthenticated unless the key is the node's. `sink` must last until its Close or Detach.
  absl::StatusOr<Id> Attach(const std::string& node, string_view key_id, AgentSink& sink);
  // These three ignore a session that is over.
  void Receive(Id id, v1::AgentMessage message);
  void Resume(Id id);
  void Detach(Id id);

  // After a commit that changed these nodes' assignments, or revoked their keys.
  void Changed(const std::vector<std::string>& nodes);
  // After one that changed the freeze.
  void ChangedAll();
  // Dropped if it is not connected.
  void Send(const std::string& node, const v1::ControllerMessage& message);

  // From another controller.
  void Read(const v1::Letter& letter);
  // Brings this controller's agents up to date with the store, as after letters were lost.
  void CatchUp();
  void CloseAll(const absl::Status& reason);

  bool IsConnected(string_view node) const { return StreamOf(node) != 0; }
  // Differs for each of a node's streams; 0 while it has none.
  uint64_t StreamOf(string_view node) const;
  // Of the last batch.
  const absl::Status& store_status() const { return store_status_; }

  // Called when a node has come or gone, or has a new standing; and when it has only new events.
  std::function<void()> on_news = [] {};
  std::function<void()> on_events = [] {};
  std::function<void(const std::string& node, const v1::AgentMessage::Forecast&)> on_forecast =
      [](const auto&...) {};

 private:
  struct Session {
    std::string node;
    std::string key_id;
    AgentSink* sink = nullptr;
    std::optional<uint64_t> run;  // from its Hello
    uint64_t stream = 0;
    std::deque<std::string> blobs_owed;
    // Hashes of the last that it was sent of each.
    size_t members = 0;
    size_t generation = 0;
    size_t freeze = 0;
  };
  // A node's sessions, or 0. A newcomer becomes the holder once its Hello is committed.
  struct Seat {
    Id holder = 0;
    Id newcomer = 0;
  };
  // A message that awaits the next commit, and then what is to come of it.
  struct Pending {
    Id id = 0;
    v1::AgentMessage message;
    std::vector<v1::ControllerMessage> replies;
    absl::Status refusal;
  };

  void Flush();
  absl::Status Record(Transaction& transaction, Pending& pending);
  absl::Status Hear(Transaction& transaction, v1::NodeRecord& node, Pending& pending);
  void Reply(Pending& pending);
  absl::Status Serve(Session& session, const v1::AgentMessage::Fetch& fetch);
  static absl::Status SendBlobs(const Snapshot& snapshot, Session& session);
  void Close(Id id, const absl::Status& reason);
  Seat SeatOf(string_view node) const;

  // In sessions_updates.cc.
  // Adds the members of the node's firewall and its assignment, unless the session has them.
  absl::Status AddNews(const Snapshot& snapshot, const v1::FleetRecord& fleet,
                       const v1::NodeRecord& node, Session& session,
                       std::vector<v1::ControllerMessage>& messages);
  absl::StatusOr<v1::ControllerMessage> WelcomeOf(const Snapshot& snapshot,
                                                  const v1::FleetRecord& fleet,
                                                  const v1::NodeRecord& node, Session& session);
  // Sends those of them that are ours whatever they lack, or closes their streams.
  void Update(const std::vector<std::string>& nodes);
  absl::Status Update(const Snapshot& snapshot, const v1::FleetRecord& fleet,
                      const std::string& node);
  // Some node's labels or addresses have changed, so all may soon need their members anew.
  void RenewMembers();

  Store& store_;
  Revisions& revisions_;
  Replicas& replicas_;
  const Clock& clock_;
  ScopedExecutor executor_;
  Log& log_;

  Roster roster_{revisions_};
  bool members_due_ = false;
  std::set<std::string> with_new_facts_;  // which may have given them a firewall
  Id last_id_ = 0;
  std::map<Id, Session> sessions_;
  std::map<std::string, Seat, std::less<>> seats_;
  std::vector<Pending> batch_;
  absl::Status store_status_;
};

}  // namespace lockstep
