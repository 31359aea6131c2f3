#include "core/stack/modules.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/config_files.h"
#include "core/manifest/formats.h"
#include "core/stack/kernel.h"
#include "core/stack/uptime.h"

namespace lockstep {
namespace {

std::string NameOfFile(string_view path) {
  const string_view file = BaseName(path);
  // Debian renames NVIDIA's files, so that several branches can be installed.
  return KernelArgumentName(
      absl::StrReplaceAll(file.substr(0, file.find(".ko")),
                          {{"nvidia-current-open", "nvidia"}, {"nvidia-current", "nvidia"}}));
}

// Those under /run are gone at the next boot.
absl::StatusOr<std::vector<std::string>> ConfigFiles(const FileReader& files, string_view name) {
  return ListDropIns(files, {JoinPath("/etc", name), JoinPath("/usr/local/lib", name),
                             JoinPath("/usr/lib", name), JoinPath("/lib", name)});
}

void ReadModprobeLine(const std::vector<string_view>& words, const std::string& path,
                      ModuleSettings& settings) {
  const bool does_nothing =
      words.size() == 3 && (BaseName(words[2]) == "false" || BaseName(words[2]) == "true");
  if (words[0] == "blacklist" || (words[0] == "install" && does_nothing))
    settings.blocked_by.push_back(path);
  for (size_t i = 2; words[0] == "options" && i < words.size(); ++i) {
    const std::pair<string_view, string_view> option =
        absl::StrSplit(words[i], absl::MaxSplits('=', 1));
    settings.options[KernelArgumentName(option.first)] = {std::string(Unquote(option.second)),
                                                          path};
  }
}

}  // namespace

absl::StatusOr<std::map<std::string, LoadedModule>> ReadLoadedModules(const FileReader& files) {
  ASSIGN_OR_RETURN(const std::string text, files.Read("/proc/modules"));
  std::map<std::string, LoadedModule> modules;
  for (const string_view line : Lines(text)) {
    const std::vector<string_view> words = Words(line);  // the last may be its taints: (POE)
    if (words.empty()) continue;
    modules[std::string(words[0])] = {words.back()[0] == '(' &&
                                      absl::StrContains(words.back(), 'O')};
  }
  return modules;
}

absl::StatusOr<std::map<std::string, std::string>> ReadModuleIndex(const FileReader& files,
                                                                   const std::string& kernel) {
  ASSIGN_OR_RETURN(const std::string directory, ModuleDirectory(files, kernel));
  ASSIGN_OR_RETURN(const std::string index, files.Read(JoinPath(directory, "modules.dep")));
  ASSIGN_OR_RETURN(const std::string built_in,
                   files.ReadOrEmpty(JoinPath(directory, "modules.builtin")));
  std::map<std::string, std::string> modules;
  for (const string_view line : Lines(built_in)) modules.emplace(NameOfFile(line), "");
  for (const string_view line : Lines(index)) {
    const string_view file = line.substr(0, line.find(':'));
    modules.emplace(NameOfFile(file),
                    absl::StartsWith(file, "/") ? std::string(file) : JoinPath(directory, file));
  }
  return modules;
}

bool IsAddedModule(string_view path) {
  // Lustre's are under updates/kernel.
  const std::vector<string_view> parts = absl::StrSplit(path, '/');
  const auto top = std::ranges::find(parts, "modules");  // then the release, then the folder
  return !path.empty() && (parts.end() - top < 3 || top[2] != "kernel");
}

absl::StatusOr<ModuleSettings> ReadModuleSettings(const FileReader& files,
                                                  const std::string& name) {
  ModuleSettings settings;
  ASSIGN_OR_RETURN(std::vector<std::string> paths, ConfigFiles(files, "modprobe.d"));
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::string text, ReadConfig(files, path));
    const std::string joined = absl::StrReplaceAll(text, {{"\\\n", ""}});
    for (const string_view line : Lines(joined)) {
      const std::vector<string_view> words = Words(line);
      if (words.size() > 1 && KernelArgumentName(words[1]) == name)
        ReadModprobeLine(words, path, settings);
    }
  }
  ASSIGN_OR_RETURN(paths, ConfigFiles(files, "modules-load.d"));
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::string text, ReadConfig(files, path));
    for (const string_view line : Lines(text)) {
      if (KernelArgumentName(Trim(line)) == name) settings.loaded_by.push_back(path);
    }
  }
  return settings;
}

std::optional<std::string> RunningOption(const FileReader& files, const std::string& module,
                                         const std::string& option) {
  const auto value = files.Read(absl::StrCat("/sys/module/", module, "/parameters/", option));
  if (value.ok()) return std::string(Trim(*value));
  if (module != "nvidia") return std::nullopt;
  const std::string parameters = files.Read("/proc/driver/nvidia/params").value_or("");
  const std::string label = absl::StrCat(absl::StripPrefix(option, "NVreg_"), ":");
  for (string_view line : Lines(parameters)) {
    if (absl::ConsumePrefix(&line, label)) return std::string(Unquote(Trim(line)));
  }
  return std::nullopt;
}

bool HasHeaders(const FileReader& files, const std::string& kernel) {
  const absl::StatusOr<std::string> directory = ModuleDirectory(files, kernel);
  return directory.ok() && files.Exists(JoinPath(*directory, "build"));
}

bool UsesDkms(const FileReader& files) {
  constexpr string_view kTree = "/var/lib/dkms";
  const absl::StatusOr<std::vector<std::string>> names = files.List(kTree);
  return names.ok() && std::ranges::any_of(*names, [&](const std::string& name) {
           return files.List(JoinPath(kTree, name)).ok();
         });
}

std::optional<std::string> FindInitramfs(const FileReader& files, const std::string& kernel) {
  for (std::string path : {"/boot/initrd.img-" + kernel, "/boot/initramfs-" + kernel + ".img"}) {
    if (files.Exists(path)) return path;
  }
  return std::nullopt;
}

std::optional<bool> ChangedSinceBoot(const FileReader& files, string_view path) {
  const absl::StatusOr<FileInfo> file = files.Stat(path);
  const std::optional<absl::Time> boot = file.ok() ? BootTime(files) : std::nullopt;
  return boot ? std::optional(file->modified > *boot) : std::nullopt;
}

bool BootedWith(const FileReader& files, const std::vector<std::string>& paths) {
  bool known = false;
  for (const std::string& path : paths) {
    const std::optional<bool> changed = ChangedSinceBoot(files, path);
    if (changed == true) return false;
    known |= changed.has_value();
  }
  return known;
}

}  // namespace lockstep
