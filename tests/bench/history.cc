// Fills a database for the benchmark of reports. Played nodes speak to a real controller: each has
// one setting drift and be repaired every day, so that every third event opens a row of the report.

#include <deque>
#include <iostream>

#include "controller/fleet/fleet.h"
#include "controller/store/sql_store.h"
#include "core/base/status.h"
#include "core/manifest/revision.h"
#include "core/program/command.h"

namespace lockstep {
namespace {

constexpr absl::Duration kDay = absl::Hours(24);

struct Flags {
  std::string database;
  std::string manifests;
  uint32_t nodes = 10'000;
  uint32_t days = 34;
};

// Runs no timers: their steps would take hours, and record nothing.
class Stage final : public Clock, public Executor, public Log {
 public:
  absl::Time Now() const override { return now; }
  void PostAfter(absl::Duration delay, Task task) override {
    if (delay == absl::ZeroDuration()) tasks_.push_back(std::move(task));
  }
  void Write(Severity severity, string_view message) override {
    if (severity != Severity::kInfo) std::cerr << message << "\n";
  }
  void Run() {
    for (; !tasks_.empty(); tasks_.pop_front()) tasks_.front()();
  }

  absl::Time now;

 private:
  std::deque<Task> tasks_;
};

class PlayedNode final : public AgentSink {
 public:
  PlayedNode(Fleet& fleet, uint32_t number) : fleet_(fleet), number_(number) {}

  absl::Status Join() {
    v1::CreateTokenRequest request;
    const std::string name = absl::StrCat("gpu", absl::Dec(number_, absl::kZeroPad5));
    request.set_node(name);
    request.set_lifetime_seconds(3600);
    ASSIGN_OR_RETURN(const std::string secret, fleet_.tokens().Create("admin", request));
    RETURN_IF_ERROR(fleet_.members().Enrol(secret, name, name).status());
    ASSIGN_OR_RETURN(session_, fleet_.sessions().Attach(name, name, *this));
    v1::AgentMessage message;
    message.mutable_hello()->set_run(1);
    message.mutable_hello()->set_interval_seconds(24 * 3600);
    fleet_.sessions().Receive(session_, std::move(message));
    return absl::OkStatus();
  }

  void LiveDay(uint32_t day) {
    v1::AgentMessage message;
    if (day == 0) TellFacts(message);
    const std::string id = absl::StrCat("packages[libexample", (number_ + day) % 40, "]");
    const std::string wrong = absl::StrCat("2.", 22 + day, ".", number_ % 9, "-1+cuda12.4");
    v1::Result result;
    result.set_id(id);
    result.set_state(v1::STATE_DRIFTED);
    result.set_expected("2.21.5-1+cuda12.4");
    result.set_observed(wrong);
    result.set_detail("installed " + wrong + ", and not held");
    result.set_source("h100-training.yaml:17");
    result.set_mode(v1::MODE_ENFORCE);
    *AddEvent(message, 9).mutable_results()->add_changed() = result;

    v1::Repair& repair = *AddEvent(message, 1).mutable_repair();
    repair.set_id(id);
    repair.set_summary("install and hold " + result.expected());
    repair.set_before(wrong);
    repair.set_after(result.expected());
    repair.set_outcome(v1::Repair::OUTCOME_DONE);

    result.set_state(v1::STATE_OK);
    result.set_observed(result.expected());
    result.clear_detail();
    *AddEvent(message, 0).mutable_results()->add_changed() = result;
    message.mutable_report()->mutable_sent()->set_seconds(kSent);
    *message.mutable_report()->mutable_pass()->mutable_generation() = generation_;
    fleet_.sessions().Receive(session_, std::move(message));
  }

 private:
  static constexpr int64_t kSent = 1'800'000'000;

  void Send(const v1::ControllerMessage& message) override {
    if (message.has_assignment()) generation_ = message.assignment().generation();
  }
  void Close(const absl::Status& reason) override { std::cerr << reason << "\n"; }

  v1::Event& AddEvent(v1::AgentMessage& message, int64_t age_seconds) {
    v1::Event& event = *message.mutable_report()->add_events();
    event.mutable_id()->set_run(1);
    event.mutable_id()->set_sequence(++sequence_);
    event.mutable_time()->set_seconds(kSent - age_seconds);
    return event;
  }

  void TellFacts(v1::AgentMessage& message) {
    auto& facts = *AddEvent(message, 0).mutable_status()->mutable_facts();
    facts["driver"] = number_ % 7 == 0 ? "570.211.01" : "550.163.01";
    facts["cuda"] = "12.4";
    facts["kernel"] = absl::StrCat("6.8.0-", 50 + number_ % 3, "-generic");
    facts["firmware.bios"] = absl::StrCat("2.", number_ % 2);
    for (int i = 0; i < 30; ++i) facts[absl::StrCat("hardware.part", i)] = "as it was delivered";
    AddEvent(message, 0).mutable_results()->set_complete(true);
  }

  Fleet& fleet_;
  const uint32_t number_;
  Sessions::Id session_ = 0;
  v1::Generation generation_;
  uint64_t sequence_ = 0;
};

absl::StatusOr<ExitCode> Fill(const Flags& flags) {
  Stage stage;
  stage.now = SystemClock().Now() - flags.days * kDay;
  ASSIGN_OR_RETURN(const auto store, OpenSqliteStore(flags.database));
  Fleet fleet(*store, nullptr, stage, stage, stage);

  Diagnostics diagnostics;
  const Revision revision = Seal(LoadLayers({flags.manifests}, /*keep_match=*/true, diagnostics));
  RETURN_IF_ERROR(diagnostics.ToStatus());
  v1::PublishRequest request;
  request.set_index(revision.index);
  RETURN_IF_ERROR(fleet.publisher().Publish("admin", request, revision.blobs).status());

  std::deque<PlayedNode> nodes;
  for (uint32_t i = 0; i < flags.nodes; ++i) RETURN_IF_ERROR(nodes.emplace_back(fleet, i).Join());
  stage.Run();
  for (uint32_t day = 0; day < flags.days; ++day, stage.now += kDay) {
    for (PlayedNode& node : nodes) node.LiveDay(day);
    stage.Run();
  }
  return kExitInOrder;
}

void Declare(Command& program) {
  const auto flags = std::make_shared<Flags>();
  program.Option("database", "FILE", flags->database, "To make")
      .Required()
      .Option("manifests", "PATH", flags->manifests, "To publish")
      .Required()
      .Option("--nodes", "N", flags->nodes, "Default 10000")
      .Option("--days", "N", flags->days, "Default 34")
      .Runs([flags] { return Fill(*flags); });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "lockstep-bench-history",
                              "Fills a controller's database.", lockstep::Declare);
}
