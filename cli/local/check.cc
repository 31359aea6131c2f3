#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "cli/common/console.h"
#include "cli/common/heap.h"
#include "cli/common/output_file.h"
#include "cli/local/commands.h"
#include "cli/local/target.h"
#include "core/base/clock.h"
#include "core/base/enum_names.h"
#include "core/base/status.h"
#include "core/evidence/html_check.h"
#include "core/report/results.h"
#include "core/stack/facts.h"

namespace lockstep {
namespace {

struct Options {
  TargetOptions target;
  bool diff = false;
  bool nhc = false;
  std::string html;
};

// For a scheduler to show beside a drained node: the worst result, and how many more there are.
std::string Reason(v1::State state, const std::vector<v1::Result>& results) {
  const auto worst = std::ranges::find(results, state, &v1::Result::state);
  if (InOrder(state) || worst == results.end()) return "lockstep: " + NameOf(state);
  const std::string why = worst->detail().empty()
                              ? absl::StrCat(worst->observed(), ", not ", worst->expected())
                              : absl::StrJoin(Lines(worst->detail()), "; ");
  const auto more = std::ranges::count_if(results, std::not_fn(InOrder), &v1::Result::state) - 1;
  const std::string line =
      absl::StrCat("lockstep: ", worst->id(), " is ", NameOf(state), ": ", why);
  return Abbreviate(Printable(line), 200) +
         (more > 0 ? absl::StrCat(" (and ", more, " more)") : "");
}

std::string Examined(const Host& host, const std::string& root) {
  if (host.kind() == HostKind::kLive) return "The running machine";
  return (host.kind() == HostKind::kImage ? "The image at " : "The capture at ") + root;
}

absl::Status WriteHtml(const Options& options, LocalSurvey& local,
                       const std::vector<v1::Result>& results) {
  const Host& host = local.machine().host();
  const LocalCheck check = {.time = SystemClock().Now(),
                            .node = local.node(),
                            .examined = Examined(host, options.target.root),
                            .manifests = options.target.paths,
                            .facts = GatherFacts(host),
                            .state = local.State(results),
                            .summary = local.Summary(results),
                            .results = results};
  return WriteOutputFile(options.html, RenderHtml(check));
}

absl::StatusOr<ExitCode> Check(const Options& options) {
  if (options.nhc && (options.target.json || options.diff))
    return absl::InvalidArgumentError("--nhc prints one line; drop -o json and --diff");
  // A health check runs again and again beside jobs, whose pages may be moved to make a huge one.
  if (!options.nhc) TuneHeapForShortRun();
  Progress silent;
  ASSIGN_OR_RETURN(std::unique_ptr<LocalSurvey> taken, LocalSurvey::Take(options.target, silent));
  // The process is about to end, and freeing a large survey would take a tenth of its time.
  static LocalSurvey* local = nullptr;
  local = taken.release();
  const std::vector<v1::Result> results = local->Results();
  if (options.nhc) {
    // A scheduler would take the status of 0 for a clean bill of health, and lift its drain.
    if (results.empty())
      return absl::NotFoundError("no setting applies to this node; name a file, or give --label");
    PrintResult(Reason(local->State(results), results) + "\n");
  } else if (options.target.json) {
    PrintResult(Dump(NodeToJson(local->node(), local->State(results), results)));
  } else {
    const Palette palette = OutputPalette();
    if (!results.empty()) PrintResult(RenderResults(results, palette, options.diff) + "\n");
    PrintResult(palette.Paint(local->Summary(results), ColourOf(local->State(results))) + "\n");
  }
  if (!options.html.empty()) RETURN_IF_ERROR(WriteHtml(options, *local, results));
  return ExitCodeOf(local->State(results));
}

}  // namespace

void DeclareCheck(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command =
      program.Subcommand("check", "Show how this machine differs from manifests; change nothing");
  options->target.Declare(command);
  command.Flag("--diff", options->diff, "Show how files' contents differ")
      .Flag("--nhc", options->nhc, "Print one line of reason, as a node health check")
      .Option("--html", "FILE", options->html, "Also write every result as a page that prints")
      .Examples({"lockstep check h100.yaml", "lockstep check h100.yaml --html gpu-01.html",
                 "lockstep check manifests/ --label role=training -o json",
                 "lockstep check h100.yaml --root sosreport-gpu-01/",
                 "lockstep check h100.yaml --bmc https://bmc-01 --bmc-ca ca.pem"})
      .Runs([options] { return Check(*options); });
}

}  // namespace lockstep
