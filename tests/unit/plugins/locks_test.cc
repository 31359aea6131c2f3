// The parts of the stack that one line locks.

#include <elf.h>
#include <gmock/gmock.h>

#include <array>
#include <bit>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/sim/booting.h"
#include "tests/unit/plugins/conformance.h"

namespace lockstep::sim {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

// A booted node whose NVIDIA driver is loaded, and whose DKMS builds whatever a package brings.
void BootGpuNode(MemoryMachine& machine) {
  BootDebian(machine);
  machine.disk.Put("/proc/cpuinfo", "vendor_id : GenuineIntel\n");
  machine.disk.Put("/sys/module/nvidia/version", "550.163.01\n");
  machine.disk.Put("/lib/modules/6.1.0-9-amd64/build/Makefile", "");
}

struct Release {
  std::string asked;  // as the manifest has it
  std::string version;
  std::vector<std::string> packages;
  std::map<std::string, std::string> files;
};

struct Lock {
  std::string name;
  std::string line;  // with $ for the version
  Release older;
  Release newer;
  std::string module;
  bool reboots = false;
};

void PrintTo(const Lock& lock, std::ostream* out) { *out << lock.name; }

std::map<std::string, std::string> ModuleFile(const std::string& name) {
  return {{"/lib/modules/6.1.0-9-amd64/updates/dkms/" + name + ".ko.xz", "compressed"}};
}

// An uncompressed module, whose one section holds both its own name and the version.
std::string ModuleOfVersion(const std::string& version) {
  const std::string strings =
      absl::StrJoin({std::string(".modinfo"), "version=" + version}, std::string(1, '\0'));
  struct Headers {
    Elf64_Ehdr file;
    Elf64_Shdr section;
  };
  const auto bytes = std::bit_cast<std::array<char, sizeof(Headers)>>(
      Headers{{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3},
               .e_shoff = sizeof(Elf64_Ehdr),
               .e_shnum = 1},
              {.sh_offset = sizeof(Headers), .sh_size = strings.size()}});
  return std::string(bytes.begin(), bytes.end()) + strings;
}

std::vector<Lock> AllLocks() {
  const std::vector<std::string> nccl = {"libnccl2", "libnccl-dev"};
  const std::vector<std::string> gdrcopy = {"gdrdrv-dkms", "libgdrapi"};
  const std::vector<std::string> rdma = {"rdma-core", "ibverbs-providers", "librdmacm1"};
  const std::vector<std::string> toolkit = {"nvidia-container-toolkit",
                                            "nvidia-container-toolkit-base",
                                            "libnvidia-container-tools", "libnvidia-container1"};
  const std::map<std::string, std::string> unit = {
      {"/lib/systemd/system/nvidia-dcgm.service", Services::UnitFile()}};
  const std::map<std::string, std::string> ucode = {{"/lib/firmware/intel-ucode", ""}};
  return {
      {"nccl",
       "gpu: {nccl: $}",
       {"2.21.5", "2.21.5-1+cuda12.4", nccl},
       {"2.27", "2.27.7-1+cuda12.9", nccl}},
      {"cudnn",
       "gpu: {cudnn: $}",
       {"9.1", "9.1.0.70-1", {"libcudnn9-cuda-12"}},
       {"9.10", "9.10.2.21-1", {"libcudnn9-cuda-12"}}},
      {"cudnn_8_and_9",
       "gpu: {cudnn: $}",
       {"8", "8.9.7.29-1+cuda12.2", {"libcudnn8"}},
       {"9", "9.10.2.21-1", {"libcudnn9-cuda-12"}}},
      {"dcgm",
       "gpu: {dcgm: $}",
       {"3.3", "1:3.3.9", {"datacenter-gpu-manager"}, unit},
       {"4.2", "1:4.2.3", {"datacenter-gpu-manager-4-cuda12"}, unit}},
      {"gdrcopy",
       "gpu: {gdrcopy: $}",
       {"2.4", "2.4.4-1", gdrcopy},
       {"2.5", "2.5.1-1", gdrcopy},
       "gdrdrv"},
      {"gpudirect_storage",
       "gpu: {gpudirect_storage: $}",
       {"12.4", "12.4.1-1", {"nvidia-gds-12-4"}},
       {"12.8", "12.8.1-1", {"nvidia-gds-12-8"}},
       "nvidia_fs"},
      {"amdgpu",
       "gpu: {amdgpu: $}",
       {"6.7", "1:6.7.0.60102-1", {"amdgpu-dkms"}, ModuleFile("amdgpu")},
       {"6.12", "1:6.12.12.60400-1", {"amdgpu-dkms"}, ModuleFile("amdgpu")},
       "amdgpu",
       true},
      {"rdma", "hpc: {rdma: $}", {"44", "44.0-2", rdma}, {"56", "56.1-1", rdma}},
      {"ofed",
       "hpc: {ofed: $}",
       {"2.9", "2.9.1-0.1", {"doca-ofed"}, ModuleFile("mlx5_core")},
       {"3.0", "3.0.0-058", {"doca-ofed"}, ModuleFile("mlx5_core")},
       "mlx5_core",
       true},
      {"openmpi",
       "hpc: {openmpi: $}",
       {"4.1", "4.1.4-3", {"openmpi-bin"}},
       {"5.0", "5.0.7-1", {"openmpi-bin"}}},
      {"mpich", "hpc: {mpich: $}", {"4.0", "4.0.2-3", {"mpich"}}, {"4.2", "4.2.1-5", {"mpich"}}},
      {"microcode",
       "hpc: {microcode: $}",
       {"3.20240813", "3.20240813.1~deb12u1", {"intel-microcode"}, ucode},
       {"3.20250812", "3.20250812.1~deb12u1", {"intel-microcode"}, ucode},
       "",
       true},
      {"container_toolkit",
       "containers: {toolkit: $}",
       {"1.17.8", "1.17.8-1", toolkit},
       {"1.18", "1.18.0-1", toolkit}},
  };
}

