#include "agent/steward.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "agent/publishers.h"
#include "core/base/enum_names.h"
#include "core/base/status.h"
#include "core/stack/next_boot.h"
#include "core/stack/processes.h"

namespace lockstep {
namespace {

using google::protobuf::util::MessageDifferencer;
using Order = v1::Order;
using Outcome = v1::Outcome;

constexpr string_view kBookPath = "/orders";

Outcome OutcomeOf(Outcome::Kind kind, const absl::Status& status) {
  Outcome outcome;
  outcome.set_kind(status.ok() ? Outcome::KIND_DONE : kind);
  outcome.set_detail(Abbreviate(Printable(status.message()), 1000));
  return outcome;
}

Outcome Refused(const absl::Status& reason) { return OutcomeOf(Outcome::KIND_REFUSED, reason); }
Outcome DoneOrFailed(const absl::Status& status) { return OutcomeOf(Outcome::KIND_FAILED, status); }

// A kernel that was added may be the running one, so it stays.
bool AddsKernel(const v1::OrderBook::Step& step) {
  const std::string& name = step.package();
  return step.from().empty() && !absl::StrContains(name, "nvidia") &&
         (name.starts_with("linux-") || name.starts_with("kernel"));
}

}  // namespace

Steward::Steward(const Environment& environment, Keeper& keeper)
    : environment_(environment), keeper_(keeper) {
  const absl::StatusOr<std::string> stored = environment.state_reader.ReadOrEmpty(kBookPath);
  if (!stored.ok() || !book_.ParseFromString(*stored)) {
    book_.Clear();
    environment.log.Error("the record of orders is damaged, and is begun anew");
  }
  keeper_.SetFreeze(book_.freeze());
}

void Steward::SetFreeze(const v1::Freeze& freeze) {
  if (MessageDifferencer::Equals(freeze, book_.freeze())) return;
  environment_.log.Info(freeze.has_time() ? "the fleet is frozen" : "the freeze has ended");
  *book_.mutable_freeze() = freeze;
  if (const absl::Status saved = Save(); !saved.ok()) environment_.log.Error(saved.message());
  keeper_.SetFreeze(freeze);
}

void Steward::Describe(v1::Standing& standing) const {
  *standing.mutable_outcome() = book_.outcome();
  standing.set_disrupted_by(book_.disrupted_by());
}

void Steward::Take(const Order& order, const v1::Assignment& assignment) {
  if (order.id() <= book_.outcome().order()) return;
  // On receipt, since the look may take longer than an order lasts.
  const absl::Status holds = CheckHolds(order, assignment);
  keeper_.LookNow();

  // This is what stands if the agent dies meanwhile.
  Outcome outcome =
      OutcomeOf(Outcome::KIND_INTERRUPTED, absl::AbortedError("its agent was stopped"));
  outcome.set_order(order.id());
  *book_.mutable_outcome() = outcome;
  absl::Status ready = Save();
  if (order.verb() != Order::VERB_LOOK) ready.Update(holds.ok() ? keeper_.MayChange() : holds);
  outcome = ready.ok() ? Carry(order) : Refused(ready);

  outcome.set_order(order.id());
  if (order.verb() != Order::VERB_LOOK) {
    environment_.log.Write(
        outcome.kind() == Outcome::KIND_DONE ? Severity::kInfo : Severity::kWarning,
        absl::StrCat("the order to ", NameOf(order.verb()), ": ", NameOf(outcome.kind()),
                     outcome.detail().empty() ? "" : ": ", outcome.detail()));
  }
  *book_.mutable_outcome() = std::move(outcome);
  Save().IgnoreError();  // then it only counts as interrupted after a restart
}

absl::Status Steward::CheckHolds(const Order& order, const v1::Assignment& assignment) const {
  if (order.node() != assignment.node() ||
      order.boot_id() != BootIdOf(environment_.machine.host())) {
    return absl::FailedPreconditionError("it is for another node, or an earlier boot");
  }
  if (!MessageDifferencer::Equals(order.generation(), assignment.generation()))
    return absl::FailedPreconditionError("it is for another assignment");
  if (environment_.clock.Now() > FromProto(order.expires()))
    return absl::DeadlineExceededError("it had expired");
  return absl::OkStatus();
}

Outcome Steward::Carry(const Order& order) {
  switch (order.verb()) {
    case Order::VERB_LOOK:
      // A transaction outlives the agent that began it, and what it has half done is no verdict.
      return Refused(CheckPackagesAtRest());
    case Order::VERB_PREPARE:
      return Prepare(order);
    case Order::VERB_APPLY:
      return Apply(order);
    case Order::VERB_REBOOT:
      return Reboot(order);
    case Order::VERB_VALIDATE:
      return Validate(order);
    default:
      return DoneOrFailed(absl::UnimplementedError("this agent is too old for it; upgrade it"));
  }
}

Outcome Steward::Prepare(const Order& order) {
  // So that a node is not disrupted which could not be validated afterwards.
  if (const absl::Status vouched = Publishers(environment_).CheckTests(order);
      !vouched.ok() && order.undo() == 0)
    return DoneOrFailed(vouched);
  // The way back needs no repository.
  const absl::Status status = CanUndo(order) ? absl::OkStatus() : keeper_.Prepare();
  return absl::IsUnavailable(status) ? Refused(status) : DoneOrFailed(status);
}

Outcome Steward::Apply(const Order& order) {
  if (const absl::Status begun = BeginDisruption(order); !begun.ok()) return Refused(begun);
  // If this fails, a repository may still have what is needed.
  const absl::Status undone = CanUndo(order) ? Undo() : absl::OkStatus();
  if (!undone.ok()) environment_.log.Error("cannot use the kept packages: ", undone.message());
  const absl::Status status =
      keeper_.RepairWithPermit(std::bind_front(&Steward::KeepPackages, this, std::cref(order)));
  if (absl::IsUnavailable(status)) return Refused(status);
  return DoneOrFailed(status.ok() || undone.ok() ? status : WithContext(status, undone.message()));
}

Outcome Steward::Reboot(const Order& order) {
  if (const absl::Status fit = CheckNextBoot(environment_.machine.host().files()); !fit.ok())
    return DoneOrFailed(fit);
  if (const absl::Status begun = BeginDisruption(order); !begun.ok()) return Refused(begun);
  absl::StatusOr<HostWriter> writer = environment_.machine.OpenWriter();
  return DoneOrFailed(writer.ok() ? writer->units->Reboot() : writer.status());
}

Outcome Steward::Validate(const Order& order) {
  if (const absl::Status vouched = Publishers(environment_).CheckTests(order); !vouched.ok())
    return DoneOrFailed(vouched);
  absl::StatusOr<HostWriter> writer = environment_.machine.OpenWriter();
  if (!writer.ok()) return Refused(writer.status());
  if (const absl::Status idle = RequireIdleGpus(environment_.machine.host().files());
      absl::IsUnavailable(idle)) {
    return Refused(idle);
  }
  for (const Order::Test& test : order.tests()) {
    environment_.progress.Begin("run the test " + test.name());
    const absl::Status passed =
        writer->programs->Require({.arguments = {test.arguments().begin(), test.arguments().end()},
                                   .deadline = absl::Seconds(test.timeout_seconds())});
    if (!passed.ok()) return DoneOrFailed(WithContext(passed, "the test " + test.name()));
  }
  return DoneOrFailed(absl::OkStatus());
}

absl::Status Steward::CheckPackagesAtRest() const {
  const std::optional<std::string> holder = environment_.machine.host().packages().LockHolder();
  return holder ? absl::UnavailableError(*holder + " is changing packages") : absl::OkStatus();
}

absl::Status Steward::CheckPermit(const Order& order) const {
  if (order.plan() != keeper_.need().plan())
    return absl::FailedPreconditionError("what it needs has changed since it was prepared");
  RETURN_IF_ERROR(CheckPackagesAtRest());
  return RequireIdleGpus(environment_.machine.host().files());
}

absl::Status Steward::BeginDisruption(const Order& order) {
  RETURN_IF_ERROR(CheckPermit(order));
  book_.set_disrupted_by(order.maintenance());
  return Save();
}

bool Steward::CanUndo(const Order& order) const {
  return order.undo() != 0 && order.undo() == book_.steps_of() && !book_.steps().empty() &&
         !book_.incomplete();
}

absl::Status Steward::Undo() {
  std::vector<PackageStep> steps;
  for (const v1::OrderBook::Step& step : book_.steps()) {
    if (!AddsKernel(step)) steps.push_back({step.package(), step.from(), step.to()});
  }
  RETURN_IF_ERROR(keeper_.Undo(steps));
  book_.clear_steps();
  return Save();
}

absl::Status Steward::KeepPackages(const Order& order, const std::vector<PackageStep>& steps,
                                   PackageWriter& packages) {
  environment_.progress.Begin("keep the packages that are replaced");
  ASSIGN_OR_RETURN(const std::vector<std::string> missing, packages.Keep(steps));
  if (!missing.empty()) {
    environment_.log.Warning("there is no way back to ", absl::StrJoin(missing, ", "),
                             ", which no cache or repository has");
  }
  if (book_.steps_of() != order.maintenance()) {
    book_.clear_steps();
    book_.clear_incomplete();
  }
  if (!missing.empty()) book_.set_incomplete(true);
  book_.set_steps_of(order.maintenance());
  for (const auto& [name, from, to] : steps) {
    auto& all = *book_.mutable_steps();
    const auto earlier = std::ranges::find(all, name, &v1::OrderBook::Step::package);
    v1::OrderBook::Step& step = earlier != all.end() ? *earlier : *all.Add();
    if (step.package().empty()) step.set_from(from);
    step.set_package(name);
    step.set_to(to);
  }
  return Save();
}

absl::Status Steward::Save() {
  return environment_.state_writer.Write(kBookPath, book_.SerializeAsString(), {.mode = 0600});
}

std::string BootIdOf(const Host& host) {
  return Printable(Trim(host.files().Read("/proc/sys/kernel/random/boot_id").value_or("")));
}

}  // namespace lockstep
