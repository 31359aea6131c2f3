#include "controller/fleet/inquiries.h"

#include <algorithm>

namespace lockstep {
namespace {

constexpr size_t kInquiriesKept = 4;

v1::ControllerMessage BlobMessage(uint64_t inquiry, const std::string& digest,
                                  const std::string& data) {
  v1::ControllerMessage message;
  v1::Inquiry& part = *message.mutable_inquiry();
  part.set_id(inquiry);
  part.mutable_blob()->set_digest(digest);
  part.mutable_blob()->set_data(data);
  return message;
}

}  // namespace

Inquiries::Inquiries(Sessions& sessions, const Clock& clock)
    : sessions_(sessions), last_id_(absl::ToUnixMicros(clock.Now())) {
  sessions_.on_forecast = std::bind_front(&Inquiries::OnForecast, this);
}

uint64_t Inquiries::Ask(const std::vector<Subject>& subjects, const OpenRevision& revision,
                        const Blobs& blobs, const v1::Signature& signature) {
  if (inquiries_.size() == kInquiriesKept) inquiries_.erase(inquiries_.begin());
  Inquiry& inquiry = inquiries_[++last_id_];
  std::map<std::string, v1::ControllerMessage> blob_messages;  // by digest
  for (const auto& [node, has, to_stage] : subjects) {
    inquiry.awaited[node.name()] = {sessions_.StreamOf(node.name()), to_stage};
    for (const std::string& digest : revision.Digests(revision.Matching(node))) {
      if (has.contains(digest)) continue;
      v1::ControllerMessage& message = blob_messages[digest];
      if (!message.has_inquiry()) message = BlobMessage(last_id_, digest, blobs.at(digest));
      sessions_.Send(node.name(), message);
    }
    v1::ControllerMessage message;
    v1::Inquiry& part = *message.mutable_inquiry();
    part.set_id(last_id_);
    part.mutable_assignment()->set_node(node.name());
    part.mutable_assignment()->set_index(revision.index_bytes);
    *part.mutable_assignment()->mutable_labels() = node.labels();
    *part.mutable_assignment()->mutable_waived() = node.waived();
    *part.mutable_assignment()->mutable_signature() = signature;
    sessions_.Send(node.name(), message);
  }
  return last_id_;
}

void Inquiries::OnForecast(const std::string& node, const v1::AgentMessage::Forecast& forecast) {
  const auto inquiry = inquiries_.find(forecast.inquiry());
  if (inquiry == inquiries_.end()) return;
  const auto awaited = inquiry->second.awaited.extract(node);
  if (!awaited) return;
  v1::Plan plan = forecast.plan();
  for (const std::string& id : awaited.mapped().to_stage) {
    v1::Repair& change = *plan.add_changes();
    change.set_id(id);
    change.set_summary("stage it through the BMC, unless the BIOS has it");
    change.set_disruption(v1::DISRUPTION_REBOOT);
    plan.set_disruption(v1::DISRUPTION_REBOOT);
  }
  v1::Plans::Group& group = inquiry->second.answers[plan.SerializeAsString()];
  group.add_nodes(node);
  *group.mutable_plan() = std::move(plan);
}

absl::StatusOr<v1::Plans> Inquiries::Answers(uint64_t id) const {
  const auto found = inquiries_.find(id);
  if (found == inquiries_.end())
    return absl::NotFoundError("the controller no longer has the agents' plans; ask again");
  v1::Plans plans;
  for (const auto& [node, awaited] : found->second.awaited) {
    const bool can_answer = awaited.stream != 0 && awaited.stream == sessions_.StreamOf(node);
    *(can_answer ? plans.add_awaited() : plans.add_unreached()) = node;
  }
  for (const auto& [bytes, group] : found->second.answers) {
    auto& nodes = *(*plans.add_groups() = group).mutable_nodes();
    std::ranges::sort(nodes);
  }
  std::sort(plans.mutable_groups()->begin(), plans.mutable_groups()->end(),
            [](const auto& a, const auto& b) { return a.nodes(0) < b.nodes(0); });
  return plans;
}

}  // namespace lockstep
