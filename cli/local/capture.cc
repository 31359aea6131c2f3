#include "plugins/capture.h"

#include "cli/adoption/draft.h"
#include "cli/adoption/facts.h"
#include "cli/common/console.h"
#include "cli/local/commands.h"
#include "core/base/enum_names.h"
#include "core/base/status.h"
#include "core/engine/survey.h"
#include "core/matrix/matrix.h"
#include "core/report/results.h"
#include "core/stack/facts.h"
#include "plugins/plugins.h"

namespace lockstep {
namespace {

struct CaptureOptions {
  std::string root = "/";
  std::string name = "captured";
};

// Leaves out what is not in order. One setting can bear on another, so it checks what remains anew.
absl::Status KeepWhatIsMet(const Host& host, Draft& draft) {
  const SystemClock clock;
  ASSIGN_OR_RETURN(const Validator validate, WithMatrix(Validate, clock));
  std::set<std::string> left_out;
  for (bool changed = true; std::exchange(changed, false);) {
    ASSIGN_OR_RETURN(Desired desired, draft.Vet(validate));
    Survey survey(std::move(desired), AllPlugins(), host, Survey::Watching::kNo);
    survey.Assess(survey.All());
    for (const Survey::Item* item : survey.All()) {
      const v1::Result result = ResultOf(*item);
      if (InOrder(result.state())) continue;
      draft.LeaveOut(result.id(),
                     absl::StrCat("it would be ", NameOf(result.state()), ": ", result.detail()));
      changed |= left_out.insert(result.id()).second;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ExitCode> RunCapture(const CaptureOptions& options) {
  Progress silent;
  ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(options.root, silent));
  const Capture capture = CaptureWithPlugins(machine->host());
  if (capture.values.empty()) {
    return absl::NotFoundError("nothing can be read of " + Quote(options.root) +
                               "; name the top of an image or a capture");
  }
  Draft draft(options.name, "", AllFacts({}, capture));
  RETURN_IF_ERROR(KeepWhatIsMet(machine->host(), draft));
  PrintResult(
      AsComments("Captured by `lockstep capture` from " + HostnameOf(machine->host().files())) +
      draft.Yaml());
  return kExitInOrder;
}

}  // namespace

void DeclareCapture(Command& program) {
  const auto options = std::make_shared<CaptureOptions>();
  program.Subcommand("capture", "Print a manifest that this machine meets; change nothing")
      .Option("--root", "DIR", options->root,
              "Read this image or capture instead of the running machine")
      .Option("--name", "NAME", options->name, "The layer's name (default: captured)")
      .Examples({"sudo lockstep capture > h100.yaml", "lockstep capture --root sosreport-gpu-01/"})
      .Runs([options] { return RunCapture(*options); });
}

}  // namespace lockstep
