// The kernel's version and modules, and its arguments where a reboot or grubby matters.

#include <gmock/gmock.h>

#include "tests/sim/booting.h"
#include "tests/unit/plugins/conformance.h"

namespace lockstep::sim {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kOld = "kernel: {version: 6.1.0-9}";
constexpr const char* kNew = "kernel: {version: 6.1.0-30}";
constexpr const char* kBlockNouveau = "kernel: {modules: {nouveau: blocked}}";

template <void (*Start)(MemoryMachine&)>
void WithNewKernelOnOffer(MemoryMachine& machine) {
  Start(machine);
  machine.apt.Offer(KernelPackage(kNewKernel));
}

template <void (*Start)(MemoryMachine&)>
void RunningNewKernel(MemoryMachine& machine) {
  Start(machine);
  machine.apt.Install(KernelPackage(kNewKernel));
  machine.Boot();
}

constexpr const char* kEverything = R"(kernel:
  version: 6.1.0-30
  args: [iommu=pt, -quiet]
  modules: {nouveau: blocked})";

INSTANTIATE_TEST_SUITE_P(
    Kernel, Conformance,
    testing::Values(
        Scenario{.name = "up",
                 .manifest = kEverything,
                 .set_up = WithNewKernelOnOffer<BootDebian>,
                 .theirs = {{"/proc/cmdline", "console=tty0"}},
                 .reboots = true},
        Scenario{.name = "up_with_grubby",
                 .manifest = kEverything,
                 .set_up = WithNewKernelOnOffer<BootWithGrubby>,
                 .theirs = {{"/proc/cmdline", "console=tty0"}},
                 .reboots = true},
        Scenario{.name = "down",
                 .manifest = kOld,
                 .set_up = RunningNewKernel<BootDebian>,
                 .reboots = true},
        Scenario{.name = "down_with_grubby",
                 .manifest = kOld,
                 .set_up = RunningNewKernel<BootWithGrubby>,
                 .reboots = true},
        Scenario{.name = "loaded_with_option",
                 .manifest = "kernel: {modules: {ib-umad: {state: loaded, options: {depth: 4}}}}",
                 .set_up =
                     [](MemoryMachine& machine) {
                       BootDebian(machine);
                       machine.disk.Put("/etc/modprobe.d/site.conf",
                                        "options ib_umad depth=1 site=2\n");
                     },
                 .theirs = {{"/sys/module/ib_umad/parameters/site", "2"}}}),
    testing::PrintToStringParamName());

class KernelTest : public testing::Test {
 protected:
  KernelTest() { WithNewKernelOnOffer<BootDebian>(machine_); }

  Outcome Stage(string_view yaml) { return Apply(machine_, yaml, v1::DISRUPTION_REBOOT); }
  std::string KernelAfterBoot() {
    machine_.Boot();
    return std::string(Trim(disk_.Text("/proc/sys/kernel/osrelease")));
  }

  void RelyOn(const std::string& module) {
    AddModule(machine_, kOldKernel, module);
    ASSERT_TRUE(LoadModule(machine_, module));
  }

  void InstallDriverLibrary() {
    disk_.Put("/usr/lib64/libnvidia-ml.so.550.163.01", "");
    ASSERT_TRUE(disk_.MakeLink("/usr/lib64/libnvidia-ml.so.1", "libnvidia-ml.so.550.163.01").ok());
  }

  // As when the firmware boots from the network, whatever the disk says.
  void BootElsewhere() {
    disk_.Put("/proc/stat", "");
    disk_.Put("/proc/stat",
              absl::StrCat("btime ", absl::ToUnixSeconds(disk_.Stat("/proc/stat")->modified)));
  }

  MemoryMachine machine_;
  MemoryFiles& disk_ = machine_.disk;
};

TEST_F(KernelTest, IsInstalledOnlyWithAPermitAndHeldWithWhatWouldBringTheNext) {
  machine_.apt.Install({.name = "linux-image-amd64"});
  EXPECT_EQ(Apply(machine_, kNew, v1::DISRUPTION_RESTART).state(), "blocked");
  EXPECT_EQ(machine_.apt.transactions(), 0);
  EXPECT_EQ(Stage(kNew).state(), "pending");
  EXPECT_EQ(machine_.apt.Describe("linux-image-6.1.0-30-amd64"), "1.0-1 held");
  EXPECT_EQ(machine_.apt.Describe("linux-image-amd64"), "1.0-1 held");
}

TEST_F(KernelTest, ThatIsNotOnOfferNamesThoseThatAre) {
  EXPECT_THAT(Stage("kernel: {version: 6.12}").detail(), HasSubstr("there is 6.1.0-30-amd64"));
}

