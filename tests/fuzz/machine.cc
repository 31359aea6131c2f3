// Whatever the plugins read of a node. A parser is named by the path of a file, or of a program
// whose output the input then is.

#include <array>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/engine/survey.h"
#include "plugins/capture.h"
#include "plugins/plugins.h"
#include "tests/fuzz/everything.h"
#include "tests/fuzz/target.h"
#include "tests/sim/built_machine.h"
#include "tests/sim/manifests.h"

namespace lockstep::fuzz {
namespace {

using Texts = std::map<std::string, std::string>;

// What the built machine lacks.
Texts MoreFiles() {
  return {
      {"/etc/docker/daemon.json", R"({"runtimes": {"nvidia": {"path": "/usr/bin/a"}}})"},
      {"/etc/containerd/config.toml",
       "version = 2\nimports = [\"a.toml\"]\n[plugins.\"io.containerd.grpc.v1.cri\".containerd]\n"
       "default_runtime_name = \"runc\"\n"},
      {"/etc/crio/crio.conf", "[crio.runtime.runtimes.nvidia]\nruntime_path = \"/usr/bin/a\"\n"},
      {"/etc/security/limits.conf", "* soft memlock 64\n@hpc - memlock unlimited\n"},
      {"/etc/systemd/system.conf", "[Manager]\nDefaultLimitMEMLOCK=8M:infinity\n"},
      {"/etc/systemd/system/chrony.service",
       "[Service]\nExecStart=/a \\\n b\n[Install]\nWantedBy=a.target\nAlias=b.service\n"},
      {"/etc/slurm/slurm.conf", "PropagateResourceLimitsExcept=MEMLOCK\n"},
      {"/etc/sysctl.conf", "; a\n-kernel/numa_balancing = 1\n"},
      {"/etc/modprobe.d/site.conf", "options ib_umad depth=2\nblacklist a\ninstall b /bin/false\n"},
      {"/etc/default/grub.d/site.cfg", "GRUB_CMDLINE_LINUX=\"${GRUB_CMDLINE_LINUX} a='b c'\"\n"},
      {"/boot/grub/grubenv", "# GRUB Environment Block\nsaved_entry=1>2\n"},
      {"/boot/loader/entries/a.conf", "title a\nversion 6.1\nlinux /vmlinuz-6.1\noptions $a b\n"},
      {"/etc/apt/sources.list", "deb [signed-by=/a] https://mirror.example/other ./\n"},
      {"/etc/ssh/sshd_config", "Include sshd_config.d/*\nPort 22\nListenAddress [::]:2222\n"},
      {"/proc/net/tcp", "sl local rem st\n 0: 00000000:0016 00000000:0000 0A 0:0 0:0 0 0 0 7\n"},
      {"/proc/net/route", "Iface Destination\nib0 000200C0 00000000 0001 0 0 0 00FFFFFF 0 0 0\n"},
      {"/etc/passwd", "ada:x:1000:1000::/home/ada:/bin/sh\n"},
      {"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", "\6\1\1\1\1"},
      {"/proc/spl/kstat/zfs/a/state", "DEGRADED\n"},
      {"/sys/bus/pci/drivers/megaraid_sas/0000:3b:00.0", ""},
      {"/var/lib/lockstep/firewall/confirmed", "default drop\n"},
      {"/var/lib/lockstep/firewall/members", "192.0.2.7\n"},
      {"/etc/cdi/nvidia.yaml",
       "kind: nvidia.com/gpu\ndevices: [{name: all, containerEdits: {deviceNodes: [{path: "
       "/a}]}}]\n"},
      {"/etc/firewalld/firewalld.conf", "FirewallBackend=iptables\n"},
      {"/etc/ufw/ufw.conf", "ENABLED=yes\n"},
      {"/etc/ufw/before.rules", "*filter\n:ufw-before-input - [0:0]\n# a\nCOMMIT\n"},
  };
}

Texts MoreOutputs() {
  return {
      {"/usr/sbin/zpool",
       "  pool: a\n state: DEGRADED\nconfig:\n\n\tNAME STATE READ WRITE CKSUM\n\ta DEGRADED 0 0 0\n"
       "\t  mirror-0 DEGRADED 0 0 0\n\t    sda ONLINE 0 0 0\n\t    sdb FAULTED 1 0 0\n"},
      {"/usr/sbin/storcli64",
       R"({"Controllers": [{"Response Data": {"VD LIST": [{"DG/VD": "0/0", "TYPE": "RAID1",
           "State": "Optl"}], "PD LIST": [{"EID:Slt": "1:0", "State": "Onln", "DG": 0}]}}]})"},
      {"/usr/sbin/nft", R"({"nftables": [{"table": {"family": "inet", "name": "lockstep"}}]})"},
      {"/usr/sbin/iptables", "-A INPUT -j ufw-before-input\n-A ufw-before-input -j lockstep\n"},
      {"/usr/bin/firewall-cmd",
       "public (active)\n  interfaces: eth0\n  sources: a\n\trule priority=\"-32000\" accept\n"},
      {"/usr/sbin/smartctl",
       R"({"devices": [{"name": "/dev/sda", "type": "sat"}], "smart_status": {"passed": true},
           "nvme_smart_health_information_log": {"percentage_used": 3, "critical_warning": 0}})"},
  };
}

