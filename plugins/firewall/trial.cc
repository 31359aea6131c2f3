#include "plugins/firewall/trial.h"

#include <iostream>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/report/states.h"
#include "core/stack/uptime.h"
#include "plugins/firewall/backend.h"
#include "plugins/firewall/paths.h"

namespace lockstep::firewall {
namespace {

constexpr string_view kGuardFlag = "--guard-firewall";
constexpr const char* kBootIdPath = "/proc/sys/kernel/random/boot_id";
constexpr absl::Duration kPoll = absl::Milliseconds(250);

absl::Status Damaged(string_view path, string_view why) {
  return absl::DataLossError(absl::StrCat(path, " is damaged (", why, "); remove it"));
}

absl::Status WriteTrial(const Trial& trial, FileWriter& files) {
  const std::string heading =
      absl::StrCat(trial.boot, " ", absl::FormatDuration(trial.deadline), " ",
                   trial.loaded ? absl::FormatDuration(*trial.loaded) : "loading", "\n");
  return files.Write(kTrialPath, heading + trial.ruleset.ToString(), {.mode = 0644});
}

// Runs `work` on the firewall that is in charge, with the lock.
absl::Status Locked(const Host& host, HostWriter& writer,
                    const std::function<absl::Status(const Backend&)>& work) {
  constexpr absl::Duration kPatience = absl::Seconds(30);
  absl::StatusOr<std::unique_ptr<FileLock>> lock = writer.files->Lock(kLockPath);
  for (absl::Duration waited; absl::IsUnavailable(lock.status()); waited += kPoll) {
    if (waited >= kPatience)
      return absl::UnavailableError("another Lockstep process is changing the firewall");
    absl::SleepFor(kPoll);
    lock = writer.files->Lock(kLockPath);
  }
  RETURN_IF_ERROR(lock.status());
  Observer observer(host);
  ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, BackendInCharge(observer));
  return work(*backend);
}

// A service, not a timer unit, whose countdown a reload of systemd can start afresh.
absl::Status StartGuard(const Trial& trial, const Host& host, HostWriter& writer) {
  ASSIGN_OR_RETURN(const FileInfo self, host.files().Stat("/proc/self/exe"));
  std::vector<std::string> command = {"/usr/bin/setsid", "--fork"};
  if (host.service_manager() != nullptr) {
    command = {
        "/usr/bin/systemd-run",
        absl::StrCat("--unit=lockstep-firewall-guard-", absl::ToInt64Milliseconds(trial.deadline)),
        "--description=Lockstep undoes firewall rules unless they are confirmed",
        "--service-type=exec",
        "--property=Restart=on-failure",
        "--property=RestartSec=2s",
        "--collect",
        "--quiet"};
  }
  command.emplace_back(absl::StripSuffix(self.link_target, " (deleted)"));
  command.emplace_back(kGuardFlag);
  return WithContext(writer.programs->Require({command}),
                     "cannot start the guard that would undo the change, so none was made");
}

absl::Status PutBack(const Backend& backend, const Host& host, HostWriter& writer) {
  ASSIGN_OR_RETURN(const auto confirmed, ReadRuleset(host.files(), kConfirmedPath));
  RETURN_IF_ERROR(backend.Load(confirmed.value_or(Ruleset()), writer));
  // The trial may have begun before ufw or firewalld took charge.
  if (HasStrayTable(backend, host.files())) RETURN_IF_ERROR(RemoveOwnTable(host, writer));
  return writer.files->Remove(kTrialPath);
}

// Returns whether a trial is still open.
absl::StatusOr<bool> KeepGuard(Machine& machine) {
  ASSIGN_OR_RETURN(const std::optional<Trial> trial, ReadTrial(machine.host().files()));
  if (!trial) return false;
  ASSIGN_OR_RETURN(const bool over, IsOver(*trial, machine.host().files()));
  if (!over) return true;
  ASSIGN_OR_RETURN(HostWriter writer, machine.OpenWriter());
  RETURN_IF_ERROR(UndoTrial(machine.host(), writer));
  return true;
}

}  // namespace

absl::StatusOr<std::optional<Trial>> ReadTrial(const FileReader& files) {
  ASSIGN_OR_RETURN(const std::string text, files.ReadOrEmpty(kTrialPath));
  if (text.empty()) return std::nullopt;
  const size_t end = text.find('\n');
  const std::vector<string_view> heading = Words(string_view(text).substr(0, end));
  Trial trial;
  if (heading.size() != 3 || !absl::ParseDuration(heading[1], &trial.deadline))
    return Damaged(kTrialPath, "it has no deadline");
  trial.boot = std::string(heading[0]);
  if (absl::Duration loaded; absl::ParseDuration(heading[2], &loaded)) trial.loaded = loaded;
  absl::StatusOr<Ruleset> ruleset = Ruleset::Parse(string_view(text).substr(end + 1));
  if (!ruleset.ok()) return Damaged(kTrialPath, ruleset.status().message());
  trial.ruleset = *std::move(ruleset);
  return trial;
}