TEST_F(KernelTest, NeverBecomesTheDefaultWithoutAModuleThatIsInUse) {
  // The new kernel has an mlx5_core of its own, which is not OFED's.
  for (const char* module : {"lustre", "mlx5_core", "nvidia_fs"}) RelyOn(module);
  const Outcome outcome = Stage(kNew);
  EXPECT_EQ(outcome.state(), "blocked");
  EXPECT_THAT(outcome.detail(), HasSubstr("lacks lustre, mlx5_core, nvidia_fs"));
  EXPECT_THAT(Stage(kNew).changes, IsEmpty());
  EXPECT_EQ(KernelAfterBoot(), kOldKernel);
}

TEST_F(KernelTest, NeverBecomesTheDefaultWithAnotherDriversModule) {
  InstallDriverLibrary();
  machine_.apt.Install(KernelPackage(kNewKernel));
  AddModule(machine_, kNewKernel, "nvidia");
  ASSERT_TRUE(
      disk_.MakeLink("/var/lib/dkms/nvidia/kernel-new", "535.183.01/6.1.0-30-amd64/x86_64").ok());
  EXPECT_THAT(Stage(kNew).detail(), HasSubstr("lacks nvidia 550.163.01"));
  EXPECT_EQ(KernelAfterBoot(), kOldKernel);
}

TEST_F(KernelTest, StopsBeingTheDefaultEvenIfItsHeadersCannotBeHad) {
  InstallDriverLibrary();
  disk_.Put("/var/lib/dkms/nvidia/550.163.01/source", "");
  machine_.apt.Install(KernelPackage(kNewKernel));
  EXPECT_THAT(Stage(kNew).detail(), HasSubstr("no repository offers linux-headers-6.1.0-30-amd64"));
  EXPECT_EQ(KernelAfterBoot(), kOldKernel);
}

TEST_F(KernelTest, BecomesTheDefaultOnceDkmsHasBuiltForIt) {
  RelyOn("lustre");
  disk_.Put("/var/lib/dkms/lustre/2.15/source", "");
  machine_.apt.Offer({.name = "linux-headers-6.1.0-30-amd64",
                      .files = {{"/lib/modules/6.1.0-30-amd64/build/Makefile", ""}}});
  machine_.programs["/usr/sbin/dkms"] = [&](const Program& dkms) {
    AddModule(machine_, dkms.arguments.back(), "lustre");
    return SubprocessResult();
  };
  EXPECT_EQ(Stage(kNew).state(), "pending");
  EXPECT_EQ(KernelAfterBoot(), kNewKernel);
}

TEST_F(KernelTest, LoadingAModuleNeedsAPermitButListingItForBootDoesNot) {
  constexpr string_view kManifest = "kernel: {modules: {ib_umad: loaded}}";
  EXPECT_EQ(Apply(machine_, kManifest).state(), "drifted");
  EXPECT_THAT(disk_.Text("/proc/modules"), Not(HasSubstr("ib_umad")));
  EXPECT_THAT(Apply(machine_, kManifest, v1::DISRUPTION_RESTART).changes,
              ElementsAre("load ib_umad"));
  machine_.Boot();
  EXPECT_EQ(Check(machine_, kManifest).state(), "ok");
}

TEST_F(KernelTest, AModuleGoesFromBlockedToLoadedAndBack) {
  for (const char* state : {"blocked", "loaded", "blocked"}) {
    const std::string manifest = absl::StrCat("kernel: {modules: {nouveau: ", state, "}}");
    Stage(manifest);
    machine_.Boot();
    EXPECT_EQ(Check(machine_, manifest).state(), "ok") << state;
  }
}

TEST_F(KernelTest, ABlockThatTheInitramfsHasNotSeenIsDrift) {
  disk_.Put("/etc/modprobe.d/site.conf", "blacklist nouveau\n");
  EXPECT_THAT(Check(machine_, kBlockNouveau).detail(),
              HasSubstr("is older than /etc/modprobe.d/site.conf"));
  EXPECT_THAT(Stage(kBlockNouveau).changes, ElementsAre("rebuild /boot/initrd.img-6.1.0-9-amd64"));
}

TEST_F(KernelTest, AnOptionOfALoadedModuleWaitsForAReboot) {
  constexpr string_view kManifest = "kernel: {modules: {nouveau: {options: {noaccel: 1}}}}";
  disk_.Put("/sys/module/nouveau/parameters/noaccel", "N\n");
  EXPECT_EQ(Stage(kManifest).state(), "pending");
  machine_.Boot();
  disk_.Put("/sys/module/nouveau/parameters/noaccel", "Y\n");
  EXPECT_EQ(Check(machine_, kManifest).state(), "ok");
}