bool IsOfKernel(string_view path) { return IsBelow(path, "/sys") || IsBelow(path, "/proc"); }

// The path without the numbers that tell one device or process from another.
std::string KindOf(const std::string& path) {
  const std::vector<string_view> names = absl::StrSplit(path, '/');
  return absl::StrJoin(names, "/", [](std::string* out, string_view name) {
    absl::StrAppend(out, name.empty() || absl::ascii_isdigit(name[0]) ? "" : name);
    std::erase_if(*out, absl::ascii_isdigit);
  });
}

class Bench {
 public:
  // `firewall` is the front end that is in charge of it.
  explicit Bench(const std::string& firewall) {
    const sim::System system{.gpu = "10de:2330",
                             .gpus = 2,
                             .nvswitches = 1,
                             .cores = 4,
                             .modules = 2,
                             .tiers = {{"nvme", 2, 7.68, "raid1"}},
                             .ports = 1,
                             .driver = "550.163.01"};
    sim::Assemble(system, machine_);
    sim::InstallSoftware(system, machine_);
    for (const auto& [path, text] : MoreFiles()) machine_.disk.Put(path, text);
    for (const auto& [path, text] : MoreOutputs()) {
      machine_.disk.Put(path, "");
      machine_.programs[path] = [output = text](const Program&) {
        return SubprocessResult{0, output};
      };
    }
    for (const char* engine : {"dockerd", "containerd", "crio", "podman", "apptainer"})
      machine_.disk.Put(absl::StrCat("/usr/bin/", engine), "");
    if (firewall == "firewalld") {  // as on RHEL, and with an sshd that is stopped
      const std::string menu = machine_.disk.Text("/boot/grub/grub.cfg");
      machine_.disk.Put("/boot/grub/grub.cfg", menu + "blscfg\n");
      machine_.disk.Put("/usr/sbin/sshd", "");
    }
    if (firewall == "nftables") {  // with an sshd that listens
      machine_.disk.Put("/proc/77/comm", "sshd\n");
      Require(machine_.disk.MakeLink("/proc/77/fd/3", "socket:[7]").ok(), "it has a socket");
    }
    machine_.disk.Put("/usr/sbin/" + firewall, "");
    machine_.systemd.Define(firewall + ".service");
    for (const auto verb : {UnitWriter::Verb::kEnable, UnitWriter::Verb::kStart})
      Require(machine_.systemd.Do(verb, firewall + ".service").ok(), "the firewall starts");
    Learn();
    if (firewall == "nftables") LearnOfKernel();
  }

  std::vector<Parser> Parsers() {
    std::vector<Parser> parsers;
    parsers.reserve(sources_.size());
    for (const auto& [path, source] : sources_)
      parsers.push_back({path, std::bind_front(&Bench::Run, this, path), source.seeds});
    return parsers;
  }

