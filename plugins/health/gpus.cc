#include "plugins/health/gpus.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/engine/hardware_goals.h"
#include "core/stack/accelerators.h"

// No finding holds a temperature, which would make a new result of every pass.

namespace lockstep {
namespace {

using Limits = v1::Health::Temperature;

constexpr const char* kReset = "; drain the node and reset the GPU";
constexpr const char* kReplace = "; have it replaced";
constexpr const char* kCool = "; check the fans, the airflow and the inlet";

// A field of nvidia-smi's whose value is a fault.
struct Symptom {
  const char* key;
  const char* value;
  v1::State state;
  const char* meaning;
  const char* remedy;
};

constexpr const char* kThermalBrake = "Clocks Event Reasons/HW Slowdown/HW Thermal Slowdown";
constexpr const char* kPowerBrake = "Clocks Event Reasons/HW Slowdown/HW Power Brake Slowdown";
constexpr const char* kAnyBrake = "Clocks Event Reasons/HW Slowdown";
constexpr auto kSymptoms = std::to_array<Symptom>({
    {"Remapped Rows/Remapping Failure Occurred", "Yes", v1::STATE_DRIFTED,
     "could not remap a memory row", kReplace},
    {"ECC Errors/Aggregate/SRAM Threshold Exceeded", "Yes", v1::STATE_DRIFTED,
     "has had too many SRAM errors", kReplace},
    {"ECC Errors/Unrepairable Memory", "Yes", v1::STATE_DRIFTED, "has memory beyond repair",
     kReplace},
    {"GPU Reset Status/Reset Required", "Yes", v1::STATE_DRIFTED, "needs a reset", kReset},
    {"GPU Reset Status/Drain and Reset Recommended", "Yes", v1::STATE_DRIFTED, "needs a reset",
     kReset},
    {kThermalBrake, "Active", v1::STATE_DRIFTED, "is slowed by its thermal brake", kCool},
    {kPowerBrake, "Active", v1::STATE_DRIFTED, "is slowed by the power brake",
     "; check the power supplies and their feeds"},
    {"Clocks Event Reasons/SW Thermal Slowdown", "Active", v1::STATE_WARNING, "is slowed by heat",
     kCool},
});

void JudgeTemperature(const Limits& limits, const std::string& name, int64_t celsius,
                      Assessment& assessment) {
  if (limits.has_fail() && std::cmp_greater(celsius, limits.fail())) {
    assessment.Drifted(name, " is above ", limits.fail(), "°C", kCool);
  } else if (limits.has_warn() && std::cmp_greater(celsius, limits.warn())) {
    assessment.Warning(name, " is above ", limits.warn(), "°C", kCool);
  }
}

void JudgeNvidiaMemory(const GpuReport& report, const std::string& name, Assessment& assessment) {
  const std::optional<int64_t> errors = report.UncorrectedErrors();
  if (errors > 0)
    assessment.Drifted(name, " has uncorrected ECC errors since its last reset", kReset);
  if (!errors && report.Text("ECC Mode/Current") == "Enabled" && !report.IsVirtual() &&
      report.Text("MIG Mode/Current") != "Enabled") {
    assessment.Unknown(name, " does not show its ECC errors");
  }
  if (report.AwaitsRepair())
    assessment.Drifted(name, " has bad memory that waits to be remapped", kReset);
  if (report.Number("Remapped Rows/Bank Remap Availability Histogram/None") > 0) {
    assessment.Warning(name, " has a memory bank with no spare rows; plan its replacement");
  }
}

void JudgeNvidia(const Limits& limits, const GpuReport& report, const std::string& name,
                 Assessment& assessment) {
  JudgeNvidiaMemory(report, name, assessment);
  for (const Symptom& symptom : kSymptoms) {
    const std::string value = report.Text(symptom.key);
    if (value == symptom.value) {
      assessment.Find(symptom.state, name, " ", symptom.meaning, symptom.remedy);
    } else if (absl::StrContains(value, "Error") || absl::StrContains(value, "GPU ")) {
      assessment.Unknown(name, " answers ", Quote(value));  // such as "GPU requires reset"
    }
  }
  // Alone, it is also raised for a moment while the clocks change.
  if (report.Text(kAnyBrake) == "Active" && report.Text(kThermalBrake) != "Active" &&
      report.Text(kPowerBrake) != "Active") {
    assessment.Warning(name, " is slowed by its hardware; check its power and its cooling");
  }
  if (const std::string action = report.Text("GPU Recovery Action");
      action == "Reboot" || absl::StrContains(action, "Reset") ||
      absl::StartsWith(action, "Drain")) {
    assessment.Drifted(name,
                       " needs recovery; drain the node and do what the driver asks: ", action);
  }

  const std::optional<int64_t> celsius = report.Number("Temperature/GPU Current Temp");
  if (!celsius) {
    if (!report.IsVirtual()) assessment.Unknown(name, " does not show its temperature");
    return;
  }
  JudgeTemperature(limits, name, *celsius, assessment);
  // From Hopper on, the limit is given as the margin that is left.
  const auto most = report.Number("Temperature/GPU Max Operating Temp");
  const auto margin = most ? *most - *celsius : report.Number("Temperature/GPU T.Limit Temp");
  if (margin && *margin <= 0) assessment.Warning(name, " is at its own temperature limit", kCool);
}

std::optional<int64_t> ReadNumber(const FileReader& files, const std::string& path) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(files.Read(path).value_or(""), &number)) return std::nullopt;
  return number;
}

