// Two controllers on one store, of which the first can be paused.

#include "tests/unit/fleet/fleet_fixture.h"

namespace lockstep {
namespace {

constexpr const char* kSite = "{name: site, files: {/etc/motd: {content: hello}}}";

class PausableExecutor final : public Executor {
 public:
  explicit PausableExecutor(Executor& real) : real_(real) {}

  void PostAfter(absl::Duration delay, Task task) override {
    real_.PostAfter(delay,
                    [this, task = std::move(task)] { paused_ ? held_.push_back(task) : task(); });
  }
  void Pause() { paused_ = true; }
  void Resume() {
    paused_ = false;
    for (const Task& task : std::exchange(held_, {})) task();
  }

 private:
  Executor& real_;
  bool paused_ = false;
  std::vector<Task> held_;
};

// The fixture's own controller is the second.
class ReplicasTest : public FleetTest {
 protected:
  ReplicasTest() {
    first_.replicas().Introduce("first", {"first:7443"});
    first_.replicas().Join();
    fleet_->replicas().Introduce("second", {"second:7443"});
    fleet_->replicas().Join();
    Settle();
  }

  void Settle() { time_.Advance(absl::Seconds(2)); }
  Peer& ConnectToFirst(const std::string& node) {
    Peer& peer = peers_.emplace_back();
    peer.id = first_.sessions().Attach(node, "key of " + node, peer).value();
    v1::AgentMessage message;
    message.mutable_hello()->set_run(1);
    first_.sessions().Receive(peer.id, message);
    Settle();
    return peer;
  }
  absl::Status PublishAtFirst() {
    const Revision revision = Load(kSite);
    v1::PublishRequest request;
    request.set_index(revision.index);
    return first_.publisher().Publish("admin", request, revision.blobs).status();
  }

  PausableExecutor executor_{time_};
  Fleet first_{store_, validator_, time_, executor_, log_};
};

TEST_F(ReplicasTest, OneLeadsAndBothKnowEveryAddress) {
  EXPECT_TRUE(first_.replicas().leads());
  EXPECT_FALSE(fleet_->replicas().leads());
  EXPECT_THAT(fleet_->replicas().Addresses(), testing::ElementsAre("second:7443", "first:7443"));
  first_.replicas().Leave();
  executor_.Pause();
  Settle();
  EXPECT_TRUE(fleet_->replicas().leads());
}

TEST_F(ReplicasTest, AFollowerLeavesTheStepToTheLeaderAndPassesItOn) {
  const Peer& peer = Join("a");
  executor_.Pause();
  ASSERT_TRUE(Publish(kSite).ok());
  Settle();
  EXPECT_EQ(peer.assignment.index(), "");
  executor_.Resume();
  Settle();
  EXPECT_EQ(peer.assignment.index(), Load(kSite).index);
}

TEST_F(ReplicasTest, APausedLeaderIsReplacedAndCanThenDoNothing) {
  const Peer& peer = Join("a");
  const ShouldStop deposed = first_.replicas().WhenDeposed();
  executor_.Pause();
  time_.Advance(absl::Seconds(8));
  EXPECT_FALSE(fleet_->replicas().leads());
  EXPECT_FALSE(deposed());
  time_.Advance(absl::Seconds(4));
  EXPECT_TRUE(fleet_->replicas().leads());

  ASSERT_TRUE(first_.replicas().leads()) << "as far as it knows";
  const auto nothing = [](Transaction&) { return absl::OkStatus(); };
  EXPECT_TRUE(absl::IsAborted(FencedStore(store_, first_.replicas()).Write(nothing)));
  EXPECT_TRUE(FencedStore(store_, fleet_->replicas()).Write(nothing).ok());
  ASSERT_TRUE(PublishAtFirst().ok());
  EXPECT_EQ(Look("a").record().revision(), "");

  executor_.Resume();
  Settle();
  EXPECT_TRUE(deposed());
  EXPECT_FALSE(first_.replicas().leads());
  EXPECT_EQ(peer.assignment.index(), Load(kSite).index);
}

TEST_F(ReplicasTest, WhatALeaderStoredJustBeforeItDiedStillReachesTheAgents) {
  const Peer& peer = Join("a");
  executor_.Pause();
  ASSERT_TRUE(PublishAtFirst().ok());
  Settle();
  ASSERT_NE(Look("a").record().revision(), "");
  EXPECT_EQ(peer.assignment.index(), "");
  time_.Advance(absl::Seconds(12));
  EXPECT_EQ(peer.assignment.index(), Load(kSite).index);
}

TEST_F(ReplicasTest, ANodeHasOneStreamAndIsAwayOnceItsControllerIs) {
  const Peer& older = Join("a");
  const Peer& newer = ConnectToFirst("a");
  EXPECT_TRUE(older.closed);
  EXPECT_FALSE(newer.closed);
  EXPECT_TRUE(Look("a").connected());
  executor_.Pause();
  time_.Advance(absl::Seconds(12));
  EXPECT_FALSE(Look("a").connected());
}

TEST_F(ReplicasTest, AKeyThatIsRevokedElsewhereStoresNothingMore) {
  Peer& peer = Join("a");
  executor_.Pause();
  v1::CreateTokenRequest request = TokenFor("a");
  request.set_replaces(true);
  const std::string secret = first_.tokens().Create("admin", request).value();
  ASSERT_TRUE(first_.members().Enrol(secret, "a", "a new key").ok());
  Say(peer, ResultReport(1, 1, "x", v1::STATE_OK));
  EXPECT_TRUE(absl::IsUnauthenticated(peer.closed.value_or(absl::OkStatus())));
  EXPECT_EQ(peer.acknowledged, 0);
}

TEST_F(ReplicasTest, OneLeadsAgainAfterTheDatabaseWasAway) {
  const Peer& peer = Join("a");
  store_.full = true;
  time_.Advance(absl::Seconds(3));
  EXPECT_FALSE(peer.closed);
  EXPECT_FALSE(first_.replicas().leads());
  store_.full = false;
  time_.Advance(absl::Seconds(4));
  EXPECT_NE(first_.replicas().leads(), fleet_->replicas().leads());
  EXPECT_EQ(first_.replicas().All().size(), 2);
  EXPECT_TRUE(first_.sessions().IsConnected("a"));
}

TEST_F(ReplicasTest, OneThatIsLongWithoutTheDatabaseLetsItsAgentsGo) {
  const Peer& peer = Join("a");
  store_.full = true;
  time_.Advance(absl::Seconds(9));
  EXPECT_TRUE(fleet_->replicas().cut_off());
  EXPECT_TRUE(peer.closed);
}

TEST_F(ReplicasTest, WhatWaitedDuringAPauseIsDroppedIfItsAgentHasMovedOn) {
  Enrol("a");
  const Peer& older = ConnectToFirst("a");
  executor_.Pause();
  first_.sessions().Receive(older.id, ResultReport(1, 1, "x", v1::STATE_OK));
  Connect("a");
  executor_.Resume();
  EXPECT_TRUE(older.closed);
  EXPECT_TRUE(Look("a").record().tally().empty());
}

TEST(Mandate, OnceLapsedCannotBeExtended) {
  const absl::Duration later = Mandate::Uptime() + absl::Hours(1);
  Mandate running(later);
  EXPECT_TRUE(running.Extend(later));
  EXPECT_FALSE(running.HasLapsed());
  Mandate over(Mandate::Uptime());
  EXPECT_FALSE(over.Extend(later));
  EXPECT_TRUE(over.HasLapsed());
}

}  // namespace
}  // namespace lockstep