absl::StatusOr<bool> IsOver(const Trial& trial, const FileReader& files) {
  ASSIGN_OR_RETURN(const std::string boot, files.Read(kBootIdPath));
  ASSIGN_OR_RETURN(const absl::Duration now, Uptime(files));
  return Trim(boot) != trial.boot || now >= trial.deadline;
}

absl::StatusOr<std::optional<Ruleset>> ReadRuleset(const FileReader& files, const char* path) {
  ASSIGN_OR_RETURN(const std::string text, files.ReadOrEmpty(path));
  if (text.empty()) return std::nullopt;
  absl::StatusOr<Ruleset> ruleset = Ruleset::Parse(text);
  if (!ruleset.ok()) return Damaged(path, ruleset.status().message());
  return *std::move(ruleset);
}

absl::Status Establish(const Ruleset& ruleset, const Host& host, HostWriter& writer) {
  return Locked(host, writer, [&](const Backend& backend) {
    const bool live = host.kind() == HostKind::kLive;
    RETURN_IF_ERROR(writer.files->Write(kConfirmedPath, ruleset.ToString(), {.mode = 0644}));
    if (live) RETURN_IF_ERROR(backend.Load(ruleset, writer));
    RETURN_IF_ERROR(backend.Keep(ruleset, writer));
    if (!HasStrayTable(backend, host.files())) return absl::OkStatus();
    return RemoveOwnTable(host, writer);
  });
}

absl::Status BeginTrial(const Ruleset& ruleset, absl::Duration patience, const Host& host,
                        HostWriter& writer) {
  return Locked(host, writer, [&](const Backend& backend) {
    ASSIGN_OR_RETURN(const std::string boot, host.files().Read(kBootIdPath));
    ASSIGN_OR_RETURN(const absl::Duration begun, Uptime(host.files()));
    Trial trial{.ruleset = ruleset, .boot = std::string(Trim(boot)), .deadline = begun + patience};
    RETURN_IF_ERROR(WriteTrial(trial, *writer.files));
    absl::Status status = StartGuard(trial, host, writer);
    if (status.ok()) status = backend.Load(ruleset, writer);
    if (!status.ok()) {
      PutBack(backend, host, writer).IgnoreError();  // or else the guard will
      return status;
    }
    ASSIGN_OR_RETURN(trial.loaded, Uptime(host.files()));
    trial.deadline = *trial.loaded + patience;
    return WriteTrial(trial, *writer.files);
  });
}

absl::Status Confirm(const Trial& seen, const Host& host, HostWriter& writer) {
  if (!seen.loaded) return absl::UnavailableError("the new rules are still being loaded");
  return Locked(host, writer, [&](const Backend& backend) {
    ASSIGN_OR_RETURN(const std::optional<Trial> trial, ReadTrial(host.files()));
    if (!trial || trial->loaded != seen.loaded)
      return absl::FailedPreconditionError("that trial has ended; see lockstep check");
    // Otherwise the connection has proved nothing about them.
    ASSIGN_OR_RETURN(const bool in_force, backend.InForce(trial->ruleset));
    if (!in_force) {
      return absl::FailedPreconditionError(
          "the rules on trial have since been changed or flushed, so they will be undone");
    }
    RETURN_IF_ERROR(writer.files->Write(kConfirmedPath, trial->ruleset.ToString(), {.mode = 0644}));
    const absl::Status kept = backend.Keep(trial->ruleset, writer);
    RETURN_IF_ERROR(writer.files->Remove(kUndonePath));
    RETURN_IF_ERROR(writer.files->Remove(kTrialPath));
    return WithContext(kept, "the rules are confirmed, but not yet kept for boot");
  });
}

absl::Status UndoTrial(const Host& host, HostWriter& writer) {
  return Locked(host, writer, [&](const Backend& backend) {
    ASSIGN_OR_RETURN(const std::optional<Trial> trial, ReadTrial(host.files()));
    if (!trial) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool over, IsOver(*trial, host.files()));
    if (trial->loaded && !over) return absl::OkStatus();
    // A full disk must not keep the door shut.
    if (trial->loaded)
      writer.files->Write(kUndonePath, trial->ruleset.ToString(), {.mode = 0644}).IgnoreError();
    return PutBack(backend, host, writer);
  });
}

std::optional<int> RunGuard(int argc, char** argv) {
  if (argc != 2 || argv[1] != kGuardFlag) return std::nullopt;
  Progress silent;
  const absl::StatusOr<std::unique_ptr<Machine>> machine = OpenMachine("/", silent);
  if (!machine.ok()) return kExitCouldNotRun;
  for (;;) {
    const absl::StatusOr<bool> open = KeepGuard(**machine);
    if (open.ok() && !*open) return kExitInOrder;
    if (!open.ok())
      std::cerr << "cannot undo the firewall's rules: " << Printable(open.status().message())
                << "\n";
    absl::SleepFor(open.ok() ? kPoll : absl::Seconds(5));
  }
}

}  // namespace lockstep::firewall
