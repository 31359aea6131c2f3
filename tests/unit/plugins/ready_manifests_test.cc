// Each ready manifest, held against a machine with the parts that its specification lists.

#include <gmock/gmock.h>

#include <filesystem>
#include <iostream>

#include "core/base/enum_names.h"
#include "core/engine/repair.h"
#include "core/manifest/revision.h"
#include "plugins/plugins.h"
#include "tests/sim/built_machine.h"

namespace lockstep::sim {
namespace {

using testing::ElementsAre;
using testing::Pair;
using States = std::map<std::string, std::string>;

std::vector<System> Systems() {
  const std::string h100 = "10de:2330";
  const std::string a100 = "10de:20f1";
  return {
      {.name = "pytorch-h100",
       .gpu = h100,
       .gpus = 8,
       .nvswitches = 4,
       .cpu = "Intel(R) Xeon(R) Platinum 8480+",
       .cores = 112,
       .modules = 32,
       .module_gigabytes = 64,
       .tiers = {{"nvme", 4, 7.68, "raid1"}, {"nvme", 8, 15.36, "raid6"}, {"hdd", 4, 18, "raid10"}},
       .driver = "550.163.01"},
      {.name = "mli-gen4",
       .gpu = h100,
       .gpus = 8,
       .nvswitches = 4,
       .cpu = "INTEL(R) XEON(R) PLATINUM 8592+",
       .tiers = {{"nvme", 1, 2}, {"nvme", 8, 7.68, "raid0"}, {"ssd", 8, 15.36}},
       .ports = 2},
      {.name = "parallel-hpc",
       .gpu = h100,
       .gpus = 4,
       .modules = 24,
       .module_gigabytes = 96,
       .tiers = {{"nvme", 2, 1.92, "raid1"}, {"nvme", 4, 7.68, "raid0"}},
       .ports = 2},
      {.name = "ai-enterprise-entry", .gpu = "10de:20b7", .gpus = 1, .supplies = 2},
      {.name = "ai-enterprise-mainstream",
       .gpu = a100,
       .gpus = 1,
       .ports = 1,
       .rate = 100,
       .supplies = 2},
      {.name = "ai-enterprise-best",
       .gpu = a100,
       .gpus = 2,
       .ports = 1,
       .rate = 100,
       .supplies = 2},
      {.name = "llm-h100",
       .gpu = h100,
       .gpus = 8,
       .nvswitches = 4,
       .tiers = {{"nvme", 2, 7.68}},
       .ports = 1},
      {.name = "llm-mi300x",
       .gpu = "1002:74a1",
       .gpus = 8,
       .tiers = {{"nvme", 2, 7.68}},
       .ports = 1},
      {.name = "h100-r580",
       .gpu = h100,
       .gpus = 8,
       .nvswitches = 4,
       .tiers = {{"nvme", 2, 1.92, "raid1"}}},
  };
}

std::filesystem::path ManifestsFolder() {
  std::filesystem::path above = std::filesystem::canonical("/proc/self/exe");
  while (above != "/" && !std::filesystem::exists(above / "manifests/fleet.yaml"))
    above = above.parent_path();
  return above / "manifests";
}

struct NoFailures final : Overseer {
  void OnRepair(const v1::Repair& repair) override {
    EXPECT_EQ(repair.error(), "") << repair.summary();
  }
};

class ReadyManifest : public testing::TestWithParam<System> {
 protected:
  ReadyManifest() { Build(GetParam()); }

  // Lockstep itself finishes the software.
  void Build(const System& system) {
    machine_.emplace();
    Assemble(system, *machine_);
    InstallSoftware(system, *machine_);
    Progress silent;
    NoFailures overseer;
    Survey survey(Manifest(), AllPlugins(), *machine_, Survey::Watching::kNo);
    survey.Assess(survey.All());
    Repair(survey, survey.All(), {.ignores_modes = true, .allowed = v1::DISRUPTION_REBOOT},
           {*machine_, SystemClock(), silent, overseer});
    machine_->Boot();
  }

  // The results that are not in order.
  States Flagged() {
    Survey survey(Manifest(), AllPlugins(), *machine_, Survey::Watching::kNo);
    survey.Assess(survey.All());
    States states;
    for (const Survey::Item* item : survey.All()) {
      const v1::Result result = ResultOf(*item);
      if (result.state() == v1::STATE_OK || result.state() == v1::STATE_SKIPPED ||
          WaitsForRedfish(result))
        continue;
      states[result.id()] = NameOf(result.state());
      std::cout << result.id() << ": " << result.detail() << "\n";
    }
    return states;
  }

  std::optional<MemoryMachine> machine_;

 private:
  static Desired Manifest() {
    Diagnostics diagnostics;
    const LayerSet set = LoadLayers({ManifestsFolder()}, true, diagnostics);
    return MergeFor(set.layers, set.attachments, "node", {{"system", GetParam().name}}, {},
                    diagnostics)
        .value();
  }

  // This machine has IPMI alone, which tells neither the BMC's settings nor a supply's capacity.
  static bool WaitsForRedfish(const v1::Result& result) {
    return result.state() == v1::STATE_UNKNOWN &&
           (result.id().starts_with("bmc.") ||
            absl::EndsWith(result.detail(), "does not tell its capacity"));
  }
};

TEST_P(ReadyManifest, IsInOrder) { EXPECT_EQ(Flagged(), States()); }

TEST_P(ReadyManifest, FlagsAMissingGpu) {
  System system = GetParam();
  --system.gpus;
  Build(system);
  States flagged = Flagged();
  // With its only GPU gone, the GPUs' settings say so too.
  if (system.gpus == 0)
    std::erase_if(flagged, [](const auto& result) { return result.first.starts_with("gpu."); });
  EXPECT_THAT(flagged, ElementsAre(Pair("hardware.gpus", "drifted")));
}

TEST_P(ReadyManifest, FlagsANarrowLink) {
  machine_->disk.Put("/sys/bus/pci/devices/0000:18:00.0/current_link_width", "8\n");
  EXPECT_THAT(Flagged(), ElementsAre(Pair("hardware.gpus", "drifted")));
}

TEST_P(ReadyManifest, FlagsADeadPortIfItHasAny) {
  machine_->disk.Put("/sys/class/infiniband/mlx5_0/ports/1/state", "1: DOWN\n");
  const States expected = GetParam().ports > 0 ? States{{"hardware.fabric", "drifted"}} : States();
  EXPECT_EQ(Flagged(), expected);
}

TEST_P(ReadyManifest, FlagsADegradedArray) {
  machine_->disk.Put("/proc/mdstat",
                     machine_->disk.Text("/proc/mdstat") +
                         "md99 : active raid1 sdy[0]\n      1000 blocks [2/1] [U_]\n");
  EXPECT_THAT(Flagged(), ElementsAre(Pair("health.raid", "drifted")));
}

INSTANTIATE_TEST_SUITE_P(Systems, ReadyManifest, testing::ValuesIn(Systems()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::sim
