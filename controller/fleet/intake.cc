#include "controller/fleet/intake.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <map>
#include <set>

#include "controller/fleet/limits.h"
#include "controller/fleet/observations.h"
#include "controller/fleet/records.h"
#include "controller/fleet/sight.h"
#include "core/base/clock.h"
#include "core/base/digest.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

using google::protobuf::util::MessageDifferencer;

// Enough for every clone of one image to be told from a restart.
constexpr int kSupersededRunsKept = 256;
// Entries of a node's history that are searched for the part that an empty place last held.
constexpr uint32_t kEntriesSearchedForParts = 1000;

}  // namespace

absl::StatusOr<Intake::Admission> Intake::Hello(const v1::AgentMessage::Hello& hello,
                                                bool connected) {
  if (node_.has_agent() && node_.agent().run() == hello.run()) {
    *node_.mutable_agent() = hello;
    return Admission::kAdmitted;
  }
  auto& superseded = *node_.mutable_superseded_runs();
  if (const auto found = std::ranges::find(superseded, hello.run()); found != superseded.end()) {
    RETURN_IF_ERROR(FlagContest(hello));
    if (connected) return Admission::kTwin;
    superseded.erase(found);
    node_.set_needs_complete_results(true);
  }
  // A reboot is when a BIOS takes up new settings.
  if (node_.has_bmc() && node_.agent().boot_id() != hello.boot_id()) {
    node_.mutable_bmc()->clear_next_audit();
  }
  if (node_.has_agent()) superseded.Add(node_.agent().run());
  if (superseded.size() > kSupersededRunsKept) superseded.erase(superseded.begin());
  *node_.mutable_agent() = hello;
  node_.clear_standing();
  RETURN_IF_ERROR(transaction_.Append(
      NewNote(now_, "", node_.name(), "agent-started",
              absl::StrCat("version ", hello.version(), ", boot id ", hello.boot_id()))));
  return Admission::kAdmitted;
}

absl::Status Intake::FlagContest(const v1::AgentMessage::Hello& hello) {
  const bool known = IsContested(node_, now_);
  v1::Contest& contest = *node_.mutable_contest();
  contest.Clear();
  contest.add_boot_ids(node_.agent().boot_id());
  contest.add_boot_ids(hello.boot_id());
  *contest.mutable_last_seen() = ToProto(now_);
  if (known) return absl::OkStatus();
  return transaction_.Append(NewNote(now_, "", node_.name(), "contested", DescribeContest(node_)));
}

absl::Status Intake::Answer(const v1::AgentMessage::Answer& answer) {
  // One that a newer assignment has overtaken says nothing of the target.
  if (!SameGeneration(answer.generation(), node_.generation()) ||
      MessageDifferencer::Equals(answer, node_.answer())) {
    return absl::OkStatus();
  }
  *node_.mutable_answer() = answer;
  if (!answer.rejection().empty()) {
    return transaction_.Append(NewNote(now_, "", node_.name(), "rejected", answer.rejection()));
  }
  if (node_.revision().empty()) return absl::OkStatus();
  return transaction_.Append(
      NewNote(now_, "", node_.name(), "accepted", "revision " + ShortRevision(node_.revision())));
}

absl::Status Intake::Report(const v1::AgentMessage::Report& report) {
  for (const v1::StateCount& count : node_.tally()) stored_results_ += count.count();
  std::map<uint64_t, uint64_t> marks;
  bool has_results = false;
  for (const v1::Event& event : report.events()) {
    const auto [mark, is_new] = marks.try_emplace(event.id().run());
    if (is_new) {
      ASSIGN_OR_RETURN(mark->second, transaction_.Mark(node_.name(), event.id().run()));
    }
    if (event.id().sequence() <= mark->second) continue;
    mark->second = event.id().sequence();
    has_results = has_results || event.has_results();
    v1::HistoryEntry entry = NewEntry(now_, "", node_.name());
    *entry.mutable_event() = event.id();
    *entry.mutable_node_time() = event.time();
    if (report.has_sent() && node_.has_last_pass()) {
      // It cannot be older than the last pass, which is sent only after every event before it.
      const absl::Duration age = std::min(FromProto(report.sent()) - FromProto(event.time()),
                                          now_ - FromProto(node_.last_pass()));
      if (age > absl::ZeroDuration()) *entry.mutable_happened() = ToProto(now_ - age);
    }
    RETURN_IF_ERROR(StoreEvent(event, std::move(entry)));
  }
  for (const auto& [run, sequence] : marks) {
    RETURN_IF_ERROR(transaction_.PutMark(node_.name(), run, sequence));
  }
  if (has_results) RETURN_IF_ERROR(Retally(transaction_, node_));
  if (report.has_standing()) {
    *node_.mutable_standing() = report.standing();
    node_.set_clock_lead(absl::ToInt64Seconds(FromProto(report.standing().time()) - now_));
  }
  if (report.has_pass()) {
    *node_.mutable_passed() = report.pass().generation();
    *node_.mutable_last_pass() = ToProto(now_ - absl::Seconds(report.pass().age_seconds()));
  }
  return absl::OkStatus();
}

