#include "plugins/containers/daemon.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/config_files.h"
#include "core/resources/file.h"
#include "core/resources/unit.h"
#include "core/stack/processes.h"
#include "core/stack/uptime.h"
#include "plugins/containers/exposure.h"

namespace lockstep::containers {
namespace {

// Nothing if there is neither the engine nor a configuration of it.
absl::StatusOr<std::optional<Configuration>> Read(const Daemon& daemon, Observer& observer,
                                                  Assessment& assessment) {
  const FileReader& files = observer.files();
  ASSIGN_OR_RETURN(const UnitState unit, observer.Unit(daemon.unit));
  const bool installed = unit.exists() || !FindProgram(files, daemon.program).empty();
  if (!installed) assessment.Drifted(NotInstalled(daemon.name));
  ASSIGN_OR_RETURN(const CommandLine command, CommandLine::Of(files, daemon.unit));
  std::string runtime = FindProgram(files, kRuntimeProgram);
  if (runtime.empty()) runtime = JoinPath("/usr/bin", kRuntimeProgram);
  ASSIGN_OR_RETURN(Configuration configuration, daemon.read(command, runtime, observer));
  const auto exists = [&](const std::string& path) { return files.Exists(path); };
  if (!installed && std::ranges::none_of(configuration.files, exists)) return std::nullopt;
  return configuration;
}

// An engine that is given a runtime which does not exist may not start, or may run no container.
void RequireProgram(Observer& observer, Assessment& assessment) {
  if (!FindProgram(observer.files(), kRuntimeProgram).empty()) return;
  assessment.Obstructed(kRuntimeProgram, " is not installed; containers.toolkit brings it");
}

absl::Status Plan(const Daemon& daemon, const Remedy& remedy, const std::string& part,
                  const std::string& value, Observer& observer, Assessment& assessment) {
  if (!remedy.ok()) {
    assessment.Remark(remedy.status().message());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const UnitState unit, observer.Unit(daemon.unit));
  std::vector<std::string> units;
  if (unit.exists()) units.push_back(unit.name);
  if (remedy->empty()) return PlanRestarts(units, nullptr, observer, assessment);
  std::vector<std::string> paths;
  for (const Setting& setting : *remedy) {
    if (std::ranges::count(paths, setting.file) == 0) paths.push_back(setting.file);
  }
  for (const std::string& path : paths) {
    const Editor editor = [set = daemon.set, settings = *remedy,
                           path](string_view old) -> absl::StatusOr<std::string> {
      std::string text(old);
      for (const Setting& setting : settings) {
        if (setting.file != path) continue;
        ASSIGN_OR_RETURN(text, set(text, setting.key, setting.value));
      }
      return text;
    };
    RETURN_IF_ERROR(ClaimEdit({path, part, value, editor, units}, observer, assessment));
  }
  return absl::OkStatus();
}

// Never too early, though the kernel cuts the time of its boot to whole seconds.
std::optional<absl::Time> StartOf(const FileReader& files, uint32_t process) {
  const std::optional<ProcessStart> start = ReadProcessStart(files, process);
  const std::optional<absl::Time> boot = start ? BootTime(files) : std::nullopt;
  if (!boot) return std::nullopt;
  return *boot + absl::Floor(start->uptime, absl::Seconds(1)) + absl::Seconds(2);
}

// The files are right, but someone else may have written them after the engine started.
absl::Status JudgeRunning(const Daemon& daemon, const Configuration& configuration,
                          const std::function<bool(const Loaded&)>& is_right, Observer& observer,
                          Assessment& assessment) {
  const FileReader& files = observer.files();
  ASSIGN_OR_RETURN(const UnitState unit, observer.Unit(daemon.unit));
  // One that is merely stopped may start through its socket, or be meant to stay so.
  using Activity = UnitRuntime::Activity;
  if (unit.runtime && (unit.runtime->activity == Activity::kFailed ||
                       unit.runtime->activity == Activity::kRestarting)) {
    assessment.Drifted(daemon.name, " has failed; see journalctl -u ", unit.name);
  }
  // Asking an engine that is stopped would start it, through its socket.
  if (!observer.runs() || (unit.runtime && unit.exists() && !unit.active()))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool owed, observer.OwesRestart(assessment.id, unit));
  if (owed) return absl::OkStatus();
  uint32_t process = unit.runtime ? unit.runtime->main_pid : 0;
  if (!unit.active()) {
    ASSIGN_OR_RETURN(const auto processes, FindDaemons(files, {daemon.program}));
    if (processes.empty()) return absl::OkStatus();
    process = processes.begin()->second;
  }
  if (const std::optional<Loaded> loaded = daemon.ask(observer)) {
    if (is_right(*loaded)) return absl::OkStatus();
    assessment.Pending("restart pending: ", daemon.name, " runs on an older configuration");
    if (unit.active()) PlanRestart(unit, observer, assessment);
  } else if (const std::optional<absl::Time> start = StartOf(files, process)) {
    for (const std::string& path : configuration.files) {
      const absl::StatusOr<FileInfo> info = files.Stat(files.Resolve(path).value_or(path));
      if (!info.ok() || info->modified <= *start) continue;
      assessment.Unknown(path, " has changed since ", daemon.name,
                         " started, which does not tell what it has read; restart it to be sure");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AssessRuntime(const Daemon& daemon, Observer& observer, Assessment& assessment) {
  ASSIGN_OR_RETURN(const auto configuration, Read(daemon, observer, assessment));
  if (!configuration) return absl::OkStatus();
  if (configuration->flaw.empty()) {
    RETURN_IF_ERROR(
        JudgeRunning(daemon, *configuration, &Loaded::has_runtime, observer, assessment));
  } else {
    assessment.Drifted(daemon.name, ": ", configuration->flaw);
    RequireProgram(observer, assessment);
  }
  if (!configuration->warning.empty()) assessment.Warning(configuration->warning);
  if (configuration->systemd_cgroups) WarnOfReloads(daemon, observer, assessment);
  return Plan(daemon, configuration->define, "the nvidia runtime", kRuntimeProgram, observer,
              assessment);
}

absl::StatusOr<std::string> AssessDefault(const Daemon& daemon, bool wanted, Observer& observer,
                                          Assessment& assessment) {
  ASSIGN_OR_RETURN(const auto configuration, Read(daemon, observer, assessment));
  if (!configuration) return "none";
  Remedy remedy = wanted ? configuration->make_default : configuration->drop_default;
  if ((configuration->default_runtime == kNvidia) != wanted) {
    assessment.Drifted(daemon.name, "'s default runtime is ", configuration->default_runtime);
  } else {
    const auto is_right = [&](const Loaded& loaded) { return loaded.is_default == wanted; };
    RETURN_IF_ERROR(JudgeRunning(daemon, *configuration, is_right, observer, assessment));
  }
  // No engine starts with a default that it does not have.
  if (wanted && !configuration->flaw.empty()) {
    assessment.Drifted(daemon.name, ": ", configuration->flaw);
    RequireProgram(observer, assessment);
    const Remedy& define = configuration->define;
    if (!define.ok()) remedy = define;
    if (remedy.ok()) remedy->insert(remedy->begin(), define->begin(), define->end());
  }
  RETURN_IF_ERROR(Plan(daemon, remedy, "the default runtime", wanted ? kNvidia : "its own",
                       observer, assessment));
  return configuration->default_runtime;
}

absl::StatusOr<Json> ReadDocument(const FileReader& files, const std::string& path,
                                  absl::StatusOr<Json> (*parse)(string_view)) {
  ASSIGN_OR_RETURN(const std::string text, ReadConfig(files, path));
  absl::StatusOr<Json> document = parse(text);
  if (document.ok()) return document;
  return absl::FailedPreconditionError(absl::StrCat(path, " ", document.status().message()));
}

Json AskForDocument(Observer& observer, std::vector<std::string> arguments, string_view start,
                    absl::StatusOr<Json> (*parse)(string_view)) {
  arguments[0] = FindProgram(observer.files(), arguments[0]);
  if (arguments[0].empty()) return {};
  const absl::StatusOr<SubprocessResult> answer =
      observer.Ask({.arguments = std::move(arguments), .deadline = absl::Seconds(10)});
  if (!answer.ok() || answer->exit_code != 0) return {};
  std::string text;
  for (const string_view line : Lines(answer->output)) {
    const bool is_log = absl::StartsWith(line, "time=\"") || absl::StartsWith(line, "WARN");
    if (!is_log && (!text.empty() || absl::StartsWith(line, start)))
      absl::StrAppend(&text, line, "\n");
  }
  return text.empty() ? Json() : parse(text).value_or(Json());
}

std::string FlawOfProgram(const FileReader& files, string_view program, string_view file) {
  // There are also nvidia-container-runtime.cdi and .legacy.
  if (!absl::StartsWith(BaseName(program), kRuntimeProgram))
    return absl::StrCat("the nvidia runtime in ", file, " does not run ", kRuntimeProgram);
  if (FindProgram(files, program).empty())
    return absl::StrCat(file, " names ", program, ", which does not exist");
  return "";
}

}  // namespace lockstep::containers
