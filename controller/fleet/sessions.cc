#include "controller/fleet/sessions.h"

#include <algorithm>
#include <utility>

#include "controller/fleet/allowance.h"
#include "controller/fleet/intake.h"
#include "controller/fleet/limits.h"
#include "controller/fleet/records.h"
#include "controller/fleet/secrets.h"
#include "controller/fleet/sight.h"
#include "core/base/status.h"

namespace lockstep {

absl::StatusOr<Sessions::Id> Sessions::Attach(const std::string& node, string_view key_id,
                                              AgentSink& sink) {
  const auto read = [&](const Snapshot& snapshot) {
    return AuthenticatedNode(snapshot, node, key_id).status();
  };
  RETURN_IF_ERROR(store_.Read(read));
  Close(SeatOf(node).newcomer, absl::AbortedError("a newer stream of this node took its place"));
  const Id id = ++last_id_;
  sessions_[id] = {.node = node, .key_id = std::string(key_id), .sink = &sink};
  seats_[node].newcomer = id;
  return id;
}

void Sessions::Receive(Id id, v1::AgentMessage message) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end()) return;
  Session& session = found->second;
  if (session.run.has_value() == message.has_hello()) {
    Close(id, absl::FailedPreconditionError("a stream must have one Hello, and have it first"));
    return;
  }
  if (message.has_hello()) session.run = message.hello().run();
  absl::Status status = Confine(message);
  if (status.ok() && message.has_fetch()) status = Serve(session, message.fetch());
  if (!status.ok()) {
    log_.Warning(session.node, ": ", status.message());
    Close(id, status);
    return;
  }
  if (message.has_forecast()) {
    // Any controller may have asked.
    v1::Letter letter;
    letter.mutable_forecast()->set_node(session.node);
    *letter.mutable_forecast()->mutable_forecast() = message.forecast();
    replicas_.peers().Broadcast(letter);
    return on_forecast(session.node, message.forecast());
  }
  if (message.has_fetch()) return;

  // Whatever arrives before that task runs shares its commit.
  if (batch_.empty()) executor_.Post([this] { Flush(); });
  batch_.push_back({.id = id, .message = std::move(message)});
}

void Sessions::Resume(Id id) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || found->second.blobs_owed.empty()) return;
  const absl::Status status =
      store_.Read([&](const Snapshot& snapshot) { return SendBlobs(snapshot, found->second); });
  if (!status.ok()) Close(id, status);
}

void Sessions::Detach(Id id) {
  const auto session = sessions_.extract(id);
  if (!session) return;
  const auto found = seats_.find(session.mapped().node);
  Seat& seat = found->second;
  if (seat.holder == id) replicas_.peers().NoteStream(found->first, 0);
  (seat.holder == id ? seat.holder : seat.newcomer) = 0;
  if (seat.holder == 0 && seat.newcomer == 0) seats_.erase(found);
  on_news();
}

uint64_t Sessions::StreamOf(string_view node) const {
  const Id id = SeatOf(node).holder;
  return std::max(id != 0 ? sessions_.at(id).stream : 0, replicas_.peers().StreamOf(node));
}

void Sessions::Flush() {
  std::vector<Pending> batch = std::exchange(batch_, {});
  // An agent sends again whatever was not acknowledged.
  std::erase_if(batch, [this](const Pending& pending) { return !sessions_.contains(pending.id); });
  if (batch.empty()) return;
  const absl::Status status = store_.Write([&](Transaction& transaction) -> absl::Status {
    for (Pending& pending : batch) RETURN_IF_ERROR(Record(transaction, pending));
    return absl::OkStatus();
  });
  if (status != store_status_) {
    if (status.ok()) log_.Info("reports are being stored again");
    if (!status.ok()) log_.Error(status.message(), "; agents keep their reports until then");
    store_status_ = status;
  }
  if (absl::IsUnavailable(status)) replicas_.Rejoin();
  for (Pending& pending : batch) {
    if (!status.ok()) pending.refusal = status;
    Reply(pending);
  }
  for (const Pending& pending : batch) {
    const v1::AgentMessage::Report& report = pending.message.report();
    if (!pending.message.has_report() || report.has_standing()) on_news();
    if (!report.events().empty()) on_events();
  }
}

absl::Status Sessions::Record(Transaction& transaction, Pending& pending) {
  const Session& session = sessions_.at(pending.id);
  const v1::AgentMessage& message = pending.message;
  ASSIGN_OR_RETURN(std::optional<v1::NodeRecord> node, transaction.FindNode(session.node));
  if (!node || node->key_id() != session.key_id) {
    pending.refusal = KeyRevokedError(session.node);
    return absl::OkStatus();
  }
  // A run that was turned away or superseded earlier in this batch is about to be closed.
  if (!message.has_hello() && node->agent().run() != session.run) return absl::OkStatus();
  // What waited here during a pause must not overwrite what its agent has since told another.
  if (!message.has_hello() && node->stream() != session.stream) {
    pending.refusal = absl::AbortedError("a newer stream of this node took its place");
    return absl::OkStatus();
  }

  const absl::Time now = clock_.Now();
  if (pending.refusal = CheckAllowance(*node, now); !pending.refusal.ok()) return absl::OkStatus();
  const auto look = [&](bool connected) -> absl::Status {
    ASSIGN_OR_RETURN(const v1::State sight,
                     RecordSight(transaction, revisions_, *node, connected, now));
    node->set_sight(sight);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const ChainEnd before, transaction.HistoryEnd());
  // It may have gone stale since anyone looked, and this would hide that.
  RETURN_IF_ERROR(look(!message.has_hello() || IsConnected(node->name())));
  RETURN_IF_ERROR(Hear(transaction, *node, pending));
  RETURN_IF_ERROR(look(true));
  ASSIGN_OR_RETURN(const ChainEnd after, transaction.HistoryEnd());
  if (after.number != before.number)
    Charge(*node, message.ByteSizeLong(), after.number - before.number, now);
  return transaction.PutNode(*node);
}

