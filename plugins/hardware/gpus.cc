#include "plugins/hardware/gpus.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/engine/hardware_goals.h"
#include "core/stack/accelerators.h"

namespace lockstep {
namespace {

// Judges the GPUs by sysfs, and asks their driver only for what the manifest needs of it.
class GpuAudit {
 public:
  GpuAudit(const v1::Hardware::Gpus& wanted, Observer& observer, Assessment& assessment)
      : wanted_(wanted), observer_(observer), files_(observer.files()), assessment_(assessment) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(gpus_, ReadAccelerators(files_));
    JudgeCount();
    JudgeModels();
    if (wanted_.has_nvswitches()) RETURN_IF_ERROR(JudgeSwitches());
    for (Accelerator& gpu : gpus_) {
      if (IsLost(gpu)) {
        assessment_.Drifted(Name(gpu),
                            " has fallen off the bus; reboot, and reseat it if this recurs");
        continue;
      }
      if (wanted_.has_memory()) RETURN_IF_ERROR(JudgeMemory(gpu));
      if (wanted_.has_link()) RETURN_IF_ERROR(JudgeLink(gpu));
      if (wanted_.has_nvlinks()) JudgeNvLinks(gpu);
      if (wanted_.has_vgpu()) JudgeVgpu(gpu);
    }
    return absl::OkStatus();
  }

 private:
  std::string Name(const Accelerator& gpu) const {
    return "GPU " + NamePart(files_, gpu.pci.address, gpu.serial);
  }

  // sysfs still lists it, but every register reads as ones.
  bool IsLost(const Accelerator& gpu) const {
    constexpr uint64_t kClassRegister = 8;
    const std::string path = absl::StrCat("/sys/bus/pci/devices/", gpu.pci.address, "/config");
    return files_.ReadPart(path, kClassRegister, 4).value_or("") == "\xff\xff\xff\xff";
  }

  absl::StatusOr<NvidiaSmi> Smi() {
    return NvidiaSmi::After(observer_.Gpus(), std::bind_front(&Observer::Ask, &observer_));
  }

  absl::StatusOr<const GpuReport*> ReportOf(Accelerator& gpu) {
    if (!gpu.IsNvidia()) return absl::FailedPreconditionError(Name(gpu) + " is not NVIDIA's");
    if (!reports_) {
      const absl::StatusOr<NvidiaSmi> smi = Smi();
      reports_ = smi.ok() ? smi->Report() : smi.status();
    }
    RETURN_IF_ERROR(reports_->status());
    if (const GpuReport* report = gpu.Learn(**reports_)) return report;
    return absl::NotFoundError("the driver does not list " + Name(gpu));
  }

  void JudgeCount() {
    if (MeetsCount(wanted_.has_count() ? wanted_.count() : ">=1", gpus_.size())) return;
    const std::string places = absl::StrJoin(
        gpus_, ", ", [](std::string* out, const Accelerator& gpu) { *out += gpu.pci.address; });
    assessment_.Drifted("the PCI bus has ", Count(gpus_.size(), "GPU"),
                        gpus_.empty() ? "" : " (" + places + ")",
                        "; compare with a sibling node, and check a missing GPU's seat and power");
  }

