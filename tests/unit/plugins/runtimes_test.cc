// tests/system/test_runtimes.py holds what is written against the real containerd and Docker.

#include "plugins/containers/documents.h"
#include "tests/unit/plugins/conformance.h"

namespace lockstep::sim {
namespace {

using containers::Json;
using containers::SetInToml;
using containers::TextAt;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;
using Verb = UnitWriter::Verb;

constexpr const char* kRuntime = "/usr/bin/nvidia-container-runtime";
constexpr const char* kDaemonJson = "/etc/docker/daemon.json";
constexpr const char* kConfigToml = "/etc/containerd/config.toml";
constexpr const char* kImport = "/etc/containerd/conf.d/mirror.toml";
constexpr const char* kDropIn = "/etc/crio/crio.conf.d/99-nvidia.toml";
constexpr const char* kCdi = "/etc/cdi/nvidia.yaml";

constexpr const char* kSiteDocker =
    R"({"data-root": "/raid/docker", "mtu": 9000, "runtimes": {"kata": {"path": "/opt/kata/rt"}}})";
constexpr const char* kReadyDocker =
    R"({"runtimes": {"nvidia": {"path": "nvidia-container-runtime", "args": []}}})";
constexpr const char* kSiteContainerd = R"(version = 2
imports = ["/etc/containerd/conf.d/*.toml"]  # ours
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = {runtime_type = "io.containerd.runc.v2", options.SystemdCgroup = true}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "/usr/bin/nvidia-container-runtime", SystemdCgroup = true}
)";
constexpr const char* kMirror =
    "[plugins.\"io.containerd.grpc.v1.cri\".registry]\nconfig_path = \"/certs.d\"\n";

void Launch(MemoryMachine& machine, const std::string& engine, string_view command = "/bin/true") {
  machine.disk.Put(kRuntime, "");
  machine.systemd.Define(engine + ".service", Services::UnitFile(command));
  ASSERT_TRUE(machine.systemd.Do(Verb::kStart, engine + ".service").ok());
}

void Answer(MemoryMachine& machine, const std::string& program, const std::string& output) {
  machine.disk.Put(program, "");
  machine.programs[program] = [output](const Program&) { return SubprocessResult{0, output}; };
}

std::string CdiOf(string_view driver) {
  return absl::StrCat("kind: nvidia.com/gpu\ndevices:\n",
                      "- {name: all, containerEdits: {deviceNodes: [{path: /dev/nvidia0}]}}\n",
                      "containerEdits: {mounts: [{hostPath: /usr/lib/libcuda.so.", driver, "}]}\n");
}

// With driver 580.65.06, and a nvidia-ctk that describes it.
void PutPodman(MemoryMachine& machine) {
  for (const char* path : {"/usr/bin/podman", "/usr/bin/nvidia-ctk", "/dev/nvidia0",
                           "/dev/char/195:0", "/usr/lib/libcuda.so.580.65.06"}) {
    machine.disk.Put(path, "");
  }
  machine.disk.Put("/sys/module/nvidia/version", "580.65.06\n");
  ASSERT_TRUE(
      machine.disk.MakeLink("/usr/lib/libnvidia-ml.so.1", "libnvidia-ml.so.580.65.06").ok());
  machine.programs["/usr/bin/nvidia-ctk"] = [&machine](const Program& program) {
    const std::string& last = program.arguments.back();
    if (last.starts_with("--output=")) machine.disk.Put(last.substr(9), CdiOf("580.65.06"));
    return SubprocessResult();
  };
}

INSTANTIATE_TEST_SUITE_P(
    Runtimes, Conformance,
    testing::Values(Scenario{"docker",
                             "containers: {runtimes: [docker], default_runtime: on}",
                             [](MemoryMachine& machine) {
                               Launch(machine, "docker");
                               machine.disk.Put(kDaemonJson, kSiteDocker);
                             },
                             {{kDaemonJson, "/opt/kata/rt"}},
                             "docker.service"},
                    Scenario{"containerd",
                             "containers: {runtimes: [containerd], default_runtime: on}",
                             [](MemoryMachine& machine) {
                               Launch(machine, "containerd");
                               machine.disk.Put(kImport, kMirror);
                               machine.disk.Put(kConfigToml,
                                                "version = 2\nimports = ['conf.d/*.toml']\n");
                             },
                             {{kImport, kMirror}},
                             "containerd.service"},
                    Scenario{"crio_and_podman",
                             "containers: {runtimes: [crio, podman], default_runtime: on}",
                             [](MemoryMachine& machine) {
                               Launch(machine, "crio");
                               PutPodman(machine);
                               machine.disk.Put(kDropIn, "# site\n");
                             },
                             {{kDropIn, "# site\n"}},
                             "crio.service"}),
    testing::PrintToStringParamName());

