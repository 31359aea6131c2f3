#include "agent/agent.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <cmath>

#include "core/base/digest.h"
#include "core/base/release.h"
#include "core/base/status.h"
#include "core/manifest/revision.h"

namespace lockstep {
namespace {

constexpr absl::Duration kFirstRedial = absl::Seconds(1);
constexpr absl::Duration kLongestRedial = absl::Seconds(40);
constexpr absl::Duration kFullDiskRetry = absl::Seconds(15);
constexpr size_t kMostEventsInReport = 500;
constexpr size_t kMostBytesInReport = 1 << 20;
constexpr size_t kMostDigestsInFetch = 256;

std::pair<uint64_t, uint64_t> Rank(const v1::Generation& generation) {
  return {generation.epoch(), generation.number()};
}

std::string Describe(const v1::Assignment& assignment) {
  return absl::StrCat(
      "generation ", assignment.generation().number(),
      assignment.index().empty() ? "" : ", revision " + Sha256(assignment.index()).substr(0, 12));
}

}  // namespace

Agent::Agent(const Environment& environment, const AgentOptions& options,
             std::function<void(absl::Status)> on_hopeless)
    : environment_(environment),
      options_(options),
      on_hopeless_(std::move(on_hopeless)),
      executor_(environment.executor),
      jitter_(~options.run),
      assignments_(environment.state_reader, environment.state_writer),
      spool_(environment.state_reader, environment.state_writer, options.run,
             options.spool_capacity, environment.clock, environment.log),
      reporter_(spool_, environment.log),
      keeper_(environment, options, executor_, reporter_, [this] { SendNews(); }) {}

void Agent::Start() {
  if (const absl::Status resumed = Resume(); !resumed.ok() && !absl::IsNotFound(resumed)) {
    environment_.log.Error(resumed.message(),
                           "; nothing is managed until the controller is reached");
  }
  keeper_.Start();
  environment_.link.Open(*this);
}

Vitals Agent::vitals() const {
  Vitals vitals = reporter_.vitals();
  if (const auto& pass = keeper_.last_full_pass()) vitals.last_full_pass = pass->ended;
  vitals.interval = options_.interval;
  vitals.connected = stream_.welcomed;
  return vitals;
}

absl::Status Agent::Resume() {
  ASSIGN_OR_RETURN(v1::Assignment stored, assignments_.Stored());
  ASSIGN_OR_RETURN(AssignmentStore::Contents contents, assignments_.Gather(stored));
  if (!contents.missing.empty())
    return absl::DataLossError("part of the stored manifest is damaged");
  RETURN_IF_ERROR(keeper_.Adopt(stored, std::move(contents.set), absl::OkStatus));
  environment_.log.Info("resuming ", Describe(stored));
  current_ = std::move(stored);
  return absl::OkStatus();
}

void Agent::OnOpen() {
  v1::AgentMessage message;
  v1::AgentMessage::Hello& hello = *message.mutable_hello();
  hello.set_run(options_.run);
  hello.set_boot_id(BootIdOf(environment_.machine.host()));
  hello.set_version(Release());
  hello.set_schema_level(SchemaLevel());
  hello.set_interval_seconds(
      static_cast<uint32_t>(std::ceil(absl::ToDoubleSeconds(options_.interval))));
  hello.set_simulated(options_.simulated);
  environment_.link.Send(std::move(message));
}

void Agent::OnMessage(const v1::ControllerMessage& message) {
  switch (message.what_case()) {
    case v1::ControllerMessage::kWelcome:
      return OnWelcome(message.welcome());
    case v1::ControllerMessage::kAssignment:
      stream_.offer = message.assignment();
      stream_.awaited.clear();
      return PursueOffer();
    case v1::ControllerMessage::kBlob:
      return OnBlob(message.blob());
    case v1::ControllerMessage::kAcknowledged:
      return OnAcknowledged(message.acknowledged());
    case v1::ControllerMessage::kMembers:
      return keeper_.OfferMembers(message.members());
    case v1::ControllerMessage::kOrder:
      return OnOrder(message.order());
    case v1::ControllerMessage::kFreeze:
      return steward_.SetFreeze(message.freeze());
    case v1::ControllerMessage::kInquiry:
      return OnInquiry(message.inquiry());
    case v1::ControllerMessage::WHAT_NOT_SET:  // from a later release
      return;
  }
}

void Agent::OnClosed(const absl::Status& reason) {
  stream_ = {};
  on_change();
  if (absl::IsInvalidArgument(reason) && !current_) return on_hopeless_(reason);
  if (std::exchange(last_complaint_, std::string(reason.message())) != last_complaint_) {
    environment_.log.Warning(reason.message(),
                             absl::IsInvalidArgument(reason)
                                 ? ", with --replace, as this node was enrolled before"
                                 : "");
  }
  const absl::Duration delay =
      std::min(kLongestRedial, kFirstRedial * std::pow(1.6, failed_dials_++));
  executor_.PostAfter(jitter_.Around(delay, 0.5), [this] { environment_.link.Open(*this); });
}

void Agent::OnWelcome(const v1::ControllerMessage::Welcome& welcome) {
  environment_.log.Info("connected to the controller");
  last_complaint_.clear();
  stream_.welcomed = true;
  steward_.SetFreeze(welcome.freeze());
  if (welcome.committed_sequence() < acknowledged_sequence_) {
    reporter_.OweEverything();
    keeper_.RequestFullPass();
  }
  if (spool_.events().empty()) failed_dials_ = 0;
  SendNews();
}

void Agent::OnOrder(const v1::Order& order) {
  taking_order_ = true;
  steward_.Take(order, current_.value_or(v1::Assignment()));
  taking_order_ = false;
  stream_.standing_sent.reset();  // an order that is repeated is answered again
  SendNews();
}

void Agent::OnInquiry(const v1::Inquiry& inquiry) {
  if (std::exchange(stream_.inquiry, inquiry.id()) != inquiry.id()) stream_.inquiry_blobs.clear();
  if (inquiry.has_blob()) stream_.inquiry_blobs[inquiry.blob().digest()] = inquiry.blob().data();
  if (!inquiry.has_assignment()) return;

  const absl::StatusOr<v1::Plan> plan =
      Rehearse(inquiry.assignment(), std::exchange(stream_.inquiry_blobs, {}));
  v1::AgentMessage message;
  message.mutable_forecast()->set_inquiry(inquiry.id());
  v1::Plan& answer = *message.mutable_forecast()->mutable_plan() = plan.value_or(v1::Plan());
  if (!plan.ok()) answer.add_obstacles(Printable(plan.status().message()));
  environment_.link.Send(std::move(message));
}

absl::StatusOr<v1::Plan> Agent::Rehearse(v1::Assignment assignment, const Blobs& sent) const {
  RETURN_IF_ERROR(publishers_.CheckRehearsal(assignment));
  // A dry run leaves no trace in the history, and so delivers no secret.
  if (current_) *assignment.mutable_secrets() = current_->secrets();
  ASSIGN_OR_RETURN(const AssignmentStore::Contents contents, assignments_.Gather(assignment, sent));
  if (!contents.missing.empty())
    return absl::NotFoundError("it lacks part of its present manifest; ask again once it has that");
  return keeper_.Foresee(assignment, contents.set);
}

void Agent::OnAcknowledged(const v1::EventId& id) {
  // Only now is the controller known to work: one that cannot store events also says welcome.
  failed_dials_ = 0;
  spool_.Acknowledge(id);
  if (id.run() == options_.run) acknowledged_sequence_ = id.sequence();
  stream_.awaits_acknowledgement = false;
  SendNews();
}

void Agent::OnBlob(const v1::Blob& blob) {
  if (stream_.awaited.erase(blob.digest()) == 0) return;
  if (const absl::Status kept = assignments_.Keep(blob); !kept.ok()) return Answer(kept);
  if (stream_.awaited.empty()) PursueOffer();
}

void Agent::PursueOffer() {
  if (!stream_.offer || !stream_.awaited.empty()) return;
  const v1::Assignment& offer = *stream_.offer;
  if (current_ && google::protobuf::util::MessageDifferencer::Equals(offer, *current_))
    return Answer(absl::OkStatus());
  if (IsAheadOf(offer)) {
    return Answer(absl::FailedPreconditionError(
        absl::StrCat("this node already has the later ", Describe(*current_),
                     "; was the controller's database put back? Publish again")));
  }
  if (const absl::Status vouched = publishers_.CheckOffer(offer, current_); !vouched.ok())
    return Answer(vouched);
  absl::StatusOr<AssignmentStore::Contents> contents = assignments_.Gather(offer);
  if (!contents.ok()) return Answer(contents.status());
  if (contents->missing.empty()) return Answer(TakeOffer(offer, *std::move(contents)));

  contents->missing.resize(std::min(contents->missing.size(), kMostDigestsInFetch));
  stream_.awaited.insert(contents->missing.begin(), contents->missing.end());
  v1::AgentMessage message;
  message.mutable_fetch()->mutable_digests()->Add(stream_.awaited.begin(), stream_.awaited.end());
  environment_.link.Send(std::move(message));
}

absl::Status Agent::TakeOffer(const v1::Assignment& offer, AssignmentStore::Contents contents) {
  RETURN_IF_ERROR(publishers_.CheckSecrets(contents.secrets));
  const size_t layers = contents.set.layers.size();
  const auto commit = [&]() -> absl::Status {
    RETURN_IF_ERROR(publishers_.Remember(offer, current_));
    return assignments_.Commit(offer, contents.present);
  };
  RETURN_IF_ERROR(keeper_.Adopt(offer, std::move(contents.set), commit));
  environment_.log.Info("accepted ", Describe(offer), ", with ", Count(layers, "layer"), " for ",
                        offer.node());
  current_ = offer;
  return absl::OkStatus();
}

bool Agent::IsAheadOf(const v1::Assignment& offer) const {
  return current_ && Rank(offer.generation()) < Rank(current_->generation());
}

void Agent::Answer(const absl::Status& outcome) {
  if (!stream_.offer) return;
  v1::AgentMessage message;
  *message.mutable_answer()->mutable_generation() = stream_.offer->generation();
  message.mutable_answer()->set_is_ahead(IsAheadOf(*stream_.offer));
  if (current_ && message.answer().is_ahead() && !current_->index().empty())
    message.mutable_answer()->set_kept_revision(Sha256(current_->index()));
  message.mutable_answer()->set_rejection(Abbreviate(Printable(outcome.message(), "\n"), 1000));
  if (!outcome.ok())
    environment_.log.Error("rejected ", Describe(*stream_.offer), ": ", outcome.message());
  environment_.link.Send(std::move(message));

  stream_.awaited.clear();
  if (absl::IsResourceExhausted(outcome)) {
    executor_.PostAfter(kFullDiskRetry, [this] { PursueOffer(); });
  } else {
    stream_.offer.reset();
  }
}

void Agent::SendNews() {
  on_change();
  if (!stream_.welcomed || stream_.awaits_acknowledgement) return;
  v1::AgentMessage message;
  v1::AgentMessage::Report& report = *message.mutable_report();
  size_t bytes = 0;
  size_t count = 0;
  for (const v1::Event& event : spool_.events()) {
    bytes += event.ByteSizeLong();
    if (count > 0 && (bytes > kMostBytesInReport || count == kMostEventsInReport)) break;
    *report.add_events() = event;
    stream_.awaits_acknowledgement = true;
    ++count;
  }
  const std::optional<Keeper::FullPass>& pass = keeper_.last_full_pass();
  if (pass && pass->serial != stream_.pass_sent && count == spool_.events().size()) {
    stream_.pass_sent = pass->serial;
    *report.mutable_pass()->mutable_generation() = pass->generation;
    const int64_t age = absl::ToInt64Seconds(environment_.clock.Now() - pass->ended);
    report.mutable_pass()->set_age_seconds(static_cast<uint32_t>(std::max<int64_t>(age, 0)));
  }
  if (pass && count == spool_.events().size() && !taking_order_) AddStanding(*pass, report);
  if (count > 0) *report.mutable_sent() = ToProto(environment_.clock.Now());
  if (count > 0 || report.has_pass() || report.has_standing())
    environment_.link.Send(std::move(message));
}

void Agent::AddStanding(const Keeper::FullPass& pass, v1::AgentMessage::Report& report) {
  v1::Standing standing;
  *standing.mutable_generation() = pass.generation;
  *standing.mutable_need() = keeper_.need();
  standing.set_jobs(keeper_.workload().jobs);
  standing.set_scheduler(keeper_.workload().scheduler);
  steward_.Describe(standing);
  if (stream_.standing_sent &&
      google::protobuf::util::MessageDifferencer::Equals(standing, *stream_.standing_sent)) {
    return;
  }
  stream_.standing_sent = standing;
  *standing.mutable_time() = ToProto(environment_.clock.Now());
  *report.mutable_standing() = std::move(standing);
}

}  // namespace lockstep