absl::Status Intake::StoreEvent(const v1::Event& event, v1::HistoryEntry entry) {
  switch (event.what_case()) {
    case v1::Event::kResults:
      return StoreResults(event.results(), entry);
    case v1::Event::kRepair:
      *entry.mutable_repair() = event.repair();
      if (node_.move().state() == v1::Move::STATE_MOVING &&
          event.repair().outcome() == v1::Repair::OUTCOME_DONE &&
          Has(node_.move().ids(), event.repair().id())) {
        node_.mutable_move()->set_changed(true);
      }
      break;
    case v1::Event::kGap:
      *entry.mutable_gap() = event.gap();
      node_.set_needs_complete_results(true);
      break;
    case v1::Event::kStatus:
      if (MessageDifferencer::Equals(event.status(), node_.status())) return absl::OkStatus();
      if (node_.has_bmc() && SerialOf(event.status()) != SerialOf(node_.status())) {
        RETURN_IF_ERROR(DoubtBmc());
      }
      RETURN_IF_ERROR(RecordSwaps(event.status()));
      *entry.mutable_status() = *node_.mutable_status() = event.status();
      break;
    case v1::Event::WHAT_NOT_SET:  // from a later release
      return absl::OkStatus();
  }
  return transaction_.Append(entry);
}

absl::Status Intake::StoreResults(const v1::Results& results, const v1::HistoryEntry& entry) {
  std::set<std::string> removed(results.removed().begin(), results.removed().end());
  if (results.complete()) {
    ASSIGN_OR_RETURN(const auto stored, transaction_.Observations(node_.name(), Origin::kAgent));
    for (const v1::Result& result : stored) removed.insert(result.id());
    for (const v1::Result& result : results.changed()) removed.erase(result.id());
    node_.set_needs_complete_results(false);
    node_.set_results_dropped(false);
  }
  for (const std::string& id : removed) RETURN_IF_ERROR(RemoveResult(id, entry));
  for (const v1::Result& result : results.changed()) RETURN_IF_ERROR(StoreResult(result, entry));
  return absl::OkStatus();
}

absl::Status Intake::StoreResult(const v1::Result& result, const v1::HistoryEntry& entry) {
  ASSIGN_OR_RETURN(const std::optional<v1::Result> before,
                   transaction_.FindObservation(node_.name(), result.id(), Origin::kAgent));
  if (!before && stored_results_ >= kMostResultsPerNode) {
    node_.set_results_dropped(true);
    return absl::OkStatus();
  }
  if (before && MessageDifferencer::Equals(*before, result)) return absl::OkStatus();
  if (!before) ++stored_results_;
  return Observe(transaction_, Origin::kAgent, result.id(), &result, entry);
}

absl::Status Intake::RemoveResult(const std::string& id, const v1::HistoryEntry& entry) {
  ASSIGN_OR_RETURN(const std::optional<v1::Result> before,
                   transaction_.FindObservation(node_.name(), id, Origin::kAgent));
  if (!before) return absl::OkStatus();
  --stored_results_;
  return Observe(transaction_, Origin::kAgent, id, nullptr, entry);
}

absl::Status Intake::RecordSwaps(const v1::NodeStatus& status) {
  Labels known = Sorted(node_.status().parts());
  // A part is often gone, or unreadable, for a while before its successor shows.
  const auto is_known = [&](const auto& part) { return known.contains(part.first); };
  if (node_.has_status() && !std::all_of(status.parts().begin(), status.parts().end(), is_known)) {
    ASSIGN_OR_RETURN(
        const auto newest_first,
        transaction_.History({.node = node_.name(), .limit = kEntriesSearchedForParts}));
    for (const v1::HistoryEntry& entry : newest_first) known.merge(Sorted(entry.status().parts()));
  }
  for (const auto& [place, serial] : Sorted(status.parts())) {
    const auto before = known.find(place);
    if (before == known.end() || before->second == serial) continue;
    RETURN_IF_ERROR(transaction_.Append(
        NewNote(now_, "", node_.name(), "swapped",
                absl::StrCat(place, ": serial number ", before->second, " is now ", serial))));
  }
  return absl::OkStatus();
}

absl::Status Intake::DoubtBmc() {
  node_.mutable_bmc()->set_asked(node_.bmc().asked() + 1);
  node_.mutable_bmc()->clear_expires();
  ASSIGN_OR_RETURN(auto results, transaction_.Observations(node_.name(), Origin::kBmc));
  for (v1::Result& result : results) {
    result.set_state(v1::STATE_UNKNOWN);
    result.clear_observed();
    result.set_detail("not audited yet");
  }
  return ReplaceBmcObservations(transaction_, node_, results, NewEntry(now_, "", node_.name()));
}

}  // namespace lockstep