absl::Status Sessions::Hear(Transaction& transaction, v1::NodeRecord& node, Pending& pending) {
  Session& session = sessions_.at(pending.id);
  const v1::AgentMessage& message = pending.message;
  Intake intake(transaction, node, clock_.Now());
  if (message.has_hello()) {
    ASSIGN_OR_RETURN(const auto admission, intake.Hello(message.hello(), IsConnected(node.name())));
    if (admission == Intake::Admission::kTwin) {
      pending.refusal = absl::AlreadyExistsError(DescribeContest(node));
    } else {
      session.stream = std::max<uint64_t>(node.stream() + 1, absl::ToUnixMicros(clock_.Now()));
      node.set_stream(session.stream);
      ASSIGN_OR_RETURN(const v1::FleetRecord fleet, transaction.Fleet());
      ASSIGN_OR_RETURN(pending.replies.emplace_back(),
                       WelcomeOf(transaction, fleet, node, session));
      RETURN_IF_ERROR(AddNews(transaction, fleet, node, session, pending.replies));
    }
  }
  if (message.has_answer()) RETURN_IF_ERROR(intake.Answer(message.answer()));
  if (message.has_report()) RETURN_IF_ERROR(intake.Report(message.report()));
  if (const auto& events = message.report().events(); !events.empty()) {
    // Its facts choose its layers, and so its own members too.
    if (std::ranges::any_of(events, &v1::Event::has_status)) {
      with_new_facts_.insert(node.name());
      replicas_.peers().Tell(v1::Letter::NEWS_MEMBERS);
      RenewMembers();
    }
    *pending.replies.emplace_back().mutable_acknowledged() = events.rbegin()->id();
  }
  return absl::OkStatus();
}

void Sessions::Reply(Pending& pending) {
  const auto found = sessions_.find(pending.id);
  if (found == sessions_.end()) return;
  if (!pending.refusal.ok()) {
    Close(pending.id, pending.refusal);
    return;
  }
  const Session& session = found->second;
  if (pending.message.has_hello()) {
    Close(SeatOf(session.node).holder,
          absl::AbortedError("another agent has connected with this node's identity"));
    seats_[session.node] = {.holder = pending.id};
    replicas_.peers().NoteStream(session.node, session.stream);
  }
  for (const v1::ControllerMessage& reply : pending.replies) session.sink->Send(reply);
}

absl::Status Sessions::Serve(Session& session, const v1::AgentMessage::Fetch& fetch) {
  return store_.Read([&](const Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const v1::NodeRecord node,
                     AuthenticatedNode(snapshot, session.node, session.key_id));
    ASSIGN_OR_RETURN(const auto revision, revisions_.Open(snapshot, node.revision()));
    std::set<std::string> allowed = revision->Digests(revision->Matching(node));
    if (!revision->secrets.empty()) {
      ASSIGN_OR_RETURN(const v1::FleetRecord fleet, snapshot.Fleet());
      for (const auto& [name, digest] : SecretDigests(fleet, *revision, node))
        allowed.insert(digest);
    }
    for (const std::string& digest : session.blobs_owed) allowed.erase(digest);
    for (const std::string& digest : fetch.digests()) {
      // No error otherwise: it may be for an assignment whose successor is already on its way.
      if (allowed.erase(digest) > 0) session.blobs_owed.push_back(digest);
    }
    return SendBlobs(snapshot, session);
  });
}

absl::Status Sessions::SendBlobs(const Snapshot& snapshot, Session& session) {
  for (auto& owed = session.blobs_owed; !owed.empty() && !session.sink->IsFull();
       owed.pop_front()) {
    absl::StatusOr<std::string> data = snapshot.Blob(owed.front());
    // A secret is erased once no assignment names it.
    if (absl::IsNotFound(data.status())) continue;
    v1::ControllerMessage message;
    message.mutable_blob()->set_digest(owed.front());
    ASSIGN_OR_RETURN(*message.mutable_blob()->mutable_data(), std::move(data));
    session.sink->Send(message);
  }
  return absl::OkStatus();
}

void Sessions::CloseAll(const absl::Status& reason) {
  while (!sessions_.empty()) Close(sessions_.begin()->first, reason);
}

void Sessions::Close(Id id, const absl::Status& reason) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end()) return;
  AgentSink& sink = *found->second.sink;
  Detach(id);
  sink.Close(reason);
}

Sessions::Seat Sessions::SeatOf(string_view node) const {
  const auto found = seats_.find(node);
  return found != seats_.end() ? found->second : Seat{};
}

}  // namespace lockstep
