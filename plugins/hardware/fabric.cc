#include "plugins/hardware/fabric.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/engine/hardware_goals.h"
#include "core/manifest/networks.h"
#include "core/stack/accelerators.h"
#include "core/stack/rdma.h"

namespace lockstep {
namespace {

using Wanted = v1::Hardware::Fabric;

std::string KindOf(const Wanted& wanted) {
  if (wanted.kind() == Wanted::KIND_INFINIBAND) return "infiniband";
  return wanted.kind() == Wanted::KIND_ROCE ? "roce" : "";
}

// Why a port does not count and what to do, or nothing if it counts.
std::string Shortfall(const Wanted& wanted, const RdmaPort& port) {
  if (!KindOf(wanted).empty() && port.kind != KindOf(wanted)) return "is not " + KindOf(wanted);
  if (wanted.has_model() && !port.model.empty() && !NamesModel(wanted.model(), port.model)) {
    return "is a " + port.model;
  }
  if (port.state == "INIT" || port.state == "ARMED") {
    return absl::StrCat("is stuck in ", port.state, "; check the subnet manager");
  }
  if (!port.IsActive()) {
    return absl::StrCat("is ", port.state,
                        port.physical_state.empty() ? "" : " (" + port.physical_state + ")",
                        "; check its cable and its switch port");
  }
  if (port.rate >= wanted.rate()) return "";
  return absl::StrCat("runs at ", port.rate, " Gb/s; check its cable and its switch port");
}

// A fast port is of little use behind a PCIe link that has trained down.
void JudgeBus(const Wanted& wanted, const RdmaPort& port, const FileReader& files,
              Assessment& assessment) {
  constexpr std::array kLaneRates = {2.0, 4.0, 7.88, 15.75, 31.5, 63.0, 126.0};  // Gb/s
  if (port.address.empty()) return;
  const absl::StatusOr<PcieLink> link = ReadLink(files, port.address, LinkState::kCurrent);
  if (!link.ok() || link->width == 0) return;
  const double carried = kLaneRates.at(link->generation - 1) * link->width;
  if (carried >= port.rate) return;
  assessment.Find(carried < wanted.rate() ? v1::STATE_DRIFTED : v1::STATE_WARNING, port.Name(files),
                  " has a PCIe link of ", link->ToString(), ", too slow for ", port.rate,
                  " Gb/s; reseat the adapter, and check its slot");
}

struct Route {
  std::string interface;
  Network network;
  bool direct = false;  // with no gateway
};

absl::StatusOr<std::vector<Route>> ReadRoutes(const FileReader& files) {
  std::vector<Route> routes;
  ASSIGN_OR_RETURN(const std::string four, files.Read("/proc/net/route"));
  for (const string_view line : Lines(four)) {
    const std::vector<string_view> cells = Words(line);
    uint32_t destination = 0;
    uint32_t mask = 0;
    if (cells.size() < 8 || !absl::SimpleHexAtoi(cells[1], &destination) ||
        !absl::SimpleHexAtoi(cells[7], &mask)) {
      continue;
    }
    // "*" is a blackhole's. Any interface may have the link-local network.
    const auto bytes = std::bit_cast<std::array<uint8_t, 4>>(destination);
    if (cells[0] == "*" || (bytes[0] == 169 && bytes[1] == 254)) continue;
    Network network{.prefix = static_cast<uint32_t>(std::popcount(mask))};
    std::ranges::copy(bytes, network.bytes.begin());
    routes.push_back({std::string(cells[0]), network, cells[2] == "00000000"});
  }
  ASSIGN_OR_RETURN(const std::string six, files.ReadOrEmpty("/proc/net/ipv6_route"));
  for (const string_view line : Lines(six)) {
    const std::vector<string_view> cells = Words(line);
    Network network{.is_v6 = true};
    if (cells.size() < 10 || cells[0].size() != 32 ||
        !absl::SimpleHexAtoi(cells[1], &network.prefix))
      continue;
    // Every interface has the link-local and the multicast networks.
    if (absl::StartsWith(cells[0], "fe80") || absl::StartsWith(cells[0], "ff")) continue;
    for (size_t i = 0; i < network.bytes.size(); ++i) {
      uint32_t byte = 0;
      if (absl::SimpleHexAtoi(cells[0].substr(2 * i, 2), &byte))
        network.bytes.at(i) = static_cast<uint8_t>(byte);
    }
    routes.push_back(
        {std::string(cells[9]), network, cells[4].find_first_not_of('0') == string_view::npos});
  }
  return routes;
}

// With the bonds that they are in.
std::set<std::string> InterfacesOf(const std::vector<RdmaPort>& ports, const FileReader& files) {
  std::set<std::string> interfaces;
  for (const RdmaPort& port : ports) {
    const std::string directory = absl::StrCat(Parent(Parent(port.Directory())), "/device/net");
    for (const std::string& name : files.List(directory).value_or(std::vector<std::string>())) {
      interfaces.insert(name);
      const auto bond = files.Stat(absl::StrCat("/sys/class/net/", name, "/master"));
      if (bond.ok()) interfaces.emplace(BaseName(bond->link_target));
    }
  }
  return interfaces;
}

// The `ailing` ports are still the fabric's, and so no strangers in its subnet.
absl::Status JudgeSubnet(const std::vector<RdmaPort>& ports, const std::vector<RdmaPort>& ailing,
                         const FileReader& files, Assessment& assessment) {
  const std::set<std::string> interfaces = InterfacesOf(ports, files);
  if (interfaces.empty()) {
    assessment.Remark("the ports have no IP interfaces, and so share no subnet");
    return absl::OkStatus();
  }
  std::set<std::string> familiar = InterfacesOf(ailing, files);
  familiar.insert(interfaces.begin(), interfaces.end());
  // A VLAN or a partition is named after its parent: ib0.8001.
  const auto parent = [](const Route& route) {
    return route.interface.substr(0, route.interface.find('.'));
  };
  ASSIGN_OR_RETURN(const std::vector<Route> routes, ReadRoutes(files));
  for (const Route& ours : routes) {
    if (!interfaces.contains(parent(ours))) continue;
    if (ours.network.prefix == 0) {
      assessment.Drifted("a default route leads through ", ours.interface,
                         "; move it to the management network");
      continue;
    }
    for (const Route& other : routes) {
      if (familiar.contains(parent(other))) continue;
      if (!ours.direct || !other.direct || other.network.prefix == 0) continue;
      if (!ours.network.Contains(other.network) && !other.network.Contains(ours.network)) continue;
      assessment.Drifted(ours.interface, " shares ", ours.network.ToString(), " with ",
                         other.interface, "; give the fabric a subnet of its own");
    }
  }
  return absl::OkStatus();
}

std::string Summary(const std::vector<RdmaPort>& ports) {
  std::map<std::string, size_t> counts;
  for (const RdmaPort& port : ports) {
    ++counts[port.IsActive()
                 ? absl::StrCat(Trim(port.model + " " + port.kind), " at ", port.rate, " Gb/s")
                 : "not active"];
  }
  if (counts.empty()) return "none";
  return absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " ", Trim(entry.first));
  });
}

