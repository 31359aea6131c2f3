#include "plugins/bios/bios.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/engine/hardware_goals.h"
#include "plugins/bios/bus.h"

namespace lockstep {
namespace {

absl::Status AssessIommu(bool wanted, const FileReader& files, Assessment& assessment) {
  const auto units = files.List("/sys/class/iommu");
  const auto groups = files.List("/sys/kernel/iommu_groups");
  if ((units.ok() && !units->empty()) || (groups.ok() && !groups->empty())) {
    FindSwitch(wanted, true, "the kernel uses an IOMMU", assessment);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto tables, files.ListOrEmpty("/sys/firmware/acpi/tables"));
  const bool offered = std::ranges::any_of(
      tables, [](const std::string& table) { return table == "DMAR" || table == "IVRS"; });
  const bool sees_kernel = units.ok() || groups.ok();
  if (tables.empty()) {
    if (!sees_kernel) return units.status();
    FindSwitch(wanted, false, "the kernel has no IOMMU", assessment);
    return absl::OkStatus();
  }
  FindSwitch(wanted, offered,
             offered ? "the firmware offers an IOMMU"
                     : "the firmware offers no IOMMU: ACPI has neither DMAR nor IVRS",
             assessment);
  if (wanted && offered && sees_kernel) {
    assessment.Warning("the kernel does not use it; see kernel.args, such as intel_iommu=on");
  }
  return absl::OkStatus();
}

absl::Status AssessSmt(bool wanted, const FileReader& files, Assessment& assessment) {
  ASSIGN_OR_RETURN(const std::string text,
                   files.ReadOrEmpty("/sys/devices/system/cpu/smt/control"));
  const string_view control = Trim(text);
  if (control == "notimplemented") {
    return absl::UnavailableError("this kernel does not report SMT; a BMC may tell");
  }
  ASSIGN_OR_RETURN(const std::string active, files.Read("/sys/devices/system/cpu/smt/active"));
  if (Trim(active) == "1") {
    FindSwitch(wanted, true, "each core runs several threads", assessment);
    return absl::OkStatus();
  }
  if (Trim(active) != "0") return absl::DataLossError("smt/active holds " + Quote(active));
  const bool by_kernel = control == "off" || control == "forceoff";
  FindSwitch(
      wanted, false,
      by_kernel ? "the kernel has turned it off, as nosmt does" : "each core runs one thread",
      assessment);
  const absl::StatusOr<std::string> arguments = files.Read("/proc/cmdline");
  if (!wanted && control == "off" && arguments.ok() && !absl::StrContains(*arguments, "nosmt")) {
    assessment.Warning("it was turned off after boot, and not in the BIOS");
  }
  return absl::OkStatus();
}

template <typename Value>
Goal EffectGoal(std::string id, std::string expected, Value wanted,
                absl::Status (*assess)(Value, const FileReader&, Assessment&)) {
  return PartsGoal(std::move(id), std::move(expected),
                   [=](Observer& observer, Assessment& assessment) {
                     return assess(wanted, observer.files(), assessment);
                   });
}

void AddEffects(const v1::Bios& bios, std::vector<Goal>& goals) {
  if (bios.has_pcie_generation()) {
    goals.push_back(EffectGoal("bios.pcie_generation", absl::StrCat(bios.pcie_generation()),
                               bios.pcie_generation(), AssessPcieGeneration));
  }
  const auto add = [&goals](const char* id, bool declared, bool wanted, auto assess) {
    if (declared) goals.push_back(EffectGoal(id, wanted ? "on" : "off", wanted, assess));
  };
  add("bios.resizable_bar", bios.has_resizable_bar(), bios.resizable_bar(), AssessResizableBar);
  add("bios.above_4g", bios.has_above_4g(), bios.above_4g(), AssessAbove4g);
  add("bios.iommu", bios.has_iommu(), bios.iommu(), AssessIommu);
  add("bios.smt", bios.has_smt(), bios.smt(), AssessSmt);
  add("bios.sriov", bios.has_sriov(), bios.sriov(), AssessSriov);
  add("bios.acs", bios.has_acs(), bios.acs(), AssessAcs);
  add("bios.ats", bios.has_ats(), bios.ats(), AssessAts);
}

void AddThoseOfBmc(const v1::Manifest& manifest, std::vector<Goal>& goals) {
  const auto add = [&goals](std::string id, std::string expected) {
    goals.push_back(
        {std::move(id), std::move(expected), [](Observer& observer, Assessment& assessment) {
           if (observer.runs()) {
             assessment.Unknown("only a BMC can tell; use `lockstep bmc set`, or --bmc");
           } else {
             assessment.Skipped("an image has no hardware");
           }
           return absl::OkStatus();
         }});
  };
  for (const auto& [name, attribute] : manifest.bios().attributes()) {
    add(EntryId("bios.attributes", name), attribute.value());
  }
  if (manifest.firmware().has_bmc()) add("firmware.bmc", manifest.firmware().bmc());
  for (const auto& [name, part] : manifest.firmware().components()) {
    add(EntryId("firmware.components", name), part.version());
  }
  const v1::Bmc& bmc = manifest.bmc();
  if (bmc.has_vlan()) add("bmc.vlan", bmc.vlan());
  if (bmc.has_fan_floor()) add("bmc.fan_floor", absl::StrCat(bmc.fan_floor(), "%"));
}

std::vector<Goal> Goals(const v1::Manifest& manifest) {
  std::vector<Goal> goals;
  AddEffects(manifest.bios(), goals);
  AddThoseOfBmc(manifest, goals);
  return goals;
}

}  // namespace

Plugin BiosPlugin() { return {Goals}; }

}  // namespace lockstep
