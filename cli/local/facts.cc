#include "cli/adoption/facts.h"

#include <nlohmann/json.hpp>

#include "cli/common/console.h"
#include "cli/fleet/one_node.h"
#include "cli/local/commands.h"
#include "core/base/status.h"
#include "core/report/results.h"
#include "core/stack/facts.h"
#include "plugins/capture.h"

namespace lockstep {
namespace {

struct FactsOptions {
  std::string node;
  std::string root;
  bool json = false;
};

void PrintFacts(const std::string& node, const Facts& facts, const Facts& parts, bool json) {
  if (json) return PrintResult(Dump({{"node", node}, {"facts", facts}, {"parts", parts}}));
  Table fact_table({"FACT", "VALUE"});
  for (const bool basic : {true, false}) {
    for (const auto& [key, value] : facts) {
      if (IsBasicFact(key) == basic && !RepeatsBasicFact(key)) fact_table.Add({key, value});
    }
  }
  PrintResult(fact_table.Render(OutputPalette()));
  if (parts.empty()) return;
  Table part_table({"PART", "SERIAL NUMBER"});
  for (const auto& [place, serial] : parts) part_table.Add({place, serial});
  PrintResult("\n" + part_table.Render(OutputPalette()));
}

absl::StatusOr<ExitCode> RunFacts(const FactsOptions& options, const std::string& config) {
  if (options.node.empty()) {
    Progress silent;
    ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine,
                     OpenMachine(options.root.empty() ? "/" : options.root, silent));
    const Host& host = machine->host();
    const Capture capture = CaptureWithPlugins(host);
    PrintFacts(HostnameOf(host.files()), AllFacts(GatherFacts(host), capture),
               {capture.parts.begin(), capture.parts.end()}, options.json);
    return kExitInOrder;
  }
  if (!options.root.empty()) return absl::InvalidArgumentError("give a node or --root, not both");
  ASSIGN_OR_RETURN(const auto client, Client::Connect(config));
  ASSIGN_OR_RETURN(const v1::Node node, FetchNode(*client, options.node));
  const auto& parts = node.record().status().parts();
  PrintFacts(options.node, FactsOf(node), {parts.begin(), parts.end()}, options.json);
  return WarnIfOutOfDate(node);
}

}  // namespace

void DeclareFacts(Command& program, const ConfigPath& config) {
  const auto options = std::make_shared<FactsOptions>();
  program.Subcommand("facts", "Show what this machine or a node is, and its parts' serial numbers")
      .Option("node", "NODE", options->node, "Ask the controller about this node")
      .Option("--root", "DIR", options->root, "In the place of NODE, read this image or capture")
      .JsonFlag(options->json)
      .Examples({"sudo lockstep facts", "lockstep facts gpu-17 -o json"})
      .Runs([options, config] { return RunFacts(*options, *config); });
}

}  // namespace lockstep