class RuntimesTest : public testing::Test {
 protected:
  static std::string Manifest(string_view engines) {
    return absl::StrCat("containers: {runtimes: [", engines, "]}");
  }
  Outcome Judge(string_view engines) { return Check(machine_, Manifest(engines)); }
  Outcome Mend(string_view engines, v1::Disruption allowed = v1::DISRUPTION_RESTART) {
    return Apply(machine_, Manifest(engines), allowed);
  }
  v1::Result SetDefault(string_view engine, string_view value) {
    return Apply(
        machine_,
        absl::StrCat("containers: {runtimes: [", engine, "], default_runtime: ", value, "}"),
        v1::DISRUPTION_RESTART)["containers.default_runtime"];
  }
  Json Toml(const char* path) { return containers::ParseToml(disk_.Text(path)).value(); }

  MemoryMachine machine_;
  MemoryFiles& disk_ = machine_.disk;
};

TEST_F(RuntimesTest, Case14DaemonJsonKeepsTheSitesSettings) {
  Launch(machine_, "docker");
  disk_.Put(kDaemonJson, kSiteDocker);
  EXPECT_EQ(Mend("docker", v1::DISRUPTION_NONE).state(), "pending");
  EXPECT_EQ(machine_.systemd.starts("docker.service"), 1);
  Json expected = Json::parse(kSiteDocker);
  expected["runtimes"]["nvidia"]["path"] = kRuntime;
  EXPECT_EQ(Json::parse(disk_.Text(kDaemonJson)), expected);
  EXPECT_THAT(disk_.Snapshot(), testing::Contains(testing::Pair(StartsWith("/var/lib/lockstep/"),
                                                                HasSubstr(kSiteDocker))));
  EXPECT_EQ(Mend("docker").state(), "ok");
}

TEST_F(RuntimesTest, Case14AFileThatDoesNotParseIsLeftAloneAndHoldsUpNoOtherEngine) {
  Launch(machine_, "docker");
  Launch(machine_, "crio");
  disk_.Put(kDaemonJson, "{\"mtu\": 9000,}");
  const Outcome outcome = Mend("docker, crio, apptainer");
  EXPECT_THAT(outcome.detail(), AllOf(HasSubstr("left alone"), HasSubstr("Apptainer is not inst")));
  EXPECT_EQ(outcome["containers.runtimes"].observed(), "crio");
  EXPECT_EQ(disk_.Text(kDaemonJson), "{\"mtu\": 9000,}");
  EXPECT_EQ(Judge("docker").state(), "unknown");
}

TEST_F(RuntimesTest, NoEngineIsGivenARuntimeThatDoesNotExist) {
  Launch(machine_, "docker");
  ASSERT_TRUE(disk_.Remove(kRuntime).ok());
  EXPECT_THAT(SetDefault("docker", "on").detail(), HasSubstr("containers.toolkit"));
  EXPECT_FALSE(disk_.Exists(kDaemonJson));
  disk_.Put(kDaemonJson, kReadyDocker);
  EXPECT_EQ(Judge("docker").state(), "drifted");
}

