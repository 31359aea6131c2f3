#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/engine/plugin.h"

namespace lockstep {

// Why a setting that needs changes did not get them.
struct Verdict {
  enum class Retry : uint8_t {
    kOnChange,  // nothing was tried, and time alone will not help
    kSoon,      // a lock was held
    kLater,
    kNever,  // until a person has changed something
  };
  v1::State state = v1::STATE_BLOCKED;
  std::string detail;
  Retry retry = Retry::kOnChange;
  v1::Disruption lacks = v1::DISRUPTION_UNSPECIFIED;  // the permit that it waits for, if any
};

// What has happened on a machine since it was last observed.
struct Disturbance {
  std::set<std::string, std::less<>> paths;  // each stands for all that is below it too
  std::set<std::string, std::less<>> units;
  bool all_units = false;
  bool everything = false;
};

// A manifest held against a machine. This is the whole of an audit, and it cannot write.
class Survey {
 public:
  struct Item {
    Goal goal;
    const Provenance* setting = nullptr;
    std::vector<const Item*> needs;  // by the manifest's word
    std::vector<const Item*> after;  // by the plugin's
    Assessment assessment;
    Reads reads;
    std::optional<Verdict> verdict;
  };
  using Scope = std::vector<Item*>;

  enum class Watching : uint8_t { kNo, kYes };

  // Nothing is observed yet. Items' `reads` are filled only when watching.
  Survey(Desired desired, const std::vector<Plugin>& plugins, const Host& host, Watching watching);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;

  const Host& host() const { return host_; }
  // Then what needs a reboot is obstructed, since that reboot would lose it.
  void set_diskless(bool diskless) { diskless_ = diskless; }

  // In the order of the plugins, and then of the ids.
  Scope All();
  // The items that read what was disturbed or are named in `ids`, and those that wait for them.
  Scope Affected(const Disturbance& disturbance, const std::set<std::string>& ids);

  // Observes and plans afresh. A change that would undo another setting is obstructed.
  void Assess(const Scope& scope);

  // An item, other than those in `apart`, whose claims `claim` would break.
  const Item* Opponent(const Claim& claim, const Scope& apart) const;

  // As the manifest and the kind of machine have it.
  v1::Disruption DisruptionOf(const Item& item, v1::Disruption planned) const;

 private:
  void ObstructConflicts(const Scope& scope);
  bool WouldBeLostByItsReboot(const Item& item) const;

  const Desired desired_;
  const Host& host_;
  const Watching watching_;
  bool diskless_ = false;
  std::vector<Item> items_;
};

v1::State StateOf(const Survey::Item& item);
v1::Result ResultOf(const Survey::Item& item);

}  // namespace lockstep
