#include "tests/sim/booting.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/host/config_files.h"
#include "core/stack/grub_defaults.h"
#include "core/stack/kernel.h"
#include "core/stack/modules.h"

namespace lockstep::sim {
namespace {

constexpr const char* kDevices = "/sys/devices/wanted-modules";
constexpr const char* kEntries = "/boot/loader/entries/";

void Provide(MemoryMachine& machine, const std::string& path,
             std::function<bool(const std::vector<std::string>& arguments)> run) {
  machine.disk.Put(path, "", 0755);
  machine.programs[path] = [run = std::move(run)](const Program& program) {
    SubprocessResult result;
    result.exit_code = run(program.arguments) ? 0 : 1;
    return result;
  };
}

void Add(MemoryFiles& disk, const std::string& path, string_view text) {
  disk.Put(path, absl::StrCat(disk.ReadOrEmpty(path).value(), text));
}

std::string TextOfFolder(const MemoryFiles& disk, const std::string& folder) {
  std::string text;
  const std::vector<std::string> paths = ListDropIns(disk, {folder}).value();
  for (const std::string& path : paths) text += disk.Text(path);
  return text;
}

void StartKernel(MemoryMachine& machine) {
  MemoryFiles& disk = machine.disk;
  const std::string kernel = FindNextBootKernel(disk)->release;
  disk.Put("/proc/sys/kernel/osrelease", kernel + "\n");
  disk.Put("/proc/modules", "");
  disk.Put("/proc/stat",
           absl::StrCat("btime ", absl::ToUnixSeconds(disk.Stat("/proc/modules")->modified), "\n"));
  const std::string initramfs = disk.Text(*FindInitramfs(disk, kernel));
  const std::string devices = disk.Text(kDevices);
  for (const string_view name : Words(devices)) {
    if (!absl::StrContains(initramfs, absl::StrCat("blacklist ", name, "\n")))
      LoadModule(machine, std::string(name));
  }
  const std::string listed = TextOfFolder(disk, "/etc/modules-load.d");
  for (const string_view name : Lines(listed)) LoadModule(machine, std::string(name));
}

void UpdateGrub(MemoryFiles& disk) {
  const auto settings =
      ReadAssignments(disk, {"/etc/default/grub.d/zzz-lockstep-kernel.cfg"}).value();
  const Assignment* choice = LastOf(settings, "GRUB_DEFAULT");
  const std::vector<std::string> kernels = InstalledKernels(disk).value();
  const auto entry = [&](const std::string& id, const std::string& kernel) {
    return absl::StrCat("menuentry Linux $menuentry_id_option '", id, "' {\n linux /vmlinuz-",
                        kernel, " ro ", ReadGrubArguments(disk)->text, "\n}\n");
  };
  std::string menu = absl::StrCat(
      "set default=\"", choice != nullptr ? Unquote(choice->value) : "0", "\"\n",
      entry("simple", kernels.front()), "submenu More $menuentry_id_option 'more' {\n");
  for (const std::string& kernel : kernels)
    menu += entry("gnulinux-" + kernel + "-advanced", kernel);
  disk.Put("/boot/grub/grub.cfg", menu + "}\n");
}

// Like the real one, it drops every argument of a name that it adds.
void Grubby(MemoryFiles& disk, string_view option) {
  if (absl::ConsumePrefix(&option, "--set-default=/boot/vmlinuz-"))
    return disk.Put("/boot/grub2/grubenv", absl::StrCat("saved_entry=", option, "\n"));
  const bool adds = absl::ConsumePrefix(&option, "--args=");
  if (!adds && !absl::ConsumePrefix(&option, "--remove-args=")) return;
  const auto name = [](string_view word) { return word.substr(0, word.find('=')); };
  const std::vector<std::string> paths = ListDropIns(disk, {"/boot/loader/entries"}).value();
  for (const std::string& path : paths) {
    const std::string text = disk.Text(path);
    const size_t start = text.find("options ");
    std::vector<string_view> words = Words(string_view(text).substr(start));
    std::erase_if(words, [&](string_view word) {
      return std::ranges::count(Words(option), name(word), name) > 0;
    });
    if (adds) words.push_back(option);
    disk.Put(path, absl::StrCat(text.substr(0, start), absl::StrJoin(words, " "), "\n"));
  }
}

// `hook` is what a kernel's package runs.
void BootWith(MemoryMachine& machine, std::function<void(const std::string& release)> hook) {
  machine.disk.OnChange([hook = std::move(hook)](string_view path) {
    if (absl::ConsumePrefix(&path, "/boot/vmlinuz-")) hook(std::string(path));
  });
  machine.disk.Put("/etc/os-release", "ID=debian\n");
  machine.disk.Put("/usr/bin/apt-mark", "");
  Provide(machine, "/sbin/modprobe",
          [&machine](const auto& arguments) { return LoadModule(machine, arguments.back()); });
  Provide(machine, "/sbin/init", [&machine](const auto&) {
    StartKernel(machine);
    return true;
  });
  machine.apt.Install(KernelPackage(kOldKernel));
  AddDeviceFor(machine, "nouveau");
  machine.Boot();
}

void ProvideInitramfsTool(MemoryMachine& machine, const std::string& path) {
  Provide(machine, path, [&disk = machine.disk](const auto& arguments) {
    disk.Put(*FindInitramfs(disk, arguments.back()), TextOfFolder(disk, "/etc/modprobe.d"));
    return true;
  });
}

}  // namespace

void BootDebian(MemoryMachine& machine) {
  MemoryFiles& disk = machine.disk;
  disk.Put("/etc/default/grub", "GRUB_CMDLINE_LINUX='console=tty0 quiet'\n");
  Provide(machine, "/usr/sbin/update-grub", [&disk](const auto&) {
    UpdateGrub(disk);
    return true;
  });
  ProvideInitramfsTool(machine, "/usr/sbin/update-initramfs");
  BootWith(machine, [&disk](const std::string&) { UpdateGrub(disk); });
}

void BootWithGrubby(MemoryMachine& machine) {
  MemoryFiles& disk = machine.disk;
  disk.Put("/boot/grub2/grub.cfg", "set default=\"${saved_entry}\"\nblscfg\n");
  Provide(machine, "/usr/sbin/grubby", [&disk](const auto& arguments) {
    for (const std::string& option : arguments) Grubby(disk, option);
    return true;
  });
  ProvideInitramfsTool(machine, "/usr/bin/dracut");
  BootWith(machine, [&disk](const std::string& release) {
    disk.Put(kEntries + release + ".conf",
             "linux /vmlinuz-" + release + "\noptions ro console=tty0 quiet intel-iommu=off\n");
    Grubby(disk, "--set-default=/boot/vmlinuz-" + release);
  });
}

Package KernelPackage(const std::string& release) {
  return {
      .name = "linux-image-" + release,
      .files = {
          {"/boot/vmlinuz-" + release, ""},
          {"/boot/initrd.img-" + release, ""},
          {"/lib/modules/" + release + "/modules.builtin", "kernel/fs/ext4.ko\n"},
          {"/lib/modules/" + release + "/modules.dep",
           "kernel/nouveau.ko:\nkernel/ib_umad.ko:\nkernel/mlx5_core.ko:\nkernel/amdgpu.ko:\n"}}};
}

void AddModule(MemoryMachine& machine, const std::string& kernel, const std::string& name) {
  const std::string folder = "/lib/modules/" + kernel + "/";
  const std::string file = "updates/dkms/" + name + ".ko.xz";
  machine.disk.Put(folder + file, "compressed");
  machine.disk.Put(folder + "modules.dep",
                   file + ":\n" + machine.disk.Text(folder + "modules.dep"));
}

void AddDeviceFor(MemoryMachine& machine, const std::string& module) {
  Add(machine.disk, kDevices, module + "\n");
}

bool LoadModule(MemoryMachine& machine, const std::string& name) {
  MemoryFiles& disk = machine.disk;
  const auto index = ReadModuleIndex(disk, RunningKernel(disk).value()).value();
  if (!index.contains(name) ||
      absl::StrContains(TextOfFolder(disk, "/etc/modprobe.d"), "install " + name + " /bin/false"))
    return false;
  Add(disk, "/proc/modules",
      absl::StrCat(name, " 1 0 - Live 0x0", IsAddedModule(index.at(name)) ? " (OE)" : "", "\n"));
  const ModuleSettings settings = ReadModuleSettings(disk, name).value();
  for (const auto& [option, line] : settings.options)
    disk.Put(absl::StrCat("/sys/module/", name, "/parameters/", option), line.value + "\n");
  return true;
}

}  // namespace lockstep::sim
