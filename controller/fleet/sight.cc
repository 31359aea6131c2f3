#include "controller/fleet/sight.h"

#include "absl/strings/str_join.h"
#include "controller/fleet/limits.h"
#include "controller/fleet/records.h"
#include "core/base/clock.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

constexpr int kIntervalsUntilStale = 3;

absl::Duration IntervalOf(const v1::NodeRecord& record) {
  return absl::Seconds(record.agent().interval_seconds());
}

absl::Time StaleAfter(const v1::NodeRecord& record) {
  return FromProto(record.last_pass()) + kIntervalsUntilStale * IntervalOf(record);
}

// Empty unless the node is stale.
std::string Staleness(const v1::Node& node, const v1::NodeRecord& record, absl::Time now) {
  if (record.has_bmc() && !IsEnrolled(record)) return "known by its BMC, and not yet enrolled";
  if (!record.has_agent()) return "enrolled, but its agent has never connected";
  if (!record.has_last_pass()) {
    return node.managed() || !node.connected() ? "has not finished its first pass" : "";
  }
  if (now <= StaleAfter(record)) return "";
  return absl::StrCat("has finished no pass for ", FormatSpan(now - FromProto(record.last_pass())),
                      ", and should every ", FormatSpan(IntervalOf(record)),
                      "; look at lockstep-agent's log on the node");
}

// Why the stored results may not speak for the target assignment.
std::vector<std::string> Doubts(const v1::Node& node, const v1::NodeRecord& record) {
  std::vector<std::string> doubts;
  if (node.contested()) doubts.push_back(DescribeContest(record));
  if (!node.rejection().empty()) {
    doubts.push_back("rejected its assignment, and keeps the one before: " + node.rejection());
  } else if (!node.current() && record.has_last_pass() && node.managed()) {
    doubts.emplace_back("has not yet finished a pass on its newest assignment");
  }
  if (!record.status().failure().empty()) doubts.push_back(record.status().failure());
  if (record.needs_complete_results() && record.has_last_pass() && !record.tally().empty()) {
    doubts.emplace_back(
        "some of its reports were lost, and it has not yet sent all its results again");
  }
  if (record.results_dropped()) {
    doubts.push_back(absl::StrCat("has more than the ", kMostResultsPerNode,
                                  " results that the controller keeps; manage fewer settings"));
  }
  return doubts;
}

// The poller discounts the observations themselves. This holds even if it cannot write.
void JudgeBmc(v1::Node& node, const v1::NodeRecord& record, absl::Time now) {
  const v1::BmcRecord& bmc = record.bmc();
  const bool lapsed = !bmc.has_expires() || now > FromProto(bmc.expires());
  const bool doubtful = !SameGeneration(bmc.generation(), record.generation()) ||
                        (lapsed && !bmc.settings_sha256().empty());
  if (!bmc.trouble().empty()) {
    node.add_notes("its BMC: " + bmc.trouble());
  } else if (doubtful) {
    node.add_notes("its BMC is waiting for an audit");
  }
  if (doubtful && node.state() != v1::STATE_STALE) {
    node.set_state(Worse(node.state(), v1::STATE_UNKNOWN));
  }
}

}  // namespace

v1::Node Sight(const v1::NodeRecord& record, const OpenRevision& target, bool connected,
               absl::Time now) {
  v1::Node node;
  node.set_connected(connected);
  // Until a node has told its facts, any layer's `when` may hold.
  const bool has_facts = !record.status().facts().empty();
  node.set_managed(!(has_facts ? target.Applying(record) : target.Matching(record)).empty());
  node.set_current(SameGeneration(record.passed(), record.generation()));
  if (SameGeneration(record.answer().generation(), record.generation())) {
    node.set_rejection(record.answer().rejection());
  }
  node.set_contested(IsContested(record, now));

  const std::vector<std::string> doubts = Doubts(node, record);
  node.set_enforced_state(doubts.empty() ? v1::STATE_OK : v1::STATE_UNKNOWN);
  node.set_state(doubts.empty() && !node.managed() ? v1::STATE_UNMANAGED : node.enforced_state());
  if (std::string why = Staleness(node, record, now); !why.empty()) {
    node.set_state(v1::STATE_STALE);
    node.add_notes(std::move(why));
  }
  node.mutable_notes()->Add(doubts.begin(), doubts.end());
  if (record.has_bmc()) JudgeBmc(node, record, now);
  return node;
}

absl::StatusOr<v1::State> RecordSight(Transaction& transaction, Revisions& revisions,
                                      const v1::NodeRecord& record, bool connected,
                                      absl::Time now) {
  ASSIGN_OR_RETURN(const auto target, revisions.Open(transaction, record.revision()));
  const v1::Node node = Sight(record, *target, connected, now);
  if (node.state() == record.sight()) return node.state();

  v1::HistoryEntry entry =
      NewSight(now, record.name(), node.state(), absl::StrJoin(node.notes(), "; "));
  if (node.state() == v1::STATE_UNMANAGED) entry.mutable_sight()->set_why("no layer applies to it");
  // It went stale when it did, even if the controller was not there to see it.
  if (node.state() == v1::STATE_STALE && record.has_last_pass()) {
    *entry.mutable_happened() = ToProto(std::min(now, StaleAfter(record)));
    entry.mutable_sight()->set_why("not heard from since its pass at " +
                                   FormatUtc(record.last_pass()));
  }
  RETURN_IF_ERROR(transaction.Append(entry));
  return node.state();
}

std::string DescribeContest(const v1::NodeRecord& node) {
  if (node.diskless() && node.contest().boot_ids().empty()) {
    return absl::StrCat("two live machines share the diskless token of ", node.name(),
                        "; give each its own, from `lockstep token create --diskless --node NAME`");
  }
  return absl::StrCat(
      "two live agents share the identity of ", node.name(), " (boot ids ",
      absl::StrJoin(node.contest().boot_ids(), " and "),
      "), as when an image carries an agent's state directory; put a token from `lockstep token "
      "create --node ",
      node.name(),
      " --replace` in the real node's join file, and enrol the copy under its own name");
}

}  // namespace lockstep
