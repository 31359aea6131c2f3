#include "plugins/health/fabric.h"

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/engine/hardware_goals.h"
#include "core/stack/rdma.h"
#include "core/stack/uptime.h"

namespace lockstep {
namespace {

struct Counter {
  const char* name;
  uint64_t ceiling;   // where InfiniBand's narrow counters stop
  uint64_t too_many;  // within kWindow; less growth is a warning
};

// Those that a bad link raises. Congestion raises the others.
constexpr auto kCounters = std::to_array<Counter>({
    {"link_downed", 0xff, 2},
    {"link_error_recovery", 0xff, 10},
    {"local_link_integrity_errors", 0xf, 2},
    {"symbol_error", 0xffff, 120},
    {"port_rcv_errors", 0xffff, 120},
});
constexpr absl::Duration kWindow = absl::Hours(1);

// One counter of one port.
class History {
 public:
  void Record(absl::Duration now, uint64_t total) {
    // One that has fallen was cleared, and has counted up from 0.
    if (readings_++ > 0 && total != total_)
      rises_.emplace_back(now, total > total_ ? total - total_ : total);
    total_ = total;
    std::erase_if(rises_, [&](const auto& rise) { return now - rise.first > kWindow; });
  }

  uint64_t total() const { return total_; }
  bool NeedsSecondReading() const { return readings_ == 1 && total_ > 0; }
  uint64_t Growth() const {
    uint64_t growth = 0;
    for (const auto& [when, rise] : rises_) growth += rise;
    return growth;
  }

 private:
  uint64_t readings_ = 0;
  uint64_t total_ = 0;
  std::vector<std::pair<absl::Duration, uint64_t>> rises_;
};

class CounterWatch {
 public:
  absl::Status Assess(Observer& observer, Assessment& assessment) {
    const FileReader& files = observer.files();
    ASSIGN_OR_RETURN(const std::vector<RdmaPort> ports, ReadRdmaPorts(files));
    if (ports.empty()) {
      assessment.Skipped("this machine has no RDMA port");
      return absl::OkStatus();
    }
    Read(files, ports);
    if (observer.kind() == HostKind::kLive && NeedsSecondReading()) {
      absl::SleepFor(absl::Seconds(1));
      Read(files, ports);
      assessment.Remark("errors were counted earlier; only a second's growth could be judged");
    } else if (NeedsSecondReading()) {
      assessment.Remark("errors were counted earlier; one reading cannot tell whether they grow");
    }
    size_t quiet = 0;
    for (const RdmaPort& port : ports) {
      Assessment part;
      Judge(files, port, part);
      if (part.state == v1::STATE_OK) ++quiet;
      assessment.Absorb(std::move(part));
    }
    assessment.observed = absl::StrCat(quiet, " of ", Count(ports.size(), "port"), " quiet");
    return absl::OkStatus();
  }

 private:
  static std::string PathOf(const RdmaPort& port, const Counter& counter) {
    return absl::StrCat(port.Directory(), "/counters/", counter.name);
  }

  bool NeedsSecondReading() const {
    return std::ranges::any_of(histories_,
                               [](const auto& entry) { return entry.second.NeedsSecondReading(); });
  }

  // Forgets the counters that cannot be read.
  void Read(const FileReader& files, const std::vector<RdmaPort>& ports) {
    const absl::Duration now = Uptime(files).value_or(absl::ZeroDuration());
    std::map<std::string, History> earlier = std::exchange(histories_, {});
    for (const RdmaPort& port : ports) {
      for (const Counter& counter : kCounters) {
        const std::string path = PathOf(port, counter);
        uint64_t total = 0;
        if (!absl::SimpleAtoi(files.Read(path).value_or(""), &total)) continue;
        (histories_[path] = std::move(earlier[path])).Record(now, total);
      }
    }
  }

  void Judge(const FileReader& files, const RdmaPort& port, Assessment& assessment) const {
    bool any = false;
    for (const Counter& counter : kCounters) {
      const auto found = histories_.find(PathOf(port, counter));
      if (found == histories_.end()) continue;
      any = true;
      if (const uint64_t growth = found->second.Growth(); growth > 0) {
        const bool fast = growth >= counter.too_many;
        assessment.Find(fast ? v1::STATE_DRIFTED : v1::STATE_WARNING, port.Name(files), ": ",
                        counter.name, " has grown",
                        fast ? absl::StrCat(" by ", counter.too_many, " or more") : "",
                        " within an hour; clean or replace its cable");
      } else if (found->second.total() == counter.ceiling && port.kind == "infiniband") {
        assessment.Warning(
            port.Name(files), ": ", counter.name, " has stopped at ", counter.ceiling,
            " and hides new errors; check its cable, and clear it with perfquery -R");
      }
    }
    if (!any && port.IsActive()) assessment.Unknown(port.Name(files), " shows no error counters");
  }

  std::map<std::string, History> histories_;  // by the counter's path
};

}  // namespace

Goal FabricHealthGoal(bool enabled) {
  return SwitchedGoal(enabled, "health.fabric", "no growing errors",
                      std::bind_front(&CounterWatch::Assess, std::make_shared<CounterWatch>()));
}

}  // namespace lockstep