TEST_F(RuntimesTest, DockersFlagsCountAndAreNeverContradicted) {
  machine_.systemd.Define("docker.service",
                          "[Service]\nEnvironmentFile=-/etc/default/docker\n"
                          "ExecStart=/usr/sbin/dockerd --config-file /etc/d.json $DOCKER_OPTS\n");
  disk_.Put(kRuntime, "");
  disk_.Put("/etc/default/docker", "DOCKER_OPTS='--add-runtime kata=/k'\n");
  EXPECT_THAT(Mend("docker").detail(), HasSubstr("--add-runtime"));
  disk_.Put("/etc/default/docker", absl::StrCat("DOCKER_OPTS=--add-runtime=nvidia=", kRuntime));
  EXPECT_EQ(Mend("docker").state(), "ok");
  EXPECT_FALSE(disk_.Exists("/etc/d.json"));

  disk_.Put("/etc/default/docker", "DOCKER_OPTS=--default-runtime=runc\n");
  EXPECT_THAT(SetDefault("docker", "on").detail(), HasSubstr("--default-runtime"));
  EXPECT_THAT(disk_.Text("/etc/d.json"), AllOf(HasSubstr(kRuntime), Not(HasSubstr("default"))));
}

TEST_F(RuntimesTest, AnEngineThatSomeoneElseConfiguredMustHaveReadIt) {
  Launch(machine_, "docker");
  disk_.Put(kDaemonJson, kReadyDocker);
  const uint32_t process = machine_.systemd.Get("docker.service")->runtime.value().main_pid;
  disk_.Put(absl::StrCat("/proc/", process, "/stat"),
            "1 (dockerd) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100 0");
  disk_.Put("/proc/stat", "btime 0\n");
  EXPECT_EQ(Judge("docker").state(), "unknown");
  disk_.Put("/proc/stat", "btime 9000\n");
  EXPECT_EQ(Judge("docker").state(), "ok");

  Answer(machine_, "/usr/bin/docker", R"({"Runtimes": {"runc": {}}})");
  EXPECT_EQ(Judge("docker").state(), "pending");
  Answer(machine_, "/usr/bin/docker", R"({"Runtimes": {"nvidia": {}}})");
  EXPECT_EQ(Judge("docker").state(), "ok");
}

TEST_F(RuntimesTest, AnEngineThatHasFailedGivesNoContainerAGpu) {
  disk_.Put(kRuntime, "");
  disk_.Put(kDaemonJson, kReadyDocker);
  machine_.systemd.Define("docker.service", Services::UnitFile("/bin/false"));
  EXPECT_EQ(Judge("docker").state(), "ok");
  ASSERT_FALSE(machine_.systemd.Do(Verb::kStart, "docker.service").ok());
  const Outcome outcome = Mend("docker");
  EXPECT_EQ(outcome.state(), "drifted");
  EXPECT_EQ(outcome.detail(), "Docker has failed; see journalctl -u docker.service");
  EXPECT_THAT(outcome.changes, IsEmpty());
}

TEST_F(RuntimesTest, TheDefaultCanBeTurnedOffAgain) {
  for (const char* engine : {"docker", "containerd", "crio"}) {
    Launch(machine_, engine);
    for (const char* value : {"on", "off"}) {
      const v1::Result result = SetDefault(engine, value);
      EXPECT_EQ(result.state(), v1::STATE_OK) << engine << ": " << result.detail();
      EXPECT_EQ(result.observed(), value);
    }
  }
}

TEST_F(RuntimesTest, Case15AnImportHidesTheRuntimeOnlyBeforeContainerd2) {
  Launch(machine_, "containerd");
  disk_.Put(kConfigToml, kSiteContainerd);
  disk_.Put(kImport, kMirror);
  machine_.apt.Install({.name = "containerd", .version = "2.1.4-1"});
  EXPECT_EQ(Judge("containerd").state(), "ok");

  machine_.apt.Install({.name = "containerd", .version = "1.6.20~ds1-1"});
  EXPECT_EQ(Judge("containerd").state(), "drifted");
  EXPECT_THAT(Judge("containerd").detail(), HasSubstr(absl::StrCat("hidden by ", kImport)));
  EXPECT_EQ(Mend("containerd").state(), "warning");
  EXPECT_EQ(disk_.Text(kConfigToml), kSiteContainerd);
  EXPECT_THAT(disk_.Text(kImport), AllOf(StartsWith(kMirror), HasSubstr("SystemdCgroup = true")));
}

