#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "controller/fleet/liaison.h"
#include "controller/fleet/sessions.h"
#include "controller/fleet/store_witness.h"
#include "proto/operator.pb.h"

namespace lockstep {

// Runs the rules of controller/rollout on the store. Each step is one transaction, which checks the
// budgets and takes the slots. Only then do agents, the scheduler and the webhook hear of it.
//
// Of several controllers, only the leader takes steps. Another stores an operator's edit, and
// leaves the step to the leader.
class Rollouts {
 public:
  // A change of the scene, before its step. It may store more in the same transaction.
  using Edit = absl::FunctionRef<absl::Status(rollout::Scene&, Transaction&, StoreWitness&)>;

  Rollouts(Store& store, Revisions& revisions, Sessions& sessions, Replicas& replicas,
           Outside* outside, const Clock& clock, Executor& executor, Log& log);

  // If `edit` fails, nothing happens. It may change which revision's policy holds.
  absl::StatusOr<v1::RolloutStatus> Step(Edit edit);
  // Has a step follow soon.
  void Wake();

  // From another controller.
  void Read(const v1::Letter& letter);
  // After controllers have come or gone.
  void Regroup();

  absl::StatusOr<v1::RolloutStatus> Status();
  absl::StatusOr<v1::RolloutStatus> Steer(string_view actor, const v1::SteerRequest& request);

  // Called after a step that may have given BMCs something to do.
  std::function<void()> on_change = [] {};

 private:
  struct Sent {
    uint64_t stream = 0;
    uint64_t order = 0;
    absl::Time time;
  };

  void Tick();
  void StepAlone();
  absl::Status LoadPolicy(const Snapshot& snapshot, const std::string& revision);
  absl::Status Save(rollout::Scene& scene, const v1::FleetRecord& before, Transaction& transaction);
  absl::Status EraseUnneededSecrets(const rollout::Scene& scene, Transaction& transaction);
  void Announce(const rollout::Scene& scene, const v1::FleetRecord& before);
  void Drive(const rollout::Scene& scene);
  void SendOrder(const v1::NodeRecord& node, const rollout::Scene& scene);
  v1::RolloutStatus Describe(const rollout::Scene& scene) const;

  Store& store_;
  Revisions& revisions_;
  Sessions& sessions_;
  Replicas& replicas_;
  const Clock& clock_;
  ScopedExecutor executor_;
  Log& log_;
  Liaison liaison_;

  rollout::Policy policy_;
  std::string policy_revision_;
  // The revisions and the secrets' blobs, when the others were last erased.
  std::optional<std::array<std::set<std::string>, 2>> in_use_;
  std::map<std::string, Sent> sent_;  // by node
  absl::Time awake_since_;
  absl::Time last_step_ = absl::InfinitePast();
  absl::Time next_expiry_ = absl::InfiniteFuture();  // of a waiver
  absl::Duration step_cost_;
  uint64_t led_as_ = 0;  // this controller's id when it last took the lead
  bool woken_ = false;
  bool busy_ = true;
  absl::Status status_;  // of the last step that nobody waited for
};

// Those that some node has, is to get, or may go back to.
std::set<std::string> RevisionsInUse(const rollout::Scene& scene);

// Of a revision's fleet document. `uploaded` is searched before the store.
absl::StatusOr<rollout::Policy> PolicyOf(const Snapshot& snapshot, const OpenRevision& revision,
                                         const Blobs& uploaded = {});

}  // namespace lockstep