absl::Status JudgeAmdMemory(const FileReader& files, const std::string& directory,
                            const Accelerator& gpu, const std::string& name,
                            Assessment& assessment) {
  ASSIGN_OR_RETURN(const auto entries, files.ListOrEmpty(directory));
  bool counted = false;
  for (const std::string& entry : entries) {
    string_view block = entry;
    if (!absl::ConsumeSuffix(&block, "_err_count")) continue;
    ASSIGN_OR_RETURN(const std::string text, files.Read(directory + entry));
    for (string_view line : Lines(text)) {
      uint64_t errors = 0;
      if (!absl::ConsumePrefix(&line, "ue:") || !absl::SimpleAtoi(line, &errors)) continue;
      counted = true;
      if (errors > 0)
        assessment.Drifted(name, " has uncorrected errors in its ", block, " block", kReset);
    }
  }
  // The catalogue has only Instinct models, which all have ECC.
  if (!counted && !gpu.model.empty()) assessment.Unknown(name, " does not show its ECC errors");
  // Lines of "page : size : state".
  ASSIGN_OR_RETURN(const std::string pages, files.ReadOrEmpty(directory + "gpu_vram_bad_pages"));
  if (absl::StrContains(pages, ": F"))
    assessment.Drifted(name, " could not retire a bad page", kReplace);
  if (absl::StrContains(pages, ": P"))
    assessment.Drifted(name, " has a bad page that waits to be retired", kReset);
  return absl::OkStatus();
}

absl::Status JudgeAmd(const Limits& limits, const FileReader& files, const Accelerator& gpu,
                      const std::string& name, Assessment& assessment) {
  const std::string directory = absl::StrCat("/sys/bus/pci/devices/", gpu.pci.address);
  RETURN_IF_ERROR(JudgeAmdMemory(files, directory + "/ras/", gpu, name, assessment));
  ASSIGN_OR_RETURN(const auto monitors, files.ListOrEmpty(directory + "/hwmon"));
  std::optional<int64_t> hottest;
  for (const std::string& monitor : monitors) {
    // The edge, the junction and the memory, in thousandths of a degree.
    for (const int sensor : {1, 2, 3}) {
      const std::string prefix = absl::StrCat(directory, "/hwmon/", monitor, "/temp", sensor);
      const std::optional<int64_t> now = ReadNumber(files, prefix + "_input");
      if (!now) continue;
      if (sensor != 3) hottest = std::max(hottest, now);
      if (const auto critical = ReadNumber(files, prefix + "_crit");
          critical > 0 && now >= critical) {
        assessment.Drifted(name, " is at the temperature at which it throttles", kCool);
      }
    }
  }
  if (hottest) {
    JudgeTemperature(limits, name, *hottest / 1000, assessment);
  } else {
    assessment.Unknown(name, " does not show its temperature; is amdgpu loaded?");
  }
  return absl::OkStatus();
}

absl::StatusOr<GpuReports> AskNvidia(Observer& observer) {
  ASSIGN_OR_RETURN(const NvidiaSmi smi,
                   NvidiaSmi::After(observer.Gpus(), std::bind_front(&Observer::Ask, &observer)));
  return smi.Report();
}

absl::Status Assess(const Limits& limits, Observer& observer, Assessment& assessment) {
  const FileReader& files = observer.files();
  ASSIGN_OR_RETURN(std::vector<Accelerator> gpus, ReadAccelerators(files));
  if (gpus.empty()) {
    assessment.Skipped("this machine has no GPU");
    return absl::OkStatus();
  }
  GpuReports reports;
  if (std::ranges::any_of(gpus, &Accelerator::IsNvidia)) {
    ASSIGN_OR_RETURN(reports, AskNvidia(observer));
  }
  size_t healthy = 0;
  for (Accelerator& gpu : gpus) {
    const GpuReport* report = gpu.Learn(reports);
    const std::string name = "GPU " + NamePart(files, gpu.pci.address, gpu.serial);
    Assessment part;
    if (report != nullptr) {
      JudgeNvidia(limits, *report, name, part);
    } else if (gpu.IsNvidia()) {
      part.Unknown("the driver does not list ", name);
    } else if (const absl::Status read = JudgeAmd(limits, files, gpu, name, part); !read.ok()) {
      part.Unknown(read.message());
    }
    if (part.state == v1::STATE_OK) ++healthy;
    assessment.Absorb(std::move(part));
  }
  assessment.observed = absl::StrCat(healthy, " of ", gpus.size(), " healthy");
  return absl::OkStatus();
}

}  // namespace

Goal GpuHealthGoal(const v1::Health::Temperature& wanted) {
  return SwitchedGoal(!wanted.has_enabled() || wanted.enabled(), "health.gpus", "healthy",
                      std::bind_front(Assess, std::cref(wanted)));
}

}  // namespace lockstep
