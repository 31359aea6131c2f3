#include "controller/rollout/course.h"
#include "core/base/clock.h"

namespace lockstep::rollout {
namespace {

using Order = v1::Order;
using Outcome = v1::Outcome;

constexpr absl::Duration kDeferral = absl::Seconds(10);
constexpr absl::Duration kTestTimeout = absl::Hours(1);

}  // namespace

std::vector<Order::Test> Course::Tests() const {
  const auto has = [&](const auto& label) {
    return node_->labels().contains(label.first) && node_->labels().at(label.first) == label.second;
  };
  std::vector<Order::Test> tests;
  for (const auto& [name, test] : scene_.policy.rules().validate()) {
    if (!std::all_of(test.match().begin(), test.match().end(), has)) continue;
    Order::Test& added = tests.emplace_back();
    added.set_name(name);
    *added.mutable_arguments() = test.run();
    added.set_timeout_seconds(static_cast<uint32_t>(
        absl::ToInt64Seconds(ParseSpan(test.timeout()).value_or(kTestTimeout))));
  }
  std::ranges::sort(tests, {}, &Order::Test::name);
  return tests;
}

std::optional<Outcome> Course::Ask(Order::Verb verb, bool may_send) {
  if (state().order().verb() != verb) {
    // A look takes the place of a permit at once, even for a node that is away.
    const bool ready = node_.connected && may_send && FromProto(state().not_before()) <= scene_.now;
    if (!ready && (verb != Order::VERB_LOOK || !state().has_order())) return std::nullopt;
    Issue(verb);
  }
  const Outcome& outcome = node_->standing().outcome();
  // One above ours was for a database that has since been put back.
  if (outcome.order() > state().order().id()) Issue(verb);
  if (outcome.order() != state().order().id()) {
    node_.sends_order = may_send;
    return std::nullopt;
  }
  Edit().clear_order();
  if (outcome.kind() != Outcome::KIND_REFUSED && verb != Order::VERB_PREPARE)
    Edit().clear_refused_since();
  return outcome;
}

void Course::Issue(Order::Verb verb) {
  Order order;
  order.set_id(NextOrderId(scene_, node_));
  order.set_verb(verb);
  order.set_maintenance(state().id());
  order.set_node(node_->name());
  order.set_boot_id(node_->agent().boot_id());
  *order.mutable_generation() = node_->generation();
  order.set_plan(verb == Order::VERB_APPLY ? state().plan() : node_->standing().need().plan());
  order.set_undo(state().undo());
  if (verb == Order::VERB_PREPARE || verb == Order::VERB_VALIDATE) {
    for (Order::Test& test : Tests()) *order.add_tests() = std::move(test);
  }
  *Edit().mutable_order() = std::move(order);
}

void Course::Defer(const std::string& why) {
  *Edit().mutable_not_before() =
      ToProto(scene_.now + std::min(kDeferral, scene_.policy.timeout / 4));
  Edit().set_refusal(why);
}

bool Course::BearRefusal(const Outcome& refusal, Phase again) {
  if (!state().has_refused_since()) *Edit().mutable_refused_since() = ToProto(scene_.now);
  // What runs on a node that is as it was, or that nothing keeps jobs from, counts as a job.
  const absl::Duration limit = state().must_validate() && node_.seat != nullptr
                                   ? scene_.policy.timeout
                                   : scene_.policy.drain_timeout;
  if (!scene_.IsOverdue(state().refused_since(), limit)) {
    Defer(refusal.detail());
    return Enter(again);
  }
  Edit().clear_refused_since();
  if (!state().must_validate()) return TimeOutDrain(refusal.detail());
  return Fail(absl::StrCat("after ", FormatSpan(limit), ", ", refusal.detail()));
}

}  // namespace lockstep::rollout