 private:
  struct Source {
    Survey::Scope readers;
    std::vector<std::string> seeds;
  };

  void Run(const std::string& path, const std::string& content) {
    const Survey::Scope& readers = sources_.at(path).readers;
    const bool is_program = machine_.programs.contains(path);
    const std::string before = machine_.disk.Text(path);
    is_program ? void(output_.emplace(path, content)) : machine_.disk.Put(path, content);
    survey_.Assess(readers);
    for (const Survey::Item* item : readers) ResultOf(*item);
    if (readers.empty()) CaptureWithPlugins(machine_);
    is_program ? output_.reset() : machine_.disk.Put(path, before);
  }

  // Which files and programs each setting rests on.
  void Learn() {
    for (auto& [name, program] : machine_.programs) {
      program = [this, path = name, real = program](const Program& call) {
        if (output_ && output_->first == path) return SubprocessResult{0, output_->second};
        SubprocessResult result = real(call);
        if (learning_ != nullptr) Note(path, result.output, learning_);
        return result;
      };
    }
    for (Survey::Item* item : survey_.All()) {
      survey_.Assess({learning_ = item});
      for (const std::string& read : item->reads.paths) {
        const std::string path = machine_.disk.Resolve(read).value_or(read);
        const absl::StatusOr<std::string> content = machine_.disk.Read(path);
        if (content.ok() && !machine_.programs.contains(path)) Note(path, *content, item);
      }
    }
    learning_ = nullptr;
  }

  // Reads of the kernel's files are not noted. One of each kind stands for its like.
  void LearnOfKernel() {
    std::set<std::string> kinds;
    for (const auto& [path, description] : machine_.disk.Snapshot()) {
      const absl::StatusOr<FileInfo> info = machine_.disk.Stat(path);
      if (IsOfKernel(path) && info->type == FileType::kRegular && kinds.insert(KindOf(path)).second)
        LearnByGarbling(path);
    }
  }

  void LearnByGarbling(const std::string& path) {
    const std::string content = machine_.disk.Text(path);
    sources_[path].seeds = {content};
    const Survey::Scope all = survey_.All();
    const auto results = [&](const std::string& text) {
      machine_.disk.Put(path, text);
      survey_.Assess(all);
      std::vector<std::string> serialised;
      for (const Survey::Item* item : all)
        serialised.push_back(ResultOf(*item).SerializeAsString());
      return serialised;
    };
    const std::vector<std::string> garbled = results("?");
    const std::vector<std::string> sound = results(content);
    for (size_t i = 0; i < all.size(); ++i) {
      if (garbled[i] != sound[i]) Note(path, content, all[i]);
    }
  }

  void Note(const std::string& path, const std::string& content, Survey::Item* reader) {
    auto& [readers, seeds] = sources_[path];
    if (std::ranges::count(seeds, content) == 0) seeds.push_back(content);
    if (std::ranges::count(readers, reader) == 0) readers.push_back(reader);
  }

  sim::MemoryMachine machine_;
  Survey survey_{sim::DesiredOf(kEverything), AllPlugins(), machine_, Survey::Watching::kYes};
  Survey::Item* learning_ = nullptr;
  std::map<std::string, Source> sources_;
  std::optional<std::pair<std::string, std::string>> output_;  // of one program, by its path
};

}  // namespace

std::vector<Parser> MakeParsers() {
  static std::array benches = {Bench("nftables"), Bench("ufw"), Bench("firewalld")};
  std::vector<Parser> parsers;
  const auto is_known = [&](const std::string& name) {
    return std::ranges::count(parsers, name, &Parser::name) > 0;
  };
  for (Bench& bench : benches) {
    for (Parser& parser : bench.Parsers()) {
      if (!is_known(parser.name)) parsers.push_back(std::move(parser));
    }
  }
  std::string unread;
  for (const Texts& texts : {MoreFiles(), MoreOutputs()}) {
    for (const auto& [path, text] : texts)
      unread += text.empty() || is_known(path) ? "" : " " + path;
  }
  Require(unread.empty(), "each seed is read, but not" + unread);
  return parsers;
}

}  // namespace lockstep::fuzz