TEST_F(RuntimesTest, Case15ContainerdsOwnDumpOutranksTheFiles) {
  Launch(machine_, "containerd");
  disk_.Put(kConfigToml, kSiteContainerd);
  EXPECT_EQ(Judge("containerd").state(), "ok");
  Answer(machine_, "/usr/bin/containerd",
         "time=\"now\" level=warning\n[plugins.'io.containerd.cri.v1.runtime'.containerd]\n");
  EXPECT_EQ(Judge("containerd").state(), "drifted");
}

TEST_F(RuntimesTest, Containerd2WithNoFileGetsVersion3) {
  Launch(machine_, "containerd");
  machine_.apt.Install({.name = "containerd.io", .version = "2.1.4-1"});
  EXPECT_EQ(Mend("containerd").state(), "ok");
  EXPECT_EQ(Toml(kConfigToml)["version"], 3);
  EXPECT_EQ(TextAt(Toml(kConfigToml), {"plugins", "io.containerd.cri.v1.runtime", "containerd",
                                       "runtimes", "nvidia", "options", "BinaryName"}),
            kRuntime);
}

TEST_F(RuntimesTest, ADisabledCriPluginIsReportedAndNotEnabled) {
  Launch(machine_, "containerd");
  disk_.Put(kConfigToml, "disabled_plugins = [\"cri\"]\n");
  const Outcome outcome = Mend("containerd");
  EXPECT_EQ(outcome.state(), "drifted");
  EXPECT_THAT(outcome.changes, IsEmpty());
}

TEST_F(RuntimesTest, CriosLastDropInWinsAndItsMonitorIsInherited) {
  constexpr const char* kLater = "/etc/crio/crio.conf.d/zz/site";
  Launch(machine_, "crio");
  disk_.Put("/usr/libexec/crio/conmon", "");
  disk_.Put("/etc/crio/crio.conf.d/10-crio.conf",
            "[crio.runtime.runtimes.crun]\nmonitor_path = '/usr/libexec/crio/conmon'\n");
  disk_.Put(kLater, "[crio.runtime]\ndefault_runtime = 'crun'  # why\n");
  EXPECT_EQ(SetDefault("crio", "on").state(), v1::STATE_OK);
  EXPECT_THAT(disk_.Text(kDropIn), HasSubstr("monitor_path = \"/usr/libexec/crio/conmon\""));
  EXPECT_EQ(disk_.Text(kLater), "[crio.runtime]\ndefault_runtime = \"nvidia\"  # why\n");

  disk_.Put(kLater, "[crio.runtime.runtimes.nvidia]\nruntime_root = '/run/n'\n");
  EXPECT_THAT(Judge("crio").detail(), HasSubstr(kLater));
}

TEST_F(RuntimesTest, Case16TheExposureIsAWarningAndAReloadWaits) {
  Launch(machine_, "docker");
  disk_.Put(kDaemonJson, kReadyDocker);
  disk_.Put("/dev/nvidia0", "");
  EXPECT_EQ(Judge("docker").state(), "ok");
  disk_.Put("/sys/fs/cgroup/cgroup.controllers", "");
  EXPECT_EQ(Judge("docker").state(), "warning");
  EXPECT_THAT(Judge("docker").detail(), HasSubstr("create-dev-char-symlinks"));

  disk_.Put("/proc/900/cgroup", "0::/system.slice/docker-1f2e.scope\n");
  ASSERT_TRUE(disk_.MakeLink("/proc/900/fd/5", "/dev/nvidia0").ok());
  EXPECT_EQ(Apply(machine_, R"(services: {docker: {drop_ins: {a: "[Service]\nNice=1"}}})").state(),
            "pending");
  EXPECT_EQ(machine_.systemd.reloads(), 0);

  constexpr const char* kToolkit = "/etc/nvidia-container-runtime/config.toml";
  disk_.Put(kToolkit, "[nvidia-container-runtime]\nmode = 'cdi'\n");
  EXPECT_EQ(Judge("docker").state(), "ok");
  ASSERT_TRUE(disk_.Remove(kToolkit).ok());
  ASSERT_TRUE(disk_.MakeLink("/dev/char/195:0", "../nvidia0").ok());
  EXPECT_EQ(Judge("docker").state(), "ok");
}

