#include "cli/local/target.h"

#include <algorithm>
#include <filesystem>

#include "cli/common/console.h"
#include "core/base/descriptor.h"
#include "core/base/enum_names.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/manifest/revision.h"
#include "core/manifest/secrets.h"
#include "core/report/join.h"
#include "core/report/results.h"
#include "core/report/states.h"
#include "core/stack/facts.h"
#include "plugins/plugins.h"

namespace lockstep {
namespace {

// One that is missing leaves its setting unknown, if that applies here at all.
absl::Status AddSecrets(const std::string& folder, LayerSet& set) {
  if (std::error_code error; !std::filesystem::is_directory(folder, error))
    return absl::NotFoundError(absl::StrCat("--secrets takes a folder, and ", folder, " is none"));
  for (const v1::Layer& layer : set.layers) {
    for (const std::string& name : SecretsOf(layer)) {
      absl::StatusOr<std::string> value = ReadNamedFile(JoinPath(folder, name), kLargestSecret);
      if (absl::IsNotFound(value.status())) continue;
      ASSIGN_OR_RETURN(set.attachments[SecretKey(name)], std::move(value));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void TargetOptions::DeclareOptions(Command& command) {
  command
      .Option("--root", "DIR", root, "Work on this image or capture instead of the running machine")
      .Option("--label", "KEY=VALUE", labels, "A label by which a directory's layers are chosen")
      .Option("--node", "NAME", node, "The node's name (default: its host name)")
      .Option("--secrets", "DIR", secrets, "Holds a file for each secret that the manifests name")
      .JsonFlag(json);
}

void TargetOptions::Declare(Command& command) {
  command
      .Option("paths", "PATH", paths, "Manifest files, which always apply, or directories of them")
      .Required();
  DeclareOptions(command);
  bmc.Declare(command);
}

absl::StatusOr<Target> Target::Open(const TargetOptions& options, Progress& progress) {
  ASSIGN_OR_RETURN(const Labels labels, ParseLabels(options.labels));
  ASSIGN_OR_RETURN(std::unique_ptr<Machine> machine, OpenMachine(options.root, progress));
  std::string node = options.node.empty() ? HostnameOf(machine->host().files()) : options.node;

  Diagnostics diagnostics;
  LayerSet set = LoadLayers(options.paths, /*keep_match=*/false, diagnostics);
  if (!options.secrets.empty()) RETURN_IF_ERROR(AddSecrets(options.secrets, set));
  std::optional<Desired> desired;
  if (!diagnostics.has_errors()) {
    const bool needs_facts =
        std::ranges::any_of(set.layers, [](const auto& layer) { return !layer.when().empty(); });
    const Facts facts = needs_facts ? GatherFacts(machine->host()) : Facts();
    desired = MergeFor(set.layers, set.attachments, node, labels, facts, diagnostics);
  }
  if (desired) Validate(*desired, diagnostics);
  RETURN_IF_ERROR(ShowDiagnostics(diagnostics));
  return Target{std::move(machine), std::move(node), std::move(desired).value_or(Desired())};
}

absl::StatusOr<std::unique_ptr<LocalSurvey>> LocalSurvey::Take(const TargetOptions& options,
                                                               Progress& progress) {
  ASSIGN_OR_RETURN(Target target, Target::Open(options, progress));
  ASSIGN_OR_RETURN(const std::optional<BmcAccess> access, options.bmc.Access());
  std::optional<LocalBmc> bmc;
  if (access && NeedsBmc(target.desired)) {
    bmc.emplace(*access, *target.machine, target.desired, options.bmc.retry);
    bmc->Audit();
  }
  return std::make_unique<LocalSurvey>(std::move(target), std::move(bmc));
}

LocalSurvey::LocalSurvey(Target target, std::optional<LocalBmc> bmc)
    : machine_(std::move(target.machine)),
      node_(std::move(target.node)),
      managed_(!target.desired.layers.empty()),
      survey_(std::move(target.desired), AllPlugins(), machine_->host(), Survey::Watching::kNo),
      bmc_(std::move(bmc)) {
  survey_.Assess(survey_.All());
}

std::vector<v1::Result> LocalSurvey::Results() {
  // An image skips its hardware, but a BMC is a real machine's: there, no evidence is unknown.
  const bool is_image = machine_->host().kind() == HostKind::kImage;
  std::vector<v1::Result> results;
  for (const Survey::Item* item : survey_.All()) {
    v1::Result host = ResultOf(*item);
    const v1::Result* seen = bmc_ ? bmc_->ResultOf(item->goal.id) : nullptr;
    results.push_back(seen != nullptr ? Join(is_image ? nullptr : &host, seen) : std::move(host));
  }
  return results;
}

std::vector<PlannedChange> LocalSurvey::Plan() {
  std::vector<PlannedChange> plan = Preview(survey_);
  if (!bmc_) return plan;
  for (const v1::Repair& change : bmc_->changes()) plan.push_back({.repair = change});
  return plan;
}

v1::State LocalSurvey::State(const std::vector<v1::Result>& results) const {
  if (!managed_) return v1::STATE_UNMANAGED;
  const v1::State state = NodeState(results);
  // The host cannot see what is staged for its next boot.
  return bmc_ && bmc_->Failed() ? Worse(state, v1::STATE_UNKNOWN) : state;
}

std::string LocalSurvey::Summary(const std::vector<v1::Result>& results) const {
  if (!managed_) return node_ + " is unmanaged: no layer matches it; give its labels with --label";
  std::vector<v1::State> states;
  states.reserve(results.size());
  for (const v1::Result& result : results) states.push_back(result.state());
  return absl::StrCat(node_, " is ", NameOf(State(results)), ": ",
                      states.empty() ? "nothing is declared" : Tally(states),
                      bmc_ && bmc_->Failed() ? ", with no evidence from its BMC" : "");
}

}  // namespace lockstep
