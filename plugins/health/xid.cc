#include "plugins/health/xid.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/stack/accelerators.h"
#include "core/stack/kernel_log.h"
#include "core/stack/nvidia_driver.h"
#include "plugins/health/xid_ledger.h"

namespace lockstep {
namespace {

constexpr std::array kSavedLogs = {kKernelLogPath, "/var/log/kern.log", "/var/log/messages",
                                   "/var/log/syslog", "/var/log/dmesg"};

// The reset of one GPU leaves no line in the log, so only its driver can show it.
class ResetWitness {
 public:
  explicit ResetWitness(Observer& observer) : observer_(observer) {}

  bool Saw(const XidLedger::Key& key, const XidFinding& finding) {
    if (key.is_switch || finding.kind->state == v1::STATE_OK || finding.kind->outlasts_driver)
      return false;
    if (!finding.reset_requested && !finding.shows_in_ecc) return false;
    const GpuReport& report = ReportOf(key.address);
    if (finding.reset_requested) return report.Text("GPU Recovery Action") == "None";
    return report.UncorrectedErrors() == 0 && !report.AwaitsRepair();
  }

 private:
  const GpuReport& ReportOf(const std::string& address) {
    if (!reports_) {
      const auto smi =
          NvidiaSmi::After(observer_.Gpus(), std::bind_front(&Observer::Ask, &observer_));
      reports_ = smi.ok() ? smi->Report().value_or(GpuReports()) : GpuReports();
    }
    return (*reports_)[address];
  }

  Observer& observer_;
  std::optional<GpuReports> reports_;
};

void Report(const std::vector<XidLedger>& ledgers, Observer& observer, Assessment& assessment) {
  ResetWitness witness(observer);
  std::vector<std::pair<const XidClass*, std::string>> lines;
  std::set<std::string> faults;
  for (const XidLedger& ledger : ledgers) {
    for (const auto& [key, finding] : ledger.findings()) {
      if (witness.Saw(key, finding)) continue;
      const std::string error = absl::StrCat(key.is_switch ? "SXid " : "Xid ", key.code);
      if (finding.kind->state != v1::STATE_OK) faults.insert(error);
      lines.emplace_back(
          finding.kind,
          absl::StrCat(key.is_switch ? "NVSwitch " : "GPU ",
                       NamePart(observer.files(), key.address, ledger.SerialOf(key.address)), ": ",
                       error, ", ", finding.meaning, "; ", finding.kind->action));
    }
  }
  // The gravest first, since a long detail is cut short.
  std::ranges::stable_sort(lines, std::greater(), [](const auto& line) { return line.first; });
  for (const auto& [kind, text] : lines) assessment.Find(kind->state, text);
  assessment.observed = faults.empty() ? "none" : absl::StrJoin(faults, ", ");
}

absl::StatusOr<std::vector<XidLedger>> ReadSavedLogs(const FileReader& files) {
  std::vector<XidLedger> ledgers;
  for (const char* path : kSavedLogs) {
    const absl::StatusOr<FileInfo> info = files.Stat(path);
    if (absl::IsNotFound(info.status()) || (info.ok() && info->type == FileType::kOther)) continue;
    ASSIGN_OR_RETURN(const std::string text, files.Read(path));
    XidLedger& ledger = ledgers.emplace_back();
    for (const string_view line : Lines(text)) ledger.Read(line);
  }
  if (!ledgers.empty()) return ledgers;
  return absl::NotFoundError("there is no kernel log in " + absl::StrJoin(kSavedLogs, ", "));
}

// Follows the running kernel's log, and so keeps errors that the kernel has since overwritten.
class LogFollower {
 public:
  absl::StatusOr<std::vector<XidLedger>> Read(Observer& observer, Assessment& assessment) {
    if (!log_) {
      ASSIGN_OR_RETURN(log_, KernelLog::Open());
    }
    std::vector<std::string> records;
    ASSIGN_OR_RETURN(const bool lost, log_->Drain([&](string_view record) {
      if (absl::StrContains(record, "NVRM: ") || absl::StrContains(record, "SXid"))
        records.emplace_back(record);
    }));
    // The journal overlaps with the records. Reading those lines twice ends in the same findings.
    if (lost) has_gap_ = !ReadJournal(observer);
    for (const std::string& record : records) ledger_.Read(record);
    if (has_gap_) {
      assessment.Warning(
          "the kernel has overwritten part of its log, and no journal has it; "
          "raise log_buf_len");
    }
    return std::vector{ledger_};
  }

 private:
  // Returns whether it reaches back to the boot, or to the driver's load. One that is missing or
  // was rotated says no more than one without errors.
  bool ReadJournal(const Observer& observer) {
    const auto journal =
        observer.Ask({.arguments = {"/bin/journalctl", "--dmesg", "--boot", "--output=cat",
                                    "--grep=NVRM: |SXid|^Linux version "},
                      .deadline = absl::Seconds(20)});
    if (!journal.ok() || journal->exit_code != 0) return false;
    bool whole = absl::StrContains(journal->output, "NVRM: loading NVIDIA");
    for (const string_view line : Lines(journal->output)) {
      if (absl::StartsWith(line, "Linux version ")) {
        whole = true;
      } else {
        ledger_.Read(line);
      }
    }
    return whole;
  }

  std::optional<KernelLog> log_;
  XidLedger ledger_;
  bool has_gap_ = false;
};

absl::Status Assess(LogFollower& follower, Observer& observer, Assessment& assessment) {
  const FileReader& files = observer.files();
  const absl::StatusOr<FileInfo> device = files.Stat(kKernelLogPath);
  const bool live =
      observer.kind() == HostKind::kLive && device.ok() && device->type == FileType::kOther;
  Assessment reading;
  const auto ledgers = live ? follower.Read(observer, reading) : ReadSavedLogs(files);
  if (ledgers.ok()) Report(*ledgers, observer, assessment);
  // A GPU that has left the bus may have been the only one, so the log comes first.
  if (assessment.details.empty() && HasNvidiaDevice(files) == false) {
    assessment.Skipped("this machine has no NVIDIA GPU");
    return absl::OkStatus();
  }
  assessment.Absorb(std::move(reading));
  return ledgers.status();
}

}  // namespace

Goal XidGoal(bool enabled) {
  return {"health.xid", "none",
          [enabled, follower = std::make_shared<LogFollower>()](Observer& observer,
                                                                Assessment& assessment) {
            if (enabled && observer.runs()) return Assess(*follower, observer, assessment);
            assessment.Skipped(enabled ? "an image has no kernel log" : "it is turned off");
            return absl::OkStatus();
          }};
}

}  // namespace lockstep