void Offer(MemoryMachine& machine, const Release& release) {
  for (const std::string& name : release.packages)
    machine.apt.Offer({.name = name, .version = release.version, .files = release.files});
}

class LocksTest : public testing::TestWithParam<Lock> {
 protected:
  LocksTest() { BootGpuNode(machine_); }

  Outcome Stage(string_view yaml) { return Apply(machine_, yaml, v1::DISRUPTION_REBOOT); }
  std::string Installed(const std::string& name) const { return machine_.apt.Describe(name); }

  MemoryMachine machine_;
  MemoryFiles& disk_ = machine_.disk;
};

class EveryLock : public LocksTest {};

TEST_P(EveryLock, ConvergesAndHoldsUpAndDownAndIsRemoved) {
  const Lock& lock = GetParam();
  Offer(machine_, lock.older);
  Offer(machine_, lock.newer);
  if (!lock.module.empty()) AddModule(machine_, kOldKernel, lock.module);
  if (!lock.module.empty() && lock.reboots) AddDeviceFor(machine_, lock.module);
  const auto line = [&](string_view asked) {
    return absl::StrReplaceAll(lock.line, {{"$", asked}});
  };

  EXPECT_EQ(Check(machine_, line(lock.older.asked)).state(), "drifted");
  for (const Release* release : {&lock.older, &lock.newer, &lock.older}) {
    const std::string manifest = line(release->asked);
    SCOPED_TRACE(manifest);
    const Outcome outcome = Stage(manifest);
    EXPECT_EQ(outcome.state(), lock.reboots ? "pending" : "ok") << outcome.detail();
    for (const std::string& name : release->packages)
      EXPECT_EQ(Installed(name), release->version + " held");
    EXPECT_THAT(Stage(manifest).changes, IsEmpty());
    machine_.Boot();
    EXPECT_EQ(Check(machine_, manifest).state(), "ok") << Check(machine_, manifest).detail();
  }
  if (absl::StrContains(line("absent"), "microcode")) {
    EXPECT_THAT([&] { Stage(line("absent")); },
                testing::ThrowsMessage<std::exception>(HasSubstr("never removed")));
    return;
  }
  EXPECT_EQ(Stage(line("absent")).state(), "ok");
  for (const std::string& name : lock.older.packages) EXPECT_EQ(Installed(name), "absent");
}

INSTANTIATE_TEST_SUITE_P(Locks, EveryLock, testing::ValuesIn(AllLocks()),
                         testing::PrintToStringParamName());

