// What a controller accepts from an agent, up to what it then shows and stores.

#include <google/protobuf/text_format.h>

#include "absl/strings/str_split.h"
#include "controller/fleet/fleet.h"
#include "controller/fleet/limits.h"
#include "controller/store/sql_store.h"
#include "core/pki/keys.h"
#include "core/report/results.h"
#include "tests/fuzz/target.h"
#include "tests/sim/manifests.h"
#include "tests/support/recording_log.h"
#include "tests/support/virtual_time.h"

namespace lockstep::fuzz {
namespace {

// Between the messages of one input.
constexpr string_view kBreak = "\xff\xfe\xff";

struct Sink final : AgentSink {
  void Send(const v1::ControllerMessage& /*message*/) override {}
  void Close(const absl::Status& /*reason*/) override {}
};

// Its one node has a change on its way.
void Prepare(Fleet& fleet) {
  static const Revision kRevision = Seal(sim::ManifestsOf(
      "name: a\nmode: enforce\ngpu: {driver: 550}\nfirewall: {allow: {all: {from: members}}}\n"
      "---\nname: b\nwhen: {os: rocky-9}\nmemlock: unlimited\n"));
  v1::CreateTokenRequest token;
  token.set_node("gpu-01");
  token.set_lifetime_seconds(60);
  Require(fleet.members().Enrol(fleet.tokens().Create("ana", token).value(), "", "key").ok(),
          "it enrols");
  v1::PublishRequest publish;
  publish.set_index(kRevision.index);
  Require(fleet.publisher().Publish("ana", publish, kRevision.blobs).ok(), "it is published");
}

void Stream(const std::string& input) {
  VirtualTime time;
  RecordingLog log;
  Sink sink;
  const std::unique_ptr<Store> store = OpenSqliteStore(":memory:").value();
  Fleet fleet(*store, nullptr, time, time, log);
  Prepare(fleet);
  const Sessions::Id id = fleet.sessions().Attach("gpu-01", "key", sink).value();
  const std::vector<std::string> messages = absl::StrSplit(input, absl::MaxSplits(kBreak, 12));
  for (const std::string& bytes : messages) {
    v1::AgentMessage message;
    if (!ParseAgentMessage(bytes, message).ok()) break;
    fleet.sessions().Receive(id, std::move(message));
    time.Advance(absl::Seconds(1));
    Require(fleet.sessions().store_status().ok(), "one agent cannot fail the batch of all");
  }

  v1::ListNodesRequest all;
  all.set_results(v1::ListNodesRequest::RESULTS_ALL);
  const v1::NodeList nodes = fleet.views().ListNodes(all).value();
  for (const v1::Node& node : nodes.nodes())
    RenderResults({node.results().begin(), node.results().end()}, Palette(), true);
  v1::ListHistoryRequest history;
  history.set_limit(100);
  Require(fleet.views().ListHistory(history).ok(), "the history can be read");
  Require(fleet.rollouts().Status().ok(), "rollouts go on");
}

std::string Script(const std::vector<std::string>& texts) {
  std::string input;
  for (const std::string& text : texts) {
    v1::AgentMessage message;
    Require(google::protobuf::TextFormat::ParseFromString(text, &message), text);
    absl::StrAppend(&input, input.empty() ? "" : kBreak, message.SerializeAsString());
  }
  return input;
}

}  // namespace

std::vector<Parser> MakeParsers() {
  const std::string hello = "hello {run: 1 boot_id: 'b' schema_level: 1 interval_seconds: 300}";
  const std::string generation =
      absl::StrCat("generation {epoch: ", absl::ToUnixSeconds(VirtualTime().Now()), " number: 2}");
  const std::string status =
      "report {sent {seconds: 9} events {id {run: 1 sequence: 1} time {seconds: 5} status {"
      "facts {key: 'os' value: 'rocky-9'} addresses: '192.0.2.7' parts {key: 'system' value: '7'}"
      "pause {until {seconds: 1} reason: 'r'}}}}";
  const std::string results =
      "report {events {id {run: 1 sequence: 2} results {complete: true removed: 'a' changed {"
      "id: 'gpu.driver' state: STATE_BLOCKED mode: MODE_ENFORCE detail: 'd' diff: '-a'}}}"
      "events {id {run: 1 sequence: 3} repair {id: 'memlock' outcome: OUTCOME_DONE}}}";
  const std::string standing = absl::StrCat(
      "report {pass {", generation, " age_seconds: 1} standing {", generation,
      " time {seconds: 7} need {disruption: DISRUPTION_REBOOT plan: 'p' ids: 'gpu.driver'}"
      "outcome {order: 1 kind: KIND_DONE} jobs: 'j'}}");
  const std::string gap =
      "report {events {id {run: 2 sequence: 9} gap {events: 3 from {seconds: 1} to {seconds: 2}}}}";
  return {
      {"stream",
       Stream,
       {Script({hello, "fetch {digests: 'a'}", "answer {" + generation + "}", status, results,
                standing}),
        Script({hello, gap, "answer {rejection: 'r' is_ahead: true}", "forecast {inquiry: 1}"})}},
      {"signing request",
       [](auto& pem) { VerifySigningRequest(pem).IgnoreError(); },
       {MakeSigningRequest(GenerateKey().value()).value()}},
  };
}

}  // namespace lockstep::fuzz
