#include "cli/fleet/wait.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <thread>

#include "cli/common/console.h"
#include "cli/fleet/node_text.h"
#include "cli/fleet/rollout_text.h"
#include "core/base/enum_names.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

constexpr absl::Duration kTimeToReconnect = absl::Seconds(20);
constexpr absl::Duration kShortestPause = absl::Milliseconds(20);
constexpr absl::Duration kLongestPause = absl::Seconds(2);
constexpr absl::Duration kBetweenProgressNotes = absl::Seconds(10);
constexpr int kNodesDetailed = 10;

struct Progress {
  NodeNames in_order;
  NodeNames not_in_order;
  NodeNames unfinished;
  bool any_at_work = false;
  std::map<std::string, std::string> reasons;  // the rollout's, by node
  std::string revision;
  std::string halt;  // why the rollout has stopped, if it has
};

void Tally(const v1::Node& node, const v1::RolloutStatus::Node& row, Progress& progress) {
  std::string name = node.record().name();
  if (!row.reason().empty()) progress.reasons[name] = row.reason();
  const bool has_revision = node.record().revision() == progress.revision;
  const bool finished = node.current() && node.state() != v1::STATE_STALE;
  const bool given_up = row.state() == v1::Move::STATE_FAILED ||
                        row.state() == v1::Move::STATE_SKIPPED || !node.rejection().empty() ||
                        (row.stalled() && !has_revision);
  if (IsAtWork(row) || (!given_up && (!finished || node.awaits_bmc()))) {
    // One that is away for its reboot is at work too, and one that waits for another is not.
    progress.any_at_work |=
        row.phase() != v1::Maintenance::PHASE_UNSPECIFIED ||
        (node.connected() ? !row.reason().starts_with("waits for") : finished && node.awaits_bmc());
    progress.unfinished.Add(std::move(name));
  } else if (!given_up && has_revision && InOrder(node.enforced_state())) {
    progress.in_order.Add(std::move(name));
  } else {
    progress.not_in_order.Add(std::move(name));
  }
}

absl::StatusOr<Progress> Survey(Client& client, const std::set<std::string>& targeted) {
  ASSIGN_OR_RETURN(const v1::RolloutStatus status, client.GetRollout());
  ASSIGN_OR_RETURN(const v1::NodeList list, client.ListNodes({}));
  Progress progress{.revision = list.revision()};
  if (const v1::Rollout& rollout = status.rollout(); !rollout.why().empty())
    progress.halt = absl::StrCat("the rollout is ", NameOf(rollout.state()), ": ", rollout.why());
  std::map<string_view, const v1::RolloutStatus::Node*> rows;
  for (const v1::RolloutStatus::Node& row : status.nodes()) rows[row.name()] = &row;

  for (const v1::Node& node : list.nodes()) {
    const std::string& name = node.record().name();
    if (!targeted.contains(name)) continue;
    const auto& row =
        rows.contains(name) ? *rows.at(name) : v1::RolloutStatus::Node::default_instance();
    Tally(node, row, progress);
  }
  return progress;
}

// For the first few.
absl::Status PrintTroubles(Client& client, const Progress& progress) {
  const NodeNames& names = progress.not_in_order;
  v1::ListNodesRequest request;
  request.mutable_nodes()->Assign(names.begin(),
                                  names.begin() + std::min(names.size(), kNodesDetailed));
  request.set_results(v1::ListNodesRequest::RESULTS_NOTABLE);
  ASSIGN_OR_RETURN(const v1::NodeList list, client.ListNodes(request));
  for (const v1::Node& node : list.nodes()) {
    const std::string prefix = absl::StrCat("  ", node.record().name(), ": ");
    // A rejection is among its notes.
    if (const auto reason = progress.reasons.find(node.record().name());
        reason != progress.reasons.end() &&
        (node.rejection().empty() || !reason->second.ends_with(node.rejection())))
      PrintNote(prefix + reason->second);
    for (const std::string& note : node.notes()) PrintNote(prefix + note);
    for (const v1::Result& result : node.results()) {
      if (result.mode() != v1::MODE_ENFORCE || InOrder(result.state())) continue;
      PrintNote(absl::StrCat(prefix, result.id(), " is ", NameOf(result.state()),
                             result.detail().empty() ? "" : ": ", result.detail()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ExitCode> Conclude(Client& client, const Progress& progress) {
  ExitCode code = kExitInOrder;
  PrintNote(absl::StrCat(Count(progress.in_order.size(), "node"),
                         " finished a pass with every enforced setting in order"));
  if (!progress.unfinished.empty()) {
    PrintNote(absl::StrCat("not reached, or not finished: ", Folded(progress.unfinished),
                           "; the revision waits for them"));
    code = kExitUnknown;
  }
  if (!progress.not_in_order.empty()) {
    PrintNote(
        absl::StrCat("not in order: ", Folded(progress.not_in_order), "; see `lockstep drift`"));
    RETURN_IF_ERROR(PrintTroubles(client, progress));
    code = kExitNotInOrder;
  }
  if (progress.halt.empty()) return code;
  PrintNote(progress.halt);
  return kExitNotInOrder;
}

}  // namespace

absl::StatusOr<ExitCode> WaitForNodes(Client& client, const v1::Preview& published,
                                      std::optional<absl::Duration> timeout) {
  const std::set<std::string> targeted(published.targeted().begin(), published.targeted().end());
  const auto start = std::chrono::steady_clock::now();
  absl::Duration last_at_work;
  absl::Duration last_note;
  for (;;) {
    const absl::StatusOr<Progress> progress = Survey(client, targeted);
    const absl::Duration elapsed = absl::FromChrono(std::chrono::steady_clock::now() - start);
    if (progress.ok() && progress->any_at_work) last_at_work = elapsed;
    const bool out_of_time = elapsed >= timeout.value_or(last_at_work + kTimeToReconnect);
    if (!progress.ok()) {
      // The controller may be restarting.
      if (out_of_time || !absl::IsUnavailable(progress.status())) return progress.status();
    } else if (progress->revision != published.revision()) {
      PrintNote(!progress->halt.empty()
                    ? progress->halt
                    : absl::StrCat("revision ", ShortRevision(progress->revision),
                                   " was published meanwhile, and has taken this one's place"));
      return kExitNotInOrder;
    } else if (progress->unfinished.empty() || out_of_time) {
      return Conclude(client, *progress);
    } else if (elapsed - last_note >= kBetweenProgressNotes) {
      PrintNote("waiting for " + Abbreviate(Folded(progress->unfinished), 200));
      last_note = elapsed;
    }
    std::this_thread::sleep_for(
        absl::ToChronoNanoseconds(std::clamp(elapsed / 4, kShortestPause, kLongestPause)));
  }
}

}  // namespace lockstep
