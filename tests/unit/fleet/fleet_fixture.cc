#include "tests/unit/fleet/fleet_fixture.h"

#include <filesystem>
#include <fstream>

#include "controller/store/sql_store.h"
#include "core/base/status.h"

namespace lockstep {

FillableStore::FillableStore() : real_(OpenSqliteStore(":memory:").value()) {}

absl::Status FillableStore::Read(absl::FunctionRef<absl::Status(const Snapshot&)> read) {
  return real_->Read(read);
}

absl::Status FillableStore::Write(absl::FunctionRef<absl::Status(Transaction&)> write) {
  return real_->Write([&](Transaction& transaction) {
    RETURN_IF_ERROR(write(transaction));
    if (full) return absl::ResourceExhaustedError("the disk is full");
    ++commits;
    return absl::OkStatus();
  });
}

void Peer::Send(const v1::ControllerMessage& message) {
  EXPECT_FALSE(closed);
  if (message.has_welcome()) committed = message.welcome().committed_sequence();
  if (message.has_assignment()) assignment = message.assignment();
  if (message.has_blob()) blobs[message.blob().digest()] = message.blob().data();
  if (message.has_acknowledged()) acknowledged = message.acknowledged().sequence();
}

void FleetTest::Restart() { fleet_.emplace(store_, validator_, time_, time_, log_); }

v1::CreateTokenRequest FleetTest::TokenFor(const std::string& node, const Labels& labels) {
  v1::CreateTokenRequest request;
  request.set_node(node);
  request.mutable_labels()->insert(labels.begin(), labels.end());
  request.set_lifetime_seconds(3600);
  return request;
}

void FleetTest::Enrol(const std::string& node, const Labels& labels) {
  const std::string secret = fleet_->tokens().Create("ana", TokenFor(node, labels)).value();
  ASSERT_EQ(fleet_->members().Enrol(secret, "localhost", "key of " + node).value(), node);
}

Peer& FleetTest::Connect(const std::string& node, uint64_t run, uint32_t schema_level) {
  Peer& peer = peers_.emplace_back();
  peer.id = fleet_->sessions().Attach(node, "key of " + node, peer).value();
  peer.run = run;
  v1::AgentMessage message;
  v1::AgentMessage::Hello& hello = *message.mutable_hello();
  hello.set_run(run);
  hello.set_boot_id(absl::StrCat("boot-", run));
  hello.set_schema_level(schema_level);
  hello.set_interval_seconds(static_cast<uint32_t>(absl::ToInt64Seconds(interval_)));
  Say(peer, message);
  return peer;
}

Peer& FleetTest::Join(const std::string& node, const Labels& labels) {
  Enrol(node, labels);
  return Connect(node);
}

Revision FleetTest::Load(const std::string& yaml) {
  std::string folder = testing::TempDir() + "manifests-XXXXXX";
  EXPECT_NE(mkdtemp(folder.data()), nullptr);
  std::ofstream(folder + "/site.yaml") << yaml;
  Diagnostics diagnostics;
  const LayerSet layers = LoadLayers({folder}, /*keep_match=*/true, diagnostics);
  std::filesystem::remove_all(folder);
  EXPECT_EQ(diagnostics.ToStatus(), absl::OkStatus());
  return Seal(layers);
}

absl::StatusOr<v1::Preview> FleetTest::Publish(const std::string& yaml,
                                               v1::PublishRequest request) {
  const Revision revision = Load(yaml);
  request.set_index(revision.index);
  return fleet_->publisher().Publish("ana", request, revision.blobs);
}

v1::AgentMessage FleetTest::ResultReport(uint64_t run, uint64_t sequence, const std::string& id,
                                         v1::State state) {
  v1::AgentMessage message;
  v1::Event& event = *message.mutable_report()->add_events();
  event.mutable_id()->set_run(run);
  event.mutable_id()->set_sequence(sequence);
  v1::Result& result = *event.mutable_results()->add_changed();
  result.set_id(id);
  result.set_state(state);
  result.set_mode(v1::MODE_ENFORCE);
  return message;
}

void FleetTest::Say(Peer& peer, v1::AgentMessage message) {
  fleet_->sessions().Receive(peer.id, std::move(message));
  time_.RunUntilIdle();
}

void FleetTest::Pass(Peer& peer, absl::Duration age) {
  v1::AgentMessage message;
  v1::Pass& pass = *message.mutable_report()->mutable_pass();
  *pass.mutable_generation() = peer.assignment.generation();
  pass.set_age_seconds(static_cast<uint32_t>(absl::ToInt64Seconds(age)));
  Say(peer, message);
}

v1::Node FleetTest::Look(const std::string& node) {
  v1::ListNodesRequest request;
  request.add_nodes(node);
  request.set_results(v1::ListNodesRequest::RESULTS_ALL);
  return fleet_->views().ListNodes(request).value().nodes(0);
}

std::vector<v1::HistoryEntry> FleetTest::History() {
  v1::ListHistoryRequest request;
  request.set_limit(1000);
  const v1::History history = fleet_->views().ListHistory(request).value();
  return {history.entries().rbegin(), history.entries().rend()};
}

}  // namespace lockstep