  void JudgeModels() {
    std::map<std::string, size_t> counts;
    for (const Accelerator& gpu : gpus_) ++counts[gpu.ModelOrId()];
    assessment_.observed = absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
      absl::StrAppend(out, entry.second, " ", entry.first);
    });
    if (gpus_.empty()) {
      assessment_.observed = "none";
      return;
    }
    const bool all_fit = !wanted_.has_model() ||
                         std::ranges::count_if(gpus_, std::bind_front(&GpuAudit::JudgeModel,
                                                                      this)) == std::ssize(gpus_);
    if (!all_fit) return;
    const std::string& usual =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
    for (const Accelerator& gpu : gpus_) {
      if (gpu.ModelOrId() == usual) continue;
      assessment_.Drifted("models are mixed: ", Name(gpu), " is ", gpu.ModelOrId(), " beside ",
                          usual, "; replace it");
    }
  }

  // Returns whether it is the wanted one.
  bool JudgeModel(Accelerator& gpu) {
    if (wanted_.model() == gpu.Id() || NamesModel(wanted_.model(), gpu.model)) return true;
    // The driver has a name for what the catalogue lacks, and for a vGPU's profile.
    std::string model = gpu.model;
    if (model.empty() || wanted_.vgpu()) {
      if (const auto report = ReportOf(gpu); report.ok()) model = (*report)->Text("Product Name");
      if (NamesModel(wanted_.model(), model)) return true;
    }
    if (model.empty()) {
      assessment_.Unknown("the catalogue has no name for ", gpu.Id(), "; write that as the model");
    } else {
      assessment_.Drifted(Name(gpu), " is ", model, "; replace it, or correct the manifest");
    }
    return false;
  }

  absl::Status JudgeSwitches() {
    ASSIGN_OR_RETURN(const std::vector<PciDevice> devices, ReadGpuVendorDevices(files_));
    const size_t count = std::ranges::count_if(devices, &PciDevice::IsNvSwitch);
    if (MeetsCount(wanted_.nvswitches(), count)) return absl::OkStatus();
    if (FindFabric(files_).value_or(Fabric::kNone) == Fabric::kManagedSwitch) {
      assessment_.Unknown(
          "this board's NVSwitches are not on the PCI bus; declare nvlinks instead");
    } else {
      assessment_.Drifted(
          "the PCI bus has ", count, " of ", wanted_.nvswitches(),
          " NVSwitches; power-cycle the node, then have the GPU baseboard serviced");
    }
    return absl::OkStatus();
  }

  absl::Status JudgeMemory(Accelerator& gpu) {
    ASSIGN_OR_RETURN(const Size size, Size::Parse(wanted_.memory()));
    // Without the driver the model tells, though not how much of it a guest was given.
    const absl::Status asked = ReportOf(gpu).status();
    const std::optional<bool> fits =
        wanted_.vgpu() && gpu.memory == 0 ? std::nullopt : gpu.HasMemory(size);
    if (!fits) {
      assessment_.Unknown("cannot tell the memory of ", gpu.ModelOrId(),
                          asked.ok() || !gpu.IsNvidia() ? "" : absl::StrCat(": ", asked.message()));
    } else if (!*fits) {
      assessment_.Drifted(Name(gpu), " has ",
                          gpu.memory != 0 ? absl::StrCat(gpu.memory >> 20U, " MiB")
                                          : absl::StrCat(gpu.nominal_memory >> 30U, " GB"),
                          " of memory; replace it, or correct the manifest");
    }
    return absl::OkStatus();
  }

  // The link's generation, if the GPU is known to be at work.
  std::optional<int64_t> GenerationUnderLoad(Accelerator& gpu, const GpuLink& link) {
    constexpr int64_t kBusyPercent = 50;
    if (!gpu.IsNvidia()) {
      int64_t busy = 0;
      const std::string text =
          ReadPciFile(files_, gpu.pci.address, "gpu_busy_percent").value_or("");
      if (!absl::SimpleAtoi(text, &busy) || busy < kBusyPercent) return std::nullopt;
      return ReadGpuLink(files_, gpu).value_or(link).now.generation;
    }
    const auto report = ReportOf(gpu);
    if (!report.ok()) return std::nullopt;
    const int64_t busy = std::max((*report)->Number("Utilization/Gpu").value_or(0),
                                  (*report)->Number("Utilization/GPU").value_or(0));
    // A little work does not wake a GPU from its lower states, P5 and on.
    const std::string state = (*report)->Text("Performance State");
    if (busy < kBusyPercent || (state != "P0" && state != "P2")) return std::nullopt;
    return (*report)->Number("PCI/GPU Link Info/PCIe Generation/Current");
  }

  absl::Status JudgeLink(Accelerator& gpu) {
    ASSIGN_OR_RETURN(const PcieLink wanted, PcieLink::Parse(wanted_.link()));
    const absl::StatusOr<GpuLink> link = ReadGpuLink(files_, gpu);
    if (!link.ok()) {
      assessment_.Unknown(link.status().message());
      return absl::OkStatus();
    }
    if (link->now.width == 0 && wanted.width != 0) {
      assessment_.Unknown(Name(gpu), " does not give its link's width");
    } else if (link->now.width < wanted.width) {
      assessment_.Drifted(Name(gpu), " has a link of x", link->now.width, ", not x", wanted.width,
                          "; reseat it, and check its riser");
    }
    if (link->now.generation >= wanted.generation) return absl::OkStatus();
    if (link->best_generation == 0) {
      assessment_.Unknown(Name(gpu), " may only be idle, and does not give its link's best speed");
    } else if (link->best_generation < wanted.generation) {
      assessment_.Drifted(Name(gpu), " can only reach gen", link->best_generation,
                          "; check its slot, and the link speed in the BIOS");
    } else if (const auto loaded = GenerationUnderLoad(gpu, *link);
               loaded && std::cmp_less(*loaded, wanted.generation)) {
      assessment_.Drifted(Name(gpu), " stays at gen", *loaded,
                          " under load; reseat it, and check its riser");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<uint32_t> NvLinksOf(Accelerator& gpu) {
    if (!gpu.IsNvidia()) return 0;
    ASSIGN_OR_RETURN(const GpuReport* report, ReportOf(gpu));
    if (!nvlinks_) {
      ASSIGN_OR_RETURN(const NvidiaSmi smi, Smi());
      nvlinks_ = smi.CountNvLinks();
    }
    RETURN_IF_ERROR(nvlinks_->status());
    const auto found = (*nvlinks_)->find(report->Text(kGpuUuid));
    if (found != (*nvlinks_)->end()) return found->second;
    return absl::UnavailableError(Name(gpu) + " does not show them, as in MIG mode");
  }

  void JudgeNvLinks(Accelerator& gpu) {
    const absl::StatusOr<uint32_t> count = NvLinksOf(gpu);
    if (!count.ok()) {
      assessment_.Unknown("cannot count NVLinks: ", count.status().message());
    } else if (!MeetsCount(wanted_.nvlinks(), *count)) {
      assessment_.Drifted(Name(gpu), " has ", *count, " of ", wanted_.nvlinks(),
                          " NVLinks up; drain the node and reset its GPUs, then have it serviced");
    }
  }

  void JudgeVgpu(Accelerator& gpu) {
    if (!gpu.IsNvidia() && !wanted_.vgpu()) return;
    const auto report = ReportOf(gpu);
    if (!report.ok()) {
      assessment_.Unknown("cannot tell a vGPU or its licence: ", report.status().message());
      return;
    }
    const bool is_virtual = (*report)->IsVirtual();
    const std::string licence = (*report)->Text("vGPU Software Licensed Product/License Status");
    if (is_virtual != wanted_.vgpu()) {
      assessment_.Drifted(Name(gpu), is_virtual ? " is" : " is not",
                          " a vGPU; change what the hypervisor gives this machine");
    } else if (is_virtual && licence.empty()) {
      assessment_.Unknown(Name(gpu), " does not show its licence");
    } else if (is_virtual && !absl::StartsWith(licence, "Licensed")) {
      assessment_.Drifted(Name(gpu),
                          " has no licence, and will be slowed; check nvidia-gridd and "
                          "its token in /etc/nvidia/ClientConfigToken");
    }
  }

  const v1::Hardware::Gpus& wanted_;
  Observer& observer_;
  const FileReader& files_;
  Assessment& assessment_;
  std::vector<Accelerator> gpus_;
  std::optional<absl::StatusOr<GpuReports>> reports_;
  std::optional<absl::StatusOr<std::map<std::string, uint32_t>>> nvlinks_;
};

std::string Expected(const v1::Hardware::Gpus& wanted) {
  std::vector<std::string> parts = {
      std::string(Trim(absl::StrCat(wanted.count(), " ", wanted.model()))), wanted.memory(),
      wanted.link()};
  if (wanted.has_nvlinks()) parts.push_back(wanted.nvlinks() + " NVLinks");
  if (wanted.has_nvswitches()) parts.push_back(wanted.nvswitches() + " NVSwitches");
  if (wanted.has_vgpu()) parts.emplace_back(wanted.vgpu() ? "licensed vGPU" : "no vGPU");
  std::erase(parts, "");
  return absl::StrJoin(parts, ", ");
}

}  // namespace

Goal GpuHardwareGoal(const v1::Hardware::Gpus& wanted) {
  return PartsGoal("hardware.gpus", Expected(wanted),
                   [&wanted](Observer& observer, Assessment& assessment) {
                     return GpuAudit(wanted, observer, assessment).Run();
                   });
}

}  // namespace lockstep
