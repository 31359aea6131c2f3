#include "cli/fleet/publication.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/common/console.h"
#include "cli/fleet/node_text.h"
#include "cli/fleet/plans_text.h"
#include "cli/fleet/preview_text.h"
#include "cli/fleet/signer.h"
#include "cli/fleet/wait.h"
#include "core/base/status.h"
#include "core/manifest/host_list.h"

namespace lockstep {
namespace {

// An agent that is installing something answers only afterwards.
constexpr absl::Duration kTimeForPlans = absl::Minutes(2);

absl::StatusOr<v1::Plans> AwaitPlans(Client& client, uint64_t inquiry, absl::Duration patience) {
  if (inquiry == 0) return v1::Plans();
  absl::Duration pause = absl::Milliseconds(10);
  for (absl::Duration waited;; waited += pause) {
    ASSIGN_OR_RETURN(v1::Plans plans, client.GetPlans(inquiry));
    if (plans.awaited().empty() || waited >= patience) return plans;
    pause = std::min(2 * pause, absl::Seconds(1));
    absl::SleepFor(pause);
  }
}

void Show(const v1::Preview& preview, const v1::Plans* plans, bool json) {
  if (json) {
    Json all = ToJson(preview);
    if (plans != nullptr) all.update(ToJson(*plans));
    PrintResult(Dump(all));
  } else {
    PrintResult(RenderPreview(preview, OutputPalette()));
    if (plans != nullptr) PrintResult(Render(*plans, OutputPalette()));
  }
  PrintWarnings(preview);
}

void WarnOfPins(const v1::Preview& preview) {
  if (preview.pinning().empty() || (preview.is_current() && preview.has_signature())) return;
  PrintNote(absl::StrCat("warning: publishers are pinned on ",
                         FoldHostList({preview.pinning().begin(), preview.pinning().end()}),
                         ", which may reject this; pass --sign KEY"));
}

void ShowWayBack(const v1::Preview& preview) {
  std::vector<std::string> names;
  for (const std::string& id : WayBackOf(preview))
    names.push_back(id.empty() ? "having no manifest" : ShortRevision(Printable(id)));
  if (names.empty() || preview.is_current()) return;
  PrintNote("the signature also lets nodes go back to " + absl::StrJoin(names, ", "));
}

std::string Question(string_view verb, const v1::Preview& preview) {
  size_t nodes = 0;
  for (const v1::Preview::Group& group : preview.groups()) nodes += group.nodes_size();
  return absl::StrCat(verb, " revision ", ShortRevision(preview.revision()), ", which changes ",
                      Count(nodes, "node"), "?");
}

}  // namespace

void PublicationOptions::Declare(Command& command) {
  command.Flag("-y,--yes", yes, "Do not ask")
      .Flag("--dry-run", dry_run, "Only show what would change, and what the agents would do")
      .Flag(
          "--wait", wait,
          "Wait for the rollout: exit 2 if it halts or an enforced setting is not in order, and 3 "
          "if a node was not reached")
      .Option("--timeout", "SPAN", timeout,
              "Wait, this long at most; default: while it goes on, or 20s for nodes that are not "
              "connected")
      .Flag("--prune", prune, "Allow leaving a managed node with no layer")
      .Option("-m,--message", "TEXT", message, "Why, for the record")
      .Option("--sign", "FILE", key, "A publisher's key, for nodes that pin their publishers")
      .JsonFlag(json);
}

absl::StatusOr<ExitCode> RunPublication(const PublicationOptions& options,
                                        const std::string& config, string_view verb,
                                        const Submit& submit) {
  std::optional<absl::Duration> timeout;
  if (!options.timeout.empty()) {
    ASSIGN_OR_RETURN(timeout, ParseSpan(options.timeout));
  }
  ASSIGN_OR_RETURN(const auto client, Client::Connect(config));
  ASSIGN_OR_RETURN(v1::Preview preview, submit(*client, nullptr));
  ASSIGN_OR_RETURN(const v1::Plans plans,
                   AwaitPlans(*client, preview.inquiry(), timeout.value_or(kTimeForPlans)));
  Show(preview, options.dry_run ? &plans : nullptr, options.json);
  if (options.key.empty()) {
    WarnOfPins(preview);
  } else {
    ShowWayBack(preview);
  }

  const std::string id = ShortRevision(preview.revision());
  if (preview.is_current()) {
    PrintNote(absl::StrCat("revision ", id, " is already published"));
  } else if (options.dry_run) {
    PrintNote(absl::StrCat("revision ", id, " was not published",
                           verb != "Publish" ? ""
                                             : "; to publish what was shown, pass --if-revision " +
                                                   ShortRevision(preview.previous_revision())));
  } else {
    if (!options.yes) RETURN_IF_ERROR(Confirm(Question(verb, preview)));
    ASSIGN_OR_RETURN(preview, submit(*client, &preview));
    PrintNote(absl::StrCat("published revision ", id, ", as rollout ", preview.rollout()));
  }
  if (options.dry_run || (!options.wait && !timeout)) return kExitInOrder;
  return WaitForNodes(*client, preview, timeout);
}

}  // namespace lockstep