INSTANTIATE_TEST_SUITE_P(
    Locks, Conformance,
    testing::Values(Scenario{
        .name = "several",
        .manifest = "gpu: {nccl: 2.21.5, dcgm: 3.3, gdrcopy: 2.4}\nhpc: {rdma: 44, openmpi: 4.1}",
        .set_up =
            [](MemoryMachine& machine) {
              BootGpuNode(machine);
              AddModule(machine, kOldKernel, "gdrdrv");
              for (const Lock& lock : AllLocks()) Offer(machine, lock.older);
            }}),
    testing::PrintToStringParamName());

TEST_F(LocksTest, MovingALibraryNeedsAPermitAndAddingOneDoesNot) {
  Offer(machine_, AllLocks()[0].older);
  Offer(machine_, AllLocks()[0].newer);
  EXPECT_EQ(Apply(machine_, "gpu: {nccl: 2.21.5}").state(), "ok");
  EXPECT_EQ(Apply(machine_, "gpu: {nccl: 2.27}").state(), "blocked");
}

TEST_F(LocksTest, NcclFollowsTheManifestsCuda) {
  for (const char* version : {"2.27.7-1+cuda12.4", "2.27.7-1+cuda12.9", "2.27.7-1+cuda13.0"})
    machine_.apt.Offer({.name = "libnccl2", .version = version});
  for (const std::string cuda : {"12.4", "13.0", "12.9"}) {
    disk_.Put("/usr/local/cuda/version.json", R"({"cuda": {"version": ")" + cuda + R"(.0"}})");
    EXPECT_EQ(Stage("gpu: {nccl: 2.27.7, cuda: " + cuda + "}").states()["gpu.nccl"], "ok");
    EXPECT_EQ(Installed("libnccl2"), "2.27.7-1+cuda" + cuda + " held");
  }
  EXPECT_THAT(Stage("gpu: {nccl: 2.27.7, cuda: 11.8}")["gpu.nccl"].detail(),
              HasSubstr("no repository offers libnccl2 2.27.7 for CUDA 11.8"));
}

TEST_F(LocksTest, AVersionWithAPackageMissingChangesNothing) {
  Offer(machine_, {"", "44.0-2", {"rdma-core", "librdmacm1"}});
  EXPECT_THAT(Stage("hpc: {rdma: 44}").detail(), HasSubstr("ibverbs-providers 44.0"));
  EXPECT_EQ(machine_.apt.transactions(), 0);
}

TEST_F(LocksTest, AModuleThatWasReplacedUnderTheKernelIsPending) {
  Offer(machine_, {"", "2.5.1-1", {"gdrdrv-dkms", "libgdrapi"}, ModuleFile("gdrdrv")});
  AddModule(machine_, kOldKernel, "gdrdrv");
  LoadModule(machine_, "gdrdrv");
  disk_.Put("/sys/module/gdrdrv/version", "2.4\n");
  EXPECT_EQ(Stage("gpu: {gdrcopy: 2.5}").state(), "pending");
}

TEST_F(LocksTest, Case28AnOldModuleThatABootLoadsAgainIsNotPendingAgain) {
  constexpr string_view kManifest = "gpu: {gdrcopy: 2.5}";
  Offer(machine_, {"", "2.5.1-1", {"gdrdrv-dkms", "libgdrapi"}});
  AddModule(machine_, kOldKernel, "gdrdrv");
  disk_.Put(ModuleFile("gdrdrv").begin()->first, ModuleOfVersion("2.5"));
  disk_.Put("/sys/module/gdrdrv/version", "2.4\n");
  EXPECT_EQ(Stage(kManifest).state(), "pending");
  machine_.Boot();
  EXPECT_EQ(Check(machine_, kManifest).state(), "drifted");
  disk_.Put("/sys/module/gdrdrv/version", "2.5\n");
  EXPECT_EQ(Check(machine_, kManifest).state(), "ok");
}

