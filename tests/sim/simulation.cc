#include "tests/sim/simulation.h"

#include <algorithm>

#include "controller/store/sql_store.h"
#include "core/base/enum_names.h"
#include "core/manifest/revision.h"
#include "plugins/plugins.h"

namespace lockstep::sim {

Simulation::Simulation() : store_(OpenSqliteStore(":memory:").value()) { StartController(); }

Node& Simulation::AddNode(const std::string& name, const Labels& labels,
                          const AgentOptions& options) {
  v1::CreateTokenRequest request;
  request.set_node(name);
  request.set_lifetime_seconds(3600);
  request.mutable_labels()->insert(labels.begin(), labels.end());
  const std::string secret = controller().tokens().Create("admin", request).value();
  Node& node = nodes_.emplace_back(controller().members().Enrol(secret, name, name).value(),
                                   network_, time_);
  node.options = options;
  node.StartAgent();
  return node;
}

void Simulation::KillController() {
  network_.controller.reset();
  for (Node& node : nodes_) node.CutLink();
}

void Simulation::StartController() {
  KillController();
  network_.controller = std::make_shared<Fleet>(*store_, Validate, time_, time_, log_, &outside_);
}

void Simulation::Publish(string_view yaml, const Attachments& attachments) {
  std::ignore = Publish(yaml, {}, attachments).value();
}

absl::StatusOr<v1::Preview> Simulation::Publish(string_view yaml, v1::PublishRequest request,
                                                const Attachments& attachments) {
  const Revision revision = Seal(ManifestsOf(yaml, attachments));
  request.set_index(revision.index);
  request.set_prune(true);
  return controller().publisher().Publish("admin", request, revision.blobs);
}

v1::Node Simulation::View(const std::string& node) {
  v1::ListNodesRequest request;
  request.add_nodes(node);
  request.set_results(v1::ListNodesRequest::RESULTS_ALL);
  return controller().views().ListNodes(request).value().nodes(0);
}

std::string Simulation::State(const std::string& node, const std::string& id) {
  return NameOf(id.empty() ? View(node).state() : Result(node, id).state());
}

v1::Result Simulation::Result(const std::string& node, const std::string& id) {
  const v1::Node view = View(node);
  const auto found = std::ranges::find(view.results(), id, &v1::Result::id);
  return found == view.results().end() ? v1::Result() : *found;
}

std::vector<v1::HistoryEntry> Simulation::History(const std::string& node) {
  std::vector<v1::HistoryEntry> entries;
  v1::ListHistoryRequest request;
  request.add_nodes(node);
  request.set_limit(1000);
  while (true) {
    const v1::History page = controller().views().ListHistory(request).value();
    if (page.entries().empty()) break;
    entries.insert(entries.end(), page.entries().begin(), page.entries().end());
    request.set_before(entries.back().number());
  }
  std::ranges::reverse(entries);
  return entries;
}

}  // namespace lockstep::sim
