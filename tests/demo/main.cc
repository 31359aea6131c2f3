// Real agents on machines in memory, for deploy/demo. They reach a real controller over gRPC.

#include <csignal>
#include <deque>

#include "agent/link/grpc_link.h"
#include "core/base/event_loop.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/program/command.h"
#include "tests/sim/gpu_server.h"
#include "tests/sim/node.h"

namespace lockstep::sim {
namespace {

struct Flags {
  std::string folder;
  std::vector<std::string> nodes;
  std::string job_length = "25s";
};

absl::StatusOr<ExitCode> RunNodes(const Flags& flags) {
  ASSIGN_OR_RETURN(const absl::Duration job_length, ParseSpan(flags.job_length));
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const SystemClock clock;
  ASSIGN_OR_RETURN(const std::unique_ptr<EventLoop> loop, EventLoop::Create());
  Network unused{*loop};
  std::deque<PrivateDirectory> directories;
  std::deque<Node> nodes;
  for (const std::string& name : flags.nodes) {
    const std::string folder = JoinPath(flags.folder, name);
    ASSIGN_OR_RETURN(directories.emplace_back(), PrivateDirectory::Open(folder));
    Node& node = nodes.emplace_back(name, unused, clock);
    node.make_link = [&loop, &clock, &node, &directory = directories.back(), folder] {
      // Its token names it, so it needs no hostname.
      return OpenGrpcLink(directory, folder + ".token", *directory.reader, *loop, clock, node.log)
          .value();
    };
    node.time_to_boot = absl::Seconds(2);
    node.options.interval = absl::Seconds(5);  // a full pass is what sees that a job has ended
    MakeGpuServer(node.machine);
    if (nodes.size() % 5 == 0) {
      StartGpuJob(node.machine);
      loop->PostAfter(job_length, [&node] { EndGpuJob(node.machine); });
    }
    node.StartAgent();
  }
  RETURN_IF_ERROR(loop->Run());
  return kExitInOrder;
}

void Declare(Command& program) {
  const auto flags = std::make_shared<Flags>();
  program.Option("folder", "DIR", flags->folder, "Holds a file NODE.token for each")
      .Required()
      .Option("nodes", "NODES", flags->nodes, "Their names")
      .Option("--job-length", "SPAN", flags->job_length, "Every fifth runs a job for so long")
      .Runs([flags] { return RunNodes(*flags); });
}

}  // namespace
}  // namespace lockstep::sim

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "lockstep-demo-nodes", "Runs simulated GPU servers.",
                              lockstep::sim::Declare);
}
