// What Sessions tells agents unasked.

#include <ranges>
#include <utility>

#include "controller/fleet/records.h"
#include "controller/fleet/secrets.h"
#include "controller/fleet/sessions.h"
#include "controller/fleet/signatures.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

// So that a rack which starts at once makes one change to each firewall.
constexpr absl::Duration kMembersDelay = absl::Seconds(1);

// Whether it differs from what was `sent` before, which it then becomes.
bool IsNew(const google::protobuf::Message& message, size_t& sent) {
  const size_t hash = std::hash<std::string>()(message.SerializeAsString());
  return std::exchange(sent, hash) != hash;
}

}  // namespace

void Sessions::Changed(const std::vector<std::string>& nodes) {
  if (nodes.empty()) return;
  v1::Letter letter;
  letter.mutable_changed()->mutable_nodes()->Assign(nodes.begin(), nodes.end());
  replicas_.peers().Broadcast(letter);
  Read(letter);
}

void Sessions::ChangedAll() {
  v1::Letter letter;
  letter.mutable_changed();
  replicas_.peers().Broadcast(letter);
  Read(letter);
}

void Sessions::Send(const std::string& node, const v1::ControllerMessage& message) {
  const Id id = SeatOf(node).holder;
  if (id == 0 || sessions_.at(id).stream != StreamOf(node))
    return replicas_.peers().Deliver(node, message);
  sessions_.at(id).sink->Send(message);
}

void Sessions::Read(const v1::Letter& letter) {
  if (letter.has_changed()) {
    const auto& nodes = letter.changed().nodes();
    if (nodes.empty()) return CatchUp();
    RenewMembers();
    Update({nodes.begin(), nodes.end()});
  }
  if (letter.news() == v1::Letter::NEWS_MEMBERS) RenewMembers();
  if (letter.has_forecast()) on_forecast(letter.forecast().node(), letter.forecast().forecast());
  for (const std::string& node : letter.delivery().nodes()) {
    if (const Id id = SeatOf(node).holder; id != 0)
      sessions_.at(id).sink->Send(letter.delivery().message());
  }
  for (const auto& [node, stream] : letter.streams().numbers()) {
    if (const Id id = SeatOf(node).holder; id != 0 && sessions_.at(id).stream < stream)
      Close(id, absl::AbortedError("an agent has connected elsewhere with this node's identity"));
  }
}

void Sessions::CatchUp() {
  roster_.Forget();
  const auto nodes = std::views::keys(seats_);
  Update({nodes.begin(), nodes.end()});
}

void Sessions::RenewMembers() {
  roster_.Forget();
  if (std::exchange(members_due_, true)) return;
  executor_.PostAfter(kMembersDelay, [this] {
    members_due_ = false;
    roster_.Forget();  // it may have seen a transaction that then failed
    std::set<std::string> nodes = std::exchange(with_new_facts_, {});
    for (const auto& [id, session] : sessions_) {
      if (session.members != 0) nodes.insert(session.node);
    }
    Update({nodes.begin(), nodes.end()});
  });
}

void Sessions::Update(const std::vector<std::string>& nodes) {
  if (std::ranges::none_of(nodes, [this](const auto& node) { return seats_.contains(node); }))
    return;
  const absl::Status status = store_.Read([&](const Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const v1::FleetRecord fleet, snapshot.Fleet());
    for (const std::string& node : nodes) RETURN_IF_ERROR(Update(snapshot, fleet, node));
    return absl::OkStatus();
  });
  if (status.ok()) return;
  // Their next Hello brings them up to date.
  for (const std::string& node : nodes) Close(SeatOf(node).holder, status);
}

absl::Status Sessions::Update(const Snapshot& snapshot, const v1::FleetRecord& fleet,
                              const std::string& node) {
  const Seat seat = SeatOf(node);
  if (seat.holder == 0 && seat.newcomer == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::optional<v1::NodeRecord> record, snapshot.FindNode(node));
  for (const Id id : {seat.holder, seat.newcomer}) {
    if (id != 0 && (!record || record->key_id() != sessions_.at(id).key_id))
      Close(id, KeyRevokedError(node));
  }
  const auto holder = sessions_.find(seat.holder);
  if (!record || holder == sessions_.end()) return absl::OkStatus();
  Session& session = holder->second;
  std::vector<v1::ControllerMessage> messages;
  if (IsNew(fleet.freeze(), session.freeze))
    *messages.emplace_back().mutable_freeze() = fleet.freeze();
  RETURN_IF_ERROR(AddNews(snapshot, fleet, *record, session, messages));
  for (const v1::ControllerMessage& message : messages) session.sink->Send(message);
  return absl::OkStatus();
}

absl::StatusOr<v1::ControllerMessage> Sessions::WelcomeOf(const Snapshot& snapshot,
                                                          const v1::FleetRecord& fleet,
                                                          const v1::NodeRecord& node,
                                                          Session& session) {
  ASSIGN_OR_RETURN(const uint64_t mark, snapshot.Mark(node.name(), node.agent().run()));
  v1::ControllerMessage message;
  v1::ControllerMessage::Welcome& welcome = *message.mutable_welcome();
  // An agent answers a number below what was acknowledged with complete results.
  welcome.set_committed_sequence(node.needs_complete_results() ? 0 : mark);
  if (IsNew(fleet.freeze(), session.freeze) && fleet.has_freeze())
    *welcome.mutable_freeze() = fleet.freeze();
  if (replicas_.shared()) {
    for (std::string& address : replicas_.Addresses()) welcome.add_controllers(std::move(address));
  }
  return message;
}

absl::Status Sessions::AddNews(const Snapshot& snapshot, const v1::FleetRecord& fleet,
                               const v1::NodeRecord& node, Session& session,
                               std::vector<v1::ControllerMessage>& messages) {
  ASSIGN_OR_RETURN(std::optional<v1::ControllerMessage> members,
                   roster_.MembersFor(snapshot, node));
  if (members && IsNew(*members, session.members)) messages.push_back(*std::move(members));
  if (!IsNew(node.generation(), session.generation)) return absl::OkStatus();

  ASSIGN_OR_RETURN(const auto revision, revisions_.Open(snapshot, node.revision()));
  v1::Assignment& assignment = *messages.emplace_back().mutable_assignment();
  *assignment.mutable_generation() = node.generation();
  assignment.set_index(revision->index_bytes);
  *assignment.mutable_labels() = node.labels();
  *assignment.mutable_waived() = node.waived();
  assignment.set_node(node.name());
  assignment.set_diskless(node.diskless());
  if (const v1::Signature* signature = SignatureOf(fleet, node.revision()))
    *assignment.mutable_signature() = *signature;
  const auto secrets = SecretDigests(fleet, *revision, node);
  assignment.mutable_secrets()->insert(secrets.begin(), secrets.end());
  // It asks again for whatever it still needs.
  session.blobs_owed.clear();
  return absl::OkStatus();
}

}  // namespace lockstep
