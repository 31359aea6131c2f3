#include <link.h>
#include <sys/mman.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <random>
#include <span>

#include "agent/agent.h"
#include "agent/link/grpc_link.h"
#include "agent/textfile.h"
#include "agent/watch/machine_watcher.h"
#include "core/base/agent_state.h"
#include "core/base/release.h"
#include "core/base/status.h"
#include "core/host/disk_files.h"
#include "core/program/command.h"
#include "plugins/firewall/trial.h"
#include "plugins/gpu/errands.h"

namespace lockstep {
namespace {

struct Flags {
  std::string state_directory = kAgentStatePath;
  std::string join_file;
  std::string root = "/";
  std::string interval = "5m";
  std::string textfile;
  bool audit_only = false;
};

// Feeds systemd's watchdog from the loop, and from inside long work for as long as that keeps to
// its deadlines. So an agent that is truly stuck is restarted.
class Watchdog final : public Progress {
 public:
  explicit Watchdog(Executor& executor) : executor_(executor) {
    if (uint64_t timeout = 0; sd_watchdog_enabled(0, &timeout) > 0) {
      period_ = absl::Microseconds(timeout) / 4;
      Tick();
    }
  }

  void Begin(string_view /*step*/) override { Pulse(""); }
  void Pulse(string_view /*output*/) override {
    const auto now = std::chrono::steady_clock::now();
    if (absl::FromChrono(now - fed_) < period_ / 2) return;
    fed_ = now;
    sd_notify(0, "WATCHDOG=1");
  }

 private:
  void Tick() {
    Pulse("");
    executor_.PostAfter(period_, [this] { Tick(); });
  }

  Executor& executor_;
  absl::Duration period_ = absl::InfiniteDuration();
  std::chrono::steady_clock::time_point fed_;
};

// The agent is built to survive being killed, so that is also how it stops: at once, even in the
// middle of a package transaction, which goes on without it.
void ExitOnSignals() {
  for (const int number : {SIGTERM, SIGINT})
    std::ignore = std::signal(number, [](int) { _exit(0); });
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
}

// Much of the code that a start runs, and that the kernel maps around it, is never needed again.
// What is needed comes back from the page cache.
void UnmapCodeOfStart() {
  const auto unmap = [](dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      // NOLINTNEXTLINE(*-reinterpret-cast, performance-no-int-to-ptr)
      madvise(reinterpret_cast<void*>((object->dlpi_addr + segment.p_vaddr) & -getpagesize()),
              segment.p_memsz, MADV_DONTNEED);
    }
    return 0;
  };
  dl_iterate_phdr(unmap, nullptr);
}

absl::Status CheckTextfile(const std::string& path) {
  if (path.empty() || (path.starts_with('/') && path.ends_with(".prom"))) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--textfile takes an absolute path that ends in .prom, since node_exporter reads no other");
}

absl::StatusOr<ExitCode> RunAgent(const Flags& flags) {
  RETURN_IF_ERROR(CheckTextfile(flags.textfile));
  AgentOptions options{.audit_only = flags.audit_only, .addresses = InterfaceAddresses};
  ASSIGN_OR_RETURN(options.interval, ParseSpan(flags.interval));
  std::random_device entropy;
  options.run = std::uniform_int_distribution<uint64_t>(1)(entropy);

  ExitOnSignals();
  DaemonLog log;
  const SystemClock clock;
  ASSIGN_OR_RETURN(const std::unique_ptr<EventLoop> loop, EventLoop::Create());
  Watchdog watchdog(*loop);
  ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(flags.root, watchdog));
  ASSIGN_OR_RETURN(const std::unique_ptr<Watcher> watcher,
                   OpenMachineWatcher(flags.root, *loop, log));
  ASSIGN_OR_RETURN(const PrivateDirectory state, PrivateDirectory::Open(flags.state_directory));
  ASSIGN_OR_RETURN(const std::unique_ptr<FileReader> node_files, OpenDiskReader(flags.root));
  ASSIGN_OR_RETURN(const std::unique_ptr<Link> link,
                   OpenGrpcLink(state, flags.join_file, *node_files, *loop, clock, log));

  absl::Status ending;
  Agent agent(
      {*machine, *watcher, *link, *state.reader, *state.writer, clock, *loop, watchdog, log},
      options, [&](absl::Status reason) {
        ending = std::move(reason);
        loop->Stop();
      });
  // Like the state directory, it is no part of --root.
  ASSIGN_OR_RETURN(const std::unique_ptr<FileWriter> own_files, OpenDiskWriter("/"));
  Textfile textfile(
      *own_files, flags.textfile, [&] { return agent.vitals(); }, *loop, log);
  if (!flags.textfile.empty()) agent.on_change = [&] { textfile.Refresh(); };
  log.Info("lockstep-agent ", Release(), " is keeping ",
           flags.root == "/" ? "this machine" : flags.root);
  agent.Start();
  loop->PostAfter(absl::Seconds(10), UnmapCodeOfStart);
  sd_notify(0, "READY=1");
  RETURN_IF_ERROR(loop->Run());
  return ending.ok() ? absl::StatusOr<ExitCode>(kExitInOrder) : ending;
}

void Declare(Command& program) {
  const auto flags = std::make_shared<Flags>();
  program
      .Option("--state-dir", "DIR", flags->state_directory,
              "Where it keeps its identity, manifest and events (default: /var/lib/lockstep/agent)")
      .Option("--join-file", "FILE", flags->join_file,
              "Holds a token from `lockstep token create`; needed until it has enrolled")
      .Option("--root", "DIR", flags->root, "Keep this tree instead of the running machine")
      .Option("--interval", "TIME", flags->interval, "Between full passes (default: 5m)")
      .Option("--textfile", "FILE", flags->textfile,
              "Keep metrics in this .prom file, for node_exporter's textfile collector")
      .Flag("--audit-only", flags->audit_only,
            "Never change anything, whatever the controller says; so does the file "
            "/etc/lockstep/audit-only")
      .Examples({"lockstep-agent --join-file /etc/lockstep/join-token",
                 "lockstep-agent --audit-only --interval 1m"})
      .Runs([flags] { return RunAgent(*flags); });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  if (const auto exit_code = lockstep::RunGpuErrand(argc, argv)) return *exit_code;
  if (const auto exit_code = lockstep::firewall::RunGuard(argc, argv)) return *exit_code;
  return lockstep::RunProgram(argc, argv, "lockstep-agent",
                              "Keeps this node at its manifest, and reports to the controller.",
                              lockstep::Declare);
}
