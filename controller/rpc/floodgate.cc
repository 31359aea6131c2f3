#include "controller/rpc/floodgate.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/base/descriptor.h"
#include "core/base/resident.h"

namespace lockstep {
namespace {

constexpr auto kPace = std::chrono::milliseconds(50);
constexpr int64_t kNotableGrowth = 16 << 20;
// Of bytes that are part of no whole message yet.
constexpr int64_t kNegligible = 2 << 20;
constexpr int64_t kMostOfOne = Floodgate::kLargestMessage * 3 / 2;
constexpr int64_t kMostOfAll = 256 << 20;
// Generously, what TLS and HTTP/2 add to a message, and what pings add in a second.
constexpr uint64_t kOverheadPerMessage = 256;
constexpr uint64_t kBytesPerByteOfOverhead = 32;
constexpr int64_t kPingBytesPerSecond = 4;

struct End {
  std::string host;
  uint16_t port = 0;
};

// `get` is getsockname or getpeername. The port is 0 for anything but a connection.
End EndOf(int socket, decltype(getsockname) get) {
  sockaddr_in6 address{};  // its port lies where IPv4's does
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);  // NOLINT(*-reinterpret-cast)
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (get(socket, generic, &size) != 0 ||
      (address.sin6_family != AF_INET && address.sin6_family != AF_INET6)) {
    return {};
  }
  getnameinfo(generic, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return {host.data(), ntohs(address.sin6_port)};
}

int64_t BytesReceived(int socket) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return static_cast<int64_t>(info.tcpi_bytes_received);
}

struct Flow {
  Descriptor socket;  // a copy, since gRPC may close its own, and use the number again
  End peer;
  int64_t ahead = 0;
};

}  // namespace

Floodgate::Receipt::Receipt(Floodgate& floodgate, const std::string& peer) : floodgate_(floodgate) {
  uint32_t port = 0;
  if (!absl::SimpleAtoi(peer.substr(peer.rfind(':') + 1), &port)) port = 0;
  const std::scoped_lock lock(floodgate_.mutex_);
  entry_ = floodgate_.receipts_.emplace(port, this);
}

Floodgate::Receipt::~Receipt() {
  const std::scoped_lock lock(floodgate_.mutex_);
  if (bytes_ > kNegligible) floodgate_.of_ended_streams_[entry_->first] += bytes_;
  floodgate_.receipts_.erase(entry_);
}

void Floodgate::Receipt::Add(size_t bytes) {
  bytes_ += static_cast<int64_t>(bytes + bytes / kBytesPerByteOfOverhead + kOverheadPerMessage);
}

void Floodgate::Watch(uint16_t port) {
  thread_ = std::jthread([this, port](const std::stop_token& stop) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t low = ResidentBytes(); !stop.stop_requested();
         std::this_thread::sleep_for(kPace)) {
      const int64_t resident = ResidentBytes();
      low = std::min(low, resident);
      if (resident - low < kNotableGrowth) continue;
      low = resident;
      Inspect(port, absl::FromChrono(std::chrono::steady_clock::now() - start));
    }
  });
}

int64_t Floodgate::Accounted(uint16_t peer_port, int64_t received) {
  const std::scoped_lock lock(mutex_);
  int64_t& ended = of_ended_streams_[peer_port];
  // Then they were of an earlier connection from that port.
  if (ended > received + received / 8) ended = 0;
  int64_t bytes = ended;
  for (auto [entry, end] = receipts_.equal_range(peer_port); entry != end; ++entry)
    bytes += entry->second->bytes_;
  return bytes;
}

void Floodgate::Inspect(uint16_t port, absl::Duration uptime) {
  const int64_t pings = kPingBytesPerSecond * absl::ToInt64Seconds(uptime);
  std::vector<int> busy;
  std::error_code error;
  for (std::filesystem::directory_iterator open("/proc/self/fd", error), end; !error && open != end;
       open.increment(error)) {
    if (int number = 0; absl::SimpleAtoi(open->path().filename().native(), &number) &&
                        BytesReceived(number) > pings + kNegligible)
      busy.push_back(number);
  }
  std::vector<Flow> flows;
  int64_t total = 0;
  for (const int number : busy) {
    Flow flow{Descriptor(fcntl(number, F_DUPFD_CLOEXEC, 0))};
    if (EndOf(flow.socket.get(), getsockname).port != port) continue;
    flow.peer = EndOf(flow.socket.get(), getpeername);
    const int64_t received = BytesReceived(flow.socket.get());
    flow.ahead = received - pings - Accounted(flow.peer.port, received);
    if (flow.ahead < kNegligible) continue;
    total += flow.ahead;
    flows.push_back(std::move(flow));
  }
  std::ranges::sort(flows, std::greater(), &Flow::ahead);
  for (const Flow& flow : flows) {
    if (flow.ahead <= kMostOfOne && total <= kMostOfAll) break;
    shutdown(flow.socket.get(), SHUT_RDWR);
    total -= flow.ahead;
    log_.Warning("cut off ", flow.peer.host, ", which had sent ", flow.ahead >> 20,
                 " MiB of unfinished messages");
  }
}

}  // namespace lockstep
