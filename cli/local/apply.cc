#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/strip.h"
#include "cli/common/console.h"
#include "cli/local/commands.h"
#include "cli/local/plan_view.h"
#include "cli/local/target.h"
#include "cli/local/terminal_progress.h"
#include "core/base/agent_state.h"
#include "core/base/enum_names.h"
#include "core/base/status.h"
#include "core/engine/repair.h"
#include "core/report/results.h"

namespace lockstep {
namespace {

struct Options {
  TargetOptions target;
  bool yes = false;
  std::string allow;
  std::string lock_timeout = "2m";
};

// Tells of each change as it is made, and keeps the list.
class Narrator final : public Overseer {
 public:
  explicit Narrator(TerminalProgress& progress) : progress_(progress) {}

  void OnRepair(const v1::Repair& repair) override {
    progress_.Clear();
    PrintNote(absl::StrCat(NameOf(repair.outcome()), ": ", repair.summary()));
    changes_.push_back(ToJson(repair));
  }

  const Json& changes() const { return changes_; }

 private:
  TerminalProgress& progress_;
  Json changes_ = Json::array();
};

absl::StatusOr<RepairOrder> OrderOf(const Options& options) {
  RepairOrder order{.ignores_modes = true, .how_to_allow = "allow it with --allow "};
  if (options.allow == "restart") order.allowed = v1::DISRUPTION_RESTART;
  if (options.allow == "reboot") order.allowed = v1::DISRUPTION_REBOOT;
  if (options.lock_timeout != "0" && options.lock_timeout != "0s") {
    ASSIGN_OR_RETURN(order.lock_patience, ParseSpan(options.lock_timeout));
  }
  return order;
}

absl::Status AskFirst(LocalSurvey& local, const Options& options, TerminalProgress& progress) {
  const std::vector<PlannedChange> plan = local.Plan();
  progress.Clear();
  if (plan.empty()) return absl::OkStatus();
  std::cerr << RenderPlan(plan, local, Palette::For(STDERR_FILENO));
  return Confirm(
      absl::StrCat("Change ", local.node(),
                   options.allow.empty() ? ", sparing running jobs?" : ", even if jobs are hurt?"));
}

// Every node that boots the image would speak with one voice.
absl::Status CheckCarriesNoIdentity(const Host& host, const std::string& root) {
  const auto holds = [&](const char* path) {
    return host.files().Exists(absl::StrCat(kAgentStatePath, path));
  };
  if (host.kind() != HostKind::kImage || !(holds(kIdentityPath) || holds(kPendingKeyPath)))
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "nothing was changed, because this tree holds an enrolled agent's identity, which an image "
      "must not carry; move ",
      absl::StripSuffix(root, "/"), kAgentStatePath, " out of it"));
}

absl::StatusOr<ExitCode> Apply(const Options& options) {
  ASSIGN_OR_RETURN(const RepairOrder order, OrderOf(options));
  TerminalProgress progress;
  ASSIGN_OR_RETURN(const std::unique_ptr<LocalSurvey> local,
                   LocalSurvey::Take(options.target, progress));
  RETURN_IF_ERROR(CheckCarriesNoIdentity(local->machine().host(), options.target.root));
  if (!options.yes) RETURN_IF_ERROR(AskFirst(*local, options, progress));

  const SystemClock clock;
  Narrator narrator(progress);
  Repair(local->survey(), local->survey().All(), order,
         {local->machine(), clock, progress, narrator});
  if (LocalBmc* bmc = local->bmc()) {
    for (const v1::Repair& change : bmc->Repair(order.allowed == v1::DISRUPTION_REBOOT)) {
      narrator.OnRepair(change);
    }
  }
  progress.Clear();

  std::vector<v1::Result> results = local->Results();
  if (options.target.json) {
    Json json = NodeToJson(local->node(), local->State(results), results);
    json["changes"] = narrator.changes();
    PrintResult(Dump(json));
  } else {
    const Palette palette = OutputPalette();
    if (!results.empty()) PrintResult(RenderResults(results, palette, false) + "\n");
    const size_t made = std::ranges::count_if(
        narrator.changes(), [](const Json& change) { return change["outcome"] == "done"; });
    PrintResult(
        palette.Paint(absl::StrCat(local->Summary(results), "; ", Count(made, "change"), " made"),
                      ColourOf(local->State(results))) +
        "\n");
  }
  return ExitCodeOf(local->State(results));
}

}  // namespace

void DeclareApply(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command =
      program.Subcommand("apply", "Change this machine to meet manifests, whatever their mode");
  options->target.Declare(command);
  command.Flag("-y,--yes", options->yes, "Do not ask first")
      .Choice("--allow", {"restart", "reboot"}, options->allow,
              "Also make changes that could hurt running jobs; it never reboots")
      .Flag("--retry-bios", options->target.bmc.retry,
            "Stage again the BIOS values that did not hold")
      .Option("--lock-timeout", "TIME", options->lock_timeout,
              "How long to wait for dpkg's lock, or for another run (default: 2m)")
      .Examples({"lockstep apply h100.yaml", "lockstep apply h100.yaml --yes --allow restart",
                 "lockstep apply h100.yaml --yes --root image/",
                 "lockstep apply h100.yaml --bmc https://bmc-01 --bmc-ca ca.pem --allow reboot"})
      .Runs([options] { return Apply(*options); });
}

}  // namespace lockstep