TEST_F(LocksTest, Case28AModuleThatABootDidNotLoadIsNotPendingAgain) {
  Offer(machine_, {"", "3.0.0-058", {"doca-ofed"}});
  EXPECT_THAT(Stage("hpc: {ofed: 3.0}").detail(), HasSubstr("mlx5_core is not built"));
  AddModule(machine_, kOldKernel, "mlx5_core");
  EXPECT_EQ(Check(machine_, "hpc: {ofed: 3.0}").state(), "pending");
  machine_.Boot();
  EXPECT_EQ(Check(machine_, "hpc: {ofed: 3.0}").state(), "drifted");
}

TEST_F(LocksTest, AmdgpuBringsItsArgumentsUnlessTheManifestNamesThem) {
  Offer(machine_, {"", "1:6.7.0-1", {"amdgpu-dkms"}});
  AddModule(machine_, kOldKernel, "amdgpu");
  Stage("gpu: {amdgpu: present}\nkernel: {args: [iommu=off]}");
  machine_.Boot();
  EXPECT_EQ(disk_.Text("/proc/cmdline"),
            "ro console=tty0 quiet pci=realloc=off pci=bfsort intel_iommu=on iommu=off\n");
}

TEST_F(LocksTest, RocmReleasesLieSideBySideAndTheLinkChooses) {
  for (const std::string version : {"6.1.2", "6.4.0"}) {
    machine_.apt.Offer(
        {.name = "rocm" + version,
         .version = version + ".60000-119~22.04",
         .files = {{"/opt/rocm-" + version + "/.info/version", version + "-119\n"}}});
  }
  for (const std::string version : {"6.1.2", "6.4.0", "6.1.2"}) {
    const std::string manifest = "gpu: {rocm: " + version.substr(0, 3) + "}";
    EXPECT_EQ(Stage(manifest).state(), "ok");
    EXPECT_EQ(disk_.Resolve("/opt/rocm").value(), "/opt/rocm-" + version);
    EXPECT_THAT(Installed("rocm" + version), HasSubstr("held"));
    EXPECT_THAT(Stage(manifest).changes, IsEmpty());
  }
}

TEST_F(LocksTest, DirectRdmaIsDmaBufWithOpenModulesAndPeermemWithout) {
  constexpr string_view kManifest = "gpu: {gpudirect_rdma: on}";
  AddModule(machine_, kOldKernel, "nvidia_peermem");
  machine_.apt.Install({.name = "nvidia-open-kernel-dkms", .version = "550.163.01-1"});
  Outcome outcome = Stage(kManifest);
  EXPECT_EQ(outcome["gpu.gpudirect_rdma"].observed(), "dmabuf");
  EXPECT_THAT(outcome.changes, IsEmpty());

  machine_.apt.Uninstall("nvidia-open-kernel-dkms");
  machine_.apt.Install({.name = "nvidia-kernel-dkms", .version = "550.163.01-1"});
  EXPECT_THAT(Stage("gpu: {gpudirect_rdma: dmabuf}").detail(), HasSubstr("needs the open modules"));
  EXPECT_EQ(Stage(kManifest)["gpu.gpudirect_rdma"].observed(), "peermem");
  machine_.Boot();
  EXPECT_EQ(Check(machine_, kManifest).state(), "ok");
}

TEST_F(LocksTest, GpusAreCountedAndNamedByThePciBus) {
  const auto plug = [&](const std::string& address, const char* device, const char* kind) {
    for (const auto& [file, text] :
         {std::pair("vendor", "0x10de"), {"device", device}, {"class", kind}})
      disk_.Put("/sys/bus/pci/devices/" + address + "/" + file, text);
  };
  plug("0000:18:00.0", "0x2330", "0x030200");
  plug("0000:2a:00.0", "0x2330", "0x030200");
  plug("0000:05:00.0", "0x22a3", "0x068000");  // an NVSwitch
  EXPECT_EQ(Check(machine_, "hardware: {gpus: {count: 2, model: NVIDIA H100 SXM}}").state(), "ok");
  EXPECT_EQ(Check(machine_, "hardware: {gpus: 3}").state(), "drifted");
  EXPECT_EQ(Check(machine_, "hardware: {gpus: H200}").state(), "drifted");
  plug("0000:2a:00.0", "0xffff", "0x030200");
  EXPECT_EQ(Check(machine_, "hardware: {gpus: H100}").state(), "unknown");
}

}  // namespace
}  // namespace lockstep::sim