TEST_F(KernelTest, WhatStandsInAModulesWayIsNamedAndLeftAlone) {
  disk_.Put("/etc/modprobe.d/site.conf", "blacklist ib-umad\n");
  disk_.Put("/etc/modprobe.d/zzzz.conf", "options amdgpu aspm=1\n");
  Stage("kernel: {args: [mlx5-core.prof_sel=1]}");
  for (const auto& [module, cause] : std::map<std::string, std::string>{
           {"ib_umad: loaded", "site.conf blocks ib_umad"},
           {"lustre: loaded", "has no module lustre"},
           {"ext4: blocked", "built into"},
           {"amdgpu: {options: {aspm: 0}}", "zzzz.conf sets aspm=1"},
           {"mlx5_core: {options: {prof_sel: 2}}", "the kernel's arguments set"}}) {
    const Outcome outcome = Stage("kernel: {modules: {" + module + "}}");
    EXPECT_EQ(outcome.state(), "blocked") << module;
    EXPECT_THAT(outcome.detail(), HasSubstr(cause));
    EXPECT_THAT(outcome.changes, IsEmpty());
  }
}

TEST_F(KernelTest, Case28ACheckThatCannotRunIsUnknownAndTriggersNothing) {
  Stage(kEverything);
  machine_.Boot();
  for (const char* path : {"/proc/cmdline", "/proc/modules", "/proc/sys/kernel/osrelease"})
    disk_.Put(path, "", 0);
  disk_.Put("/boot/grub/grub.cfg", "", 0);
  const Outcome outcome = Stage(kEverything);
  EXPECT_THAT(outcome.states(),
              AllOf(testing::SizeIs(3), testing::Each(testing::Pair(testing::_, "unknown"))));
  EXPECT_THAT(outcome.changes, IsEmpty());
}

TEST_F(KernelTest, Case28WhatABootDidNotPutRightIsNotPendingAgain) {
  EXPECT_THAT(Stage(kEverything).states(), testing::Each(testing::Pair(testing::_, "pending")));
  BootElsewhere();
  const Outcome outcome = Stage(kEverything);
  EXPECT_THAT(outcome.states(), testing::Each(testing::Pair(testing::_, "drifted")));
  EXPECT_THAT(outcome["kernel.args"].detail(), HasSubstr("find what boots this machine"));
  EXPECT_THAT(outcome.changes, IsEmpty());
}

TEST_F(KernelTest, Case28AnOptionThatSomethingResetsIsNotPendingAgain) {
  constexpr string_view kManifest = "kernel: {modules: {nouveau: {options: {noaccel: 1}}}}";
  Stage(kManifest);
  machine_.Boot();
  disk_.Put("/sys/module/nouveau/parameters/noaccel", "0\n");
  EXPECT_EQ(Stage(kManifest).state(), "drifted");
}

TEST_F(KernelTest, AnothersBlacklistThatDidNotHoldIsStrengthened) {
  disk_.Put("/etc/modprobe.d/site.conf", "blacklist nouveau\n");
  Stage(kBlockNouveau);
  machine_.Boot();
  ASSERT_TRUE(LoadModule(machine_, "nouveau"));
  EXPECT_EQ(Stage(kBlockNouveau).state(), "pending");
  EXPECT_FALSE(LoadModule(machine_, "nouveau"));
}

TEST(KernelWithGrubby, KeepsOthersArgumentsOfTheSameNameAndDropsAnySpelling) {
  MemoryMachine machine;
  BootWithGrubby(machine);
  constexpr string_view kManifest = "kernel: {args: [console=ttyS0, -intel_iommu]}";
  EXPECT_EQ(Apply(machine, kManifest, v1::DISRUPTION_REBOOT).state(), "pending");
  machine.Boot();
  EXPECT_EQ(machine.disk.Text("/proc/cmdline"), "ro quiet console=tty0 console=ttyS0\n");
}

TEST(KernelWithGrubby, IsBlockedWithoutIt) {
  MemoryMachine machine;
  RunningNewKernel<BootWithGrubby>(machine);
  ASSERT_TRUE(machine.disk.Remove("/usr/sbin/grubby").ok());
  EXPECT_THAT(Apply(machine, kOld, v1::DISRUPTION_REBOOT).detail(), HasSubstr("needs grubby"));
}

}  // namespace
}  // namespace lockstep::sim
