#include "controller/rollout/scene.h"

#include "core/base/clock.h"
#include "core/base/enum_names.h"

namespace lockstep::rollout {
namespace {

constexpr int kMostNoticesKept = 100;
constexpr size_t kLongestNote = 1500;
// Several times the pace at which the scheduler is asked.
constexpr absl::Duration kViewLasts = absl::Minutes(3);

}  // namespace

void Scene::Note(string_view node, string_view kind, string_view text, string_view actor) {
  v1::HistoryEntry& entry = notes.emplace_back();
  *entry.mutable_time() = ToProto(now);
  entry.set_node(std::string(node));
  entry.set_actor(std::string(actor));
  entry.mutable_note()->set_kind(std::string(kind));
  entry.mutable_note()->set_text(Abbreviate(text, kLongestNote));
}

void Scene::Alarm(string_view node, string_view kind, string_view text) {
  Note(node, kind, text);
  if (!policy.rules().has_webhook()) return;
  auto& outbox = *fleet.mutable_outbox();
  const uint64_t last = outbox.empty() ? 0 : outbox.rbegin()->id();
  if (outbox.size() >= kMostNoticesKept) outbox.erase(outbox.begin());
  v1::Notice& notice = *outbox.Add();
  notice.set_id(std::max(last + 1, static_cast<uint64_t>(absl::ToUnixMicros(now))));
  *notice.mutable_time() = ToProto(now);
  notice.set_kind(std::string(kind));
  notice.set_node(std::string(node));
  notice.set_text(Abbreviate(text, kLongestNote));
  notice.set_rollout(rollout().number());
}

void Scene::Retarget(Member& node, const v1::Aim& aim) {
  if (Same(TargetOf(*node), aim)) return;
  lockstep::Retarget(fleet, node.Edit(), aim, now);
  node.retargeted = true;
}

void Scene::Reissue(Member& node) {
  if (IsAhead(*node)) return;  // it would take the node back
  lockstep::Retarget(fleet, node.Edit(), TargetOf(*node), now);
  node.retargeted = true;
}

bool Scene::IsOverdue(const google::protobuf::Timestamp& since, absl::Duration limit) const {
  return now - std::max(FromProto(since), awake_since) > limit;
}

std::string Scene::WhyStopped() const {
  if (frozen()) return "the fleet is frozen";
  const v1::Rollout::State state = rollout().state();
  if (state == v1::Rollout::STATE_RUNNING || state == v1::Rollout::STATE_COMPLETE) return "";
  return "the rollout is " + NameOf(state);
}

std::string Scene::WhyBlind() const {
  if (!policy.has_scheduler()) return "";
  if (!view.failure.empty()) return "the scheduler cannot be read: " + view.failure;
  return now - view.asked > kViewLasts ? "the scheduler has not answered yet" : "";
}

}  // namespace lockstep::rollout