TEST_F(RuntimesTest, PodmansCdiFileFollowsTheDriver) {
  PutPodman(machine_);
  disk_.Put(kCdi, CdiOf("550.163.01"));
  disk_.Put("/sys/module/nvidia/version", "550.163.01\n");
  EXPECT_EQ(Mend("podman").state(), "pending");
  disk_.Put("/sys/module/nvidia/version", "580.65.06\n");
  EXPECT_THAT(Judge("podman").detail(), HasSubstr("is for driver 550.163.01"));
  EXPECT_EQ(Mend("podman", v1::DISRUPTION_NONE).state(), "ok");

  disk_.Put("/dev/nvidia1", "");
  EXPECT_THAT(Judge("podman").detail(), HasSubstr("lacks /dev/nvidia1"));
  ASSERT_TRUE(disk_.Remove("/dev/nvidia0").ok());
  EXPECT_THAT(Judge("podman").detail(), HasSubstr("/dev/nvidia0, which is missing"));
}

TEST_F(RuntimesTest, ACdiFileInRunCountsOnlyIfTheRefreshServiceRemakesIt) {
  PutPodman(machine_);
  disk_.Put("/run/cdi/nvidia.yaml", CdiOf("580.65.06"));
  EXPECT_EQ(Judge("podman").state(), "drifted");
  machine_.systemd.Define("nvidia-cdi-refresh.service");
  ASSERT_TRUE(machine_.systemd.Do(Verb::kEnable, "nvidia-cdi-refresh.service").ok());
  EXPECT_EQ(Judge("podman").state(), "ok");
  disk_.Put("/run/cdi/nvidia.yaml", CdiOf("550.163.01"));
  EXPECT_THAT(Mend("podman").changes, ElementsAre("run nvidia-cdi-refresh.service"));
}

TEST_F(RuntimesTest, ApptainerNeedsItsListAndTheLoadersCacheOrTheToolkit) {
  disk_.Put("/usr/bin/apptainer", "");
  disk_.Put("/etc/apptainer/nvliblist.conf", "#libcuda.so\nlibnvidia-ml.so");
  EXPECT_THAT(Mend("apptainer").detail(), HasSubstr("ldconfig"));
  EXPECT_EQ(disk_.Text("/etc/apptainer/nvliblist.conf"),
            "#libcuda.so\nlibnvidia-ml.so\nlibcuda.so\n");
  disk_.Put("/etc/ld.so.cache", "libcuda.so.1 libnvidia-ml.so.1");
  EXPECT_EQ(Judge("apptainer").state(), "ok");
  disk_.Put("/etc/apptainer/apptainer.conf", "use nvidia-container-cli = yes\n");
  EXPECT_THAT(Judge("apptainer").detail(), HasSubstr("containers.toolkit"));
}

TEST(Toml, AKeyIsSetInEveryKindOfTableAndNothingElseChanges) {
  const auto set = [](string_view text, const Json& value = "x") {
    return SetInToml(text, {"a", "b.c", "k"}, value).value_or("refused");
  };
  EXPECT_EQ(set("[?a]\n"), "refused");
  EXPECT_EQ(set("# hi"), "# hi\n\n[a.\"b.c\"]\nk = \"x\"\n");
  EXPECT_EQ(set("[a.'b.c']\n  j = '''\n'''\n# z\n[z]\n"),
            "[a.'b.c']\n  j = '''\n'''\n  k = \"x\"\n# z\n[z]\n");
  EXPECT_EQ(set("a.'b.c' = {j = 'é', k = 1} # é\r\n"), "a.'b.c' = {j = 'é', k = \"x\"} # é\r\n");
  EXPECT_EQ(set("[a]\n'b.c'.j = 1\n"), "[a]\n\"b.c\".k = \"x\"\n'b.c'.j = 1\n");
  EXPECT_EQ(set("[a.'b.c']\nk = 1\nj = 2\n", nullptr), "[a.'b.c']\nj = 2\n");
  EXPECT_EQ(set("a = {j = 1}\n"), "refused");
  EXPECT_EQ(set("a = 1\n"), "refused");
  EXPECT_EQ(set("[a\n"), "refused");
}

}  // namespace
}  // namespace lockstep::sim
