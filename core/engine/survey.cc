#include "core/engine/survey.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/path.h"
#include "core/engine/causes.h"
#include "core/manifest/result_ids.h"

namespace lockstep {
namespace {

using Item = Survey::Item;

// For a setting that no plugin took up, which must never pass as in order.
Goal Orphan(const std::string& id) {
  return {.id = id, .assess = [](Observer&, Assessment&) {
            return absl::UnimplementedError("this release cannot judge this setting");
          }};
}

bool ReadsAnyOf(const Reads& reads, const Disturbance& disturbance,
                const std::set<string_view>& changed_listings) {
  const auto path_disturbed = [&](string_view path) {
    if (absl::EndsWith(path, "/") && changed_listings.contains(Parent(path))) return true;
    for (; path.size() > 1; path = Parent(path)) {
      if (disturbance.paths.contains(path)) return true;
    }
    return false;
  };
  const auto unit_disturbed = [&](const std::string& unit) {
    return disturbance.all_units || disturbance.units.contains(unit);
  };
  return std::ranges::any_of(reads.paths, path_disturbed) ||
         std::ranges::any_of(reads.units, unit_disturbed);
}

}  // namespace

Survey::Survey(Desired desired, const std::vector<Plugin>& plugins, const Host& host,
               Watching watching)
    : desired_(std::move(desired)), host_(host), watching_(watching) {
  // Items never move: there is exactly one for each setting.
  items_.reserve(desired_.settings.size());
  std::unordered_map<std::string_view, const Item*> by_id;
  const auto add = [&](Goal goal) {
    const auto setting = desired_.settings.find(goal.id);
    if (setting == desired_.settings.end() || by_id.contains(goal.id)) return;
    by_id[setting->first] = &items_.emplace_back(Item{std::move(goal), &setting->second});
  };
  for (const Plugin& plugin : plugins) {
    std::vector<Goal> goals = plugin.goals(desired_.manifest);
    std::ranges::sort(goals, {}, [](const Goal& goal) { return absl::StripSuffix(goal.id, "]"); });
    for (Goal& goal : goals) add(std::move(goal));
  }
  for (const auto& [id, setting] : desired_.settings) {
    if (!by_id.contains(id)) add(Orphan(id));
  }

  const auto link = [&](const std::vector<std::string>& ids, std::vector<const Item*>& links) {
    for (const std::string& id : ids) {
      if (const auto found = by_id.find(id); found != by_id.end()) links.push_back(found->second);
    }
  };
  for (Item& item : items_) {
    link(item.setting->needs, item.needs);
    link(item.goal.after, item.after);
    // The manifest's word outranks the plugin's.
    std::erase_if(item.after, [&](const Item* other) {
      return std::ranges::count(other->setting->needs, item.goal.id) > 0;
    });
    item.assessment.Unknown("not observed yet");
  }
}

Survey::Scope Survey::All() {
  Scope scope;
  scope.reserve(items_.size());
  for (Item& item : items_) scope.push_back(&item);
  return scope;
}

Survey::Scope Survey::Affected(const Disturbance& disturbance, const std::set<std::string>& ids) {
  if (disturbance.everything) return All();
  std::set<string_view> changed_listings;
  for (const std::string& path : disturbance.paths) changed_listings.insert(Parent(path));

  std::unordered_set<const Item*> affected;
  for (const Item& item : items_) {
    if (ids.contains(item.goal.id) || ReadsAnyOf(item.reads, disturbance, changed_listings)) {
      affected.insert(&item);
    }
  }
  const auto is_affected = [&](const Item* item) { return affected.contains(item); };
  for (size_t known = 0; known != affected.size();) {
    known = affected.size();
    for (const Item& item : items_) {
      if (item.verdict && (std::ranges::any_of(item.needs, is_affected) ||
                           std::ranges::any_of(item.after, is_affected))) {
        affected.insert(&item);
      }
    }
  }
  Scope scope = All();
  std::erase_if(scope, std::not_fn(is_affected));
  return scope;
}

void Survey::Assess(const Scope& scope) {
  Observer observer(host_, diskless_);
  std::vector<Assessment*> assessments;
  for (Item* item : scope) {
    item->reads = {};
    observer.NoteIn(watching_ == Watching::kYes ? &item->reads : nullptr);
    item->assessment = {.id = item->goal.id};
    if (const absl::Status status = item->goal.assess(observer, item->assessment); !status.ok()) {
      item->assessment.Unknown(status.message());
      item->assessment.changes.clear();
    }
    if (diskless_ && WouldBeLostByItsReboot(*item)) {
      item->assessment.Obstructed(
          "this needs a reboot, and a diskless node forgets everything then; rebuild its image "
          "with lockstep apply --root");
    }
    assessments.push_back(&item->assessment);
  }
  observer.NoteIn(nullptr);  // a log that grows is no reason to look again
  FindCauses(assessments, observer);
  ObstructConflicts(scope);
}

bool Survey::WouldBeLostByItsReboot(const Item& item) const {
  // The BIOS and the GPUs keep these themselves.
  const std::string& id = item.goal.id;
  if (IsSetByBmc(id) || id == "gpu.ecc") return false;
  return item.assessment.awaits_reboot ||
         std::ranges::any_of(item.assessment.changes, [&](const Change& change) {
           return DisruptionOf(item, change.disruption) == v1::DISRUPTION_REBOOT;
         });
}

void Survey::ObstructConflicts(const Scope& scope) {
  std::unordered_multimap<std::string_view, std::pair<Item*, const Claim*>> contested;
  for (Item* item : scope) {
    if (item->assessment.changes.empty()) continue;
    for (const Claim& claim : item->assessment.claims)
      contested.emplace(claim.resource, std::pair(item, &claim));
  }
  if (contested.empty()) return;
  for (const Item& other : items_) {
    for (const Claim& standing : other.assessment.claims) {
      for (auto [it, end] = contested.equal_range(standing.resource); it != end; ++it) {
        const auto [item, claim] = it->second;
        if (item == &other || !claim->ConflictsWith(standing)) continue;
        item->assessment.Obstructed("conflicts with ", other.setting->id, " (",
                                    other.setting->where.FileAndLine(), ") over ", claim->resource,
                                    "; change one of them");
      }
    }
  }
}

const Item* Survey::Opponent(const Claim& claim, const Scope& apart) const {
  const auto opposes = [&](const Claim& standing) {
    return standing.resource == claim.resource && standing.ConflictsWith(claim);
  };
  for (const Item& item : items_) {
    if (std::ranges::any_of(item.assessment.claims, opposes) &&
        std::ranges::count(apart, &item) == 0) {
      return &item;
    }
  }
  return nullptr;
}

v1::Disruption Survey::DisruptionOf(const Item& item, v1::Disruption planned) const {
  if (host_.kind() == HostKind::kImage) return v1::DISRUPTION_NONE;
  return item.setting->disruption != v1::DISRUPTION_UNSPECIFIED ? item.setting->disruption
                                                                : planned;
}

v1::State StateOf(const Item& item) {
  return item.verdict ? Worse(item.verdict->state, item.assessment.state) : item.assessment.state;
}

v1::Result ResultOf(const Item& item) {
  constexpr size_t kLongestValue = 256;
  constexpr size_t kLongestDetail = 2000;
  const Assessment& assessment = item.assessment;
  std::vector<std::string> details = assessment.details;
  if (item.verdict && !item.verdict->detail.empty()) details.push_back(item.verdict->detail);
  for (std::string& detail : details) detail = Abbreviate(Printable(detail), kLongestDetail / 2);

  v1::Result result;
  result.set_id(item.setting->id);
  result.set_state(StateOf(item));
  result.set_expected(Abbreviate(Printable(item.goal.expected), kLongestValue));
  result.set_observed(Abbreviate(Printable(assessment.observed), kLongestValue));
  result.set_detail(Abbreviate(absl::StrJoin(details, "\n"), kLongestDetail));
  result.set_source(item.setting->where.FileAndLine());
  result.set_mode(item.setting->mode);
  result.set_diff(assessment.diff);
  if (assessment.cause) *result.mutable_cause() = *assessment.cause;
  return result;
}

}  // namespace lockstep