absl::Status Assess(const Wanted& wanted, Observer& observer, Assessment& assessment) {
  const FileReader& files = observer.files();
  ASSIGN_OR_RETURN(const std::vector<RdmaPort> ports, ReadRdmaPorts(files));
  // A tree without sysfs does not show that there are none.
  if (ports.empty() && !files.Exists("/sys/class"))
    RETURN_IF_ERROR(files.List("/sys/bus").status());
  assessment.observed = Summary(ports);
  std::vector<RdmaPort> counted;
  std::vector<RdmaPort> others;
  for (const RdmaPort& port : ports) {
    if (!Shortfall(wanted, port).empty()) {
      others.push_back(port);
      continue;
    }
    counted.push_back(port);
    JudgeBus(wanted, port, files, assessment);
    if (wanted.has_model() && port.model.empty()) {
      assessment.Unknown("cannot tell the model of ", port.Name(files));
    }
  }
  const std::string count = wanted.has_ports() ? wanted.ports() : ">=1";
  std::vector<RdmaPort> ailing = others;
  std::erase_if(ailing, [&](const RdmaPort& port) {
    return std::ranges::none_of(counted, [&](const RdmaPort& sound) {
      return port.kind == sound.kind && port.model == sound.model;
    });
  });
  if (!MeetsCount(count, counted.size())) {
    assessment.Drifted(
        "found ", Count(counted.size(), "such active port"), ", not ", count,
        others.empty() ? "; check the adapters, and that their driver is loaded" : "");
    for (const RdmaPort& port : others)
      assessment.Drifted(port.Name(files), " ", Shortfall(wanted, port));
  } else if (count.starts_with(">=")) {
    // Such a count cannot tell a dead port from a spare one.
    for (const RdmaPort& port : ailing) {
      assessment.Warning(port.Name(files), " ", Shortfall(wanted, port),
                         ", or write the exact number of ports");
    }
  } else {
    ailing.clear();
  }
  if (!wanted.own_subnet() || counted.empty()) return absl::OkStatus();
  return JudgeSubnet(counted, ailing, files, assessment);
}

std::string Expected(const Wanted& wanted) {
  std::vector<std::string> parts = {wanted.ports(), wanted.model(), KindOf(wanted), "ports"};
  if (wanted.has_rate()) parts.push_back(absl::StrCat("at ", wanted.rate(), " Gb/s"));
  if (wanted.own_subnet()) parts.emplace_back("on their own subnet");
  std::erase(parts, "");
  return absl::StrJoin(parts, " ");
}

}  // namespace

Goal FabricHardwareGoal(const v1::Hardware::Fabric& wanted) {
  return PartsGoal("hardware.fabric", Expected(wanted), std::bind_front(Assess, std::cref(wanted)));
}

}  // namespace lockstep
