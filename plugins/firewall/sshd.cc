#include "plugins/firewall/sshd.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/unit_files.h"
#include "core/stack/processes.h"
#include "core/stack/uptime.h"

namespace lockstep::firewall {
namespace {

using Ports = std::set<uint32_t>;

// Of "22", "192.0.2.1:22" or "[::]:22".
void AddPort(string_view address, Ports& ports) {
  if (uint32_t port = 0; absl::SimpleAtoi(address.substr(address.rfind(':') + 1), &port))
    ports.insert(port);
}

// In the hex of /proc/net/tcp, whose words are little-endian.
bool IsLoopback(string_view address) {
  return address.size() == 8 ? absl::EndsWith(address, "7F")
                             : address == "00000000000000000000000001000000";
}

// Nothing if no sshd is seen to listen at all.
absl::StatusOr<std::optional<Ports>> ListeningPorts(const FileReader& files) {
  ASSIGN_OR_RETURN(const auto daemons, FindDaemons(files, {"sshd"}));
  std::set<std::string> sockets;
  for (const auto& [name, process] : daemons) {
    const std::string folder = absl::StrCat("/proc/", process, "/fd");
    for (const std::string& entry : files.List(folder).value_or(std::vector<std::string>())) {
      if (const auto link = files.Stat(JoinPath(folder, entry)); link.ok())
        sockets.insert(link->link_target);
    }
  }
  std::optional<Ports> ports;
  if (sockets.empty()) return ports;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    ASSIGN_OR_RETURN(const std::string text, files.ReadOrEmpty(table));
    for (const string_view line : Lines(text)) {
      constexpr string_view kListening = "0A";
      const std::vector<string_view> row = Words(line);
      if (row.size() < 10 || row[3] != kListening) continue;
      if (!sockets.contains(absl::StrCat("socket:[", row[9], "]"))) continue;
      if (!ports) ports.emplace();
      const size_t colon = row[1].find(':');
      uint32_t port = 0;
      if (!IsLoopback(row[1].substr(0, colon)) &&
          absl::SimpleHexAtoi(row[1].substr(colon + 1), &port)) {
        ports->insert(port);
      }
    }
  }
  return ports;
}

absl::StatusOr<Ports> SocketUnitPorts(Observer& observer) {
  Ports ports;
  for (const char* name : {"ssh.socket", "sshd.socket"}) {
    ASSIGN_OR_RETURN(const UnitState unit, observer.Unit(name));
    if (!unit.active() && unit.enablement != "enabled") continue;
    ASSIGN_OR_RETURN(const auto settings, ReadUnitSettings(observer.files(), name));
    for (const Assignment& setting : settings) {
      if (setting.key != "ListenStream") continue;
      setting.value.empty() ? ports.clear() : AddPort(setting.value, ports);
    }
  }
  return ports;
}

absl::StatusOr<Ports> ConfiguredPorts(const FileReader& files) {
  ASSIGN_OR_RETURN(std::string text, files.ReadOrEmpty("/etc/ssh/sshd_config"));
  constexpr string_view kDropIns = "/etc/ssh/sshd_config.d";
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files.ListOrEmpty(kDropIns));
  for (const std::string& name : names) {
    if (!name.ends_with(".conf")) continue;
    ASSIGN_OR_RETURN(const std::string more, files.ReadOrEmpty(JoinPath(kDropIns, name)));
    absl::StrAppend(&text, "\n", more);
  }
  absl::StrReplaceAll({{"=", " "}}, &text);
  Ports ports;
  for (const string_view line : Lines(text)) {
    const std::vector<string_view> words = Words(line);
    if (words.size() < 2) continue;
    const bool names_port =
        std::ranges::count(words[1], ':') == 1 || absl::StrContains(words[1], "]:");
    if (absl::EqualsIgnoreCase(words[0], "Port") ||
        (absl::EqualsIgnoreCase(words[0], "ListenAddress") && names_port)) {
      AddPort(words[1], ports);
    }
  }
  return ports.empty() ? Ports{22} : ports;
}

}  // namespace

absl::StatusOr<Ports> SshPorts(Observer& observer) {
  const FileReader& files = observer.files();
  ASSIGN_OR_RETURN(const std::optional<Ports> listening, ListeningPorts(files));
  if (listening) return *listening;
  if (!files.Exists("/usr/sbin/sshd")) return Ports();
  ASSIGN_OR_RETURN(const Ports activated, SocketUnitPorts(observer));
  return activated.empty() ? ConfiguredPorts(files) : activated;
}

std::optional<std::string> LoginOlderThan(const FileReader& files, absl::Duration uptime) {
  static constexpr std::array kLogins = {"sshd",         "sshd-session", "dropbear", "mosh-server",
                                         "tmux: server", "screen",       "SCREEN"};
  for (int64_t process = getppid(); process > 0;) {
    const std::optional<ProcessStart> start = ReadProcessStart(files, process);
    if (!start) break;
    if (std::ranges::count(kLogins, start->name) > 0) {
      if (start->uptime >= uptime) break;
      return absl::StrCat(start->name, " (pid ", process, ")");
    }
    process = start->parent;
  }
  return std::nullopt;
}

}  // namespace lockstep::firewall
