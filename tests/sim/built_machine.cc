#include "tests/sim/built_machine.h"

#include "absl/strings/str_format.h"
#include "tests/sim/booting.h"

namespace lockstep::sim {
namespace {

class Assembly {
 public:
  Assembly(const System& system, MemoryMachine& machine) : system_(system), machine_(machine) {}

  void Run() {
    AddGpus();
    AddBoard();
    AddCpus();
    AddMemory();
    AddDisks();
    AddPorts();
  }

 private:
  void Put(const std::string& path, const auto&... content) {
    machine_.disk.Put(path, absl::StrCat(content..., "\n"));
  }

  void Answer(const std::string& program, const std::string& output) {
    Put(program, "");
    machine_.programs[program] = [output](const Program&) { return SubprocessResult{0, output}; };
  }

  std::string Plug(const std::string& ids, const char* kind, int width, int bus = 0) {
    std::string address = absl::StrFormat("0000:%02x:00.0", bus != 0 ? bus : ++bus_);
    const std::string folder = "/sys/bus/pci/devices/" + address;
    Put(folder + "/vendor", "0x", ids.substr(0, 4));
    Put(folder + "/device", "0x", ids.substr(5));
    Put(folder + "/class", kind);
    for (const char* which : {"/current", "/max"}) {
      Put(folder + which + "_link_speed", "32.0 GT/s PCIe");
      Put(folder + which + "_link_width", width);
    }
    return address;
  }

  void AddGpus() {
    if (system_.IsNvidia()) machine_.gpus.Plug(system_.gpus, system_.driver);
    std::string report;
    std::string links;
    for (int i = 0; i < system_.gpus; ++i) {
      const std::string address = Plug(system_.gpu, "0x030200", 16, 0x18 + 0x10 * i);
      const std::string folder = "/sys/bus/pci/devices/" + address;
      Put(folder + "/resource", "0x0000200000000000 0x0000203fffffffff 0x000000000014220c");
      if (!system_.IsNvidia()) {
        Put(folder + "/ras/umc_err_count", "ue: 0\nce: 0");
        Put(folder + "/hwmon/hwmon0/temp2_input", 45'000);
      }
      absl::StrAppend(&report, "GPU ", address, "\n  GPU UUID : GPU-", i,
                      "\n  Temperature\n    GPU Current Temp : 45 C\n");
      absl::StrAppend(&links, "GPU ", i, ": (UUID: GPU-", i, ")\n");
      for (int link = 0; link < 18; ++link)
        absl::StrAppend(&links, "\tLink ", link, ": 26.562 GB/s\n");
    }
    for (int i = 0; i < system_.nvswitches; ++i) Plug("10de:22a3", "0x068000", 2);
    machine_.programs["/usr/bin/nvidia-smi"] = [report, links](const Program& program) {
      return SubprocessResult{.output = program.arguments[1] == "nvlink" ? links : report};
    };
  }

  void AddBoard() {
    Plug("1a03:2000", "0x030000", 1);  // the BMC's console
    Put("/sys/class/iommu/dmar0/uevent", "");
    Put("/sys/devices/system/cpu/smt/active", 1);
    Put("/sys/devices/system/edac/mc/mc0/ce_count", 0);
    Put("/sys/devices/system/edac/mc/mc0/ue_count", 0);
    Put("/sys/class/ipmi/ipmi0/dev", "");
    Put("/var/log/kern.log", "NVRM: loading NVIDIA UNIX x86_64 Kernel Module");
    Answer("/usr/sbin/smartctl", R"({"smart_status": {"passed": true}})");
    std::string sensors =
        "Inlet Temp,19,degrees C,ok,55.1,Air Inlet,Temperature\n"
        "FAN1,9000,RPM,ok,29.1,Fan Device,Fan\n"
        "PS Redundancy,77h,ok,21.1,Fully Redundant\n";
    for (int i = 1; i <= system_.supplies; ++i)
      absl::StrAppend(&sensors, "PS", i, " Status,C8h,ok,10.", i, ",Presence detected\n");
    Answer("/usr/bin/ipmitool", sensors);
  }

  void AddCpus() {
    std::string text;
    for (int thread = 0; thread < 2 * system_.cores; ++thread) {
      absl::StrAppend(&text, "processor : ", thread,
                      "\nvendor_id : ", system_.cpu[0] == 'A' ? "AuthenticAMD" : "GenuineIntel",
                      "\nmodel name : ", system_.cpu, "\nphysical id : ", thread % 2,
                      "\ncore id : ", thread / 4, "\nflags : sse2 avx512f\n\n");
      const std::string folder = absl::StrCat("/sys/devices/system/cpu/cpu", thread);
      Put(folder + "/cache/index3/shared_cpu_list", thread % 2);
      Put(folder + "/cache/index3/size", "262144K");
      Put(folder + "/cpufreq/base_frequency", 2'000'000);
    }
    Put("/proc/cpuinfo", text);
  }

  // As SMBIOS's memory devices, of DDR5 with ECC at 5600 MT/s.
  void AddMemory() {
    std::string table;
    for (int i = 0; i < system_.modules; ++i) {
      std::string fields(0x22, '\0');
      const std::map<size_t, uint32_t> words = {{0x00, 0x2211},
                                                {0x02, i},
                                                {0x08, 80},
                                                {0x0a, 64},
                                                {0x0c, 0x7fff},
                                                {0x10, 1},
                                                {0x12, 0x22},
                                                {0x1c, system_.module_gigabytes << 10U},
                                                {0x1e, system_.module_gigabytes >> 6U},
                                                {0x20, 5600}};
      for (const auto& [offset, word] : words) {
        fields[offset] = static_cast<char>(word);
        fields[offset + 1] = static_cast<char>(word >> 8U);
      }
      absl::StrAppend(&table, fields, "DIMM ", i, std::string(2, '\0'));
    }
    machine_.disk.Put("/sys/firmware/dmi/tables/DMI", table);
    Put("/proc/meminfo",
        "MemTotal: ", uint64_t{system_.module_gigabytes} * system_.modules * 1'030'000, " kB");
  }

  void AddDisks() {
    std::string arrays = "Personalities : [raid1]\n";
    int number = 0;
    for (const Tier& tier : system_.tiers) {
      std::string members;
      for (int i = 0; i < tier.count; ++i, ++number) {
        const bool is_nvme = tier.kind == "nvme";
        const std::string name = is_nvme ? absl::StrCat("nvme", number, "n1")
                                         : "sd" + std::string(1, static_cast<char>('a' + number));
        Put("/sys/block/" + name + "/size", static_cast<uint64_t>(tier.terabytes * 1e12 / 512));
        Put("/sys/block/" + name + "/queue/rotational", tier.kind == "hdd" ? 1 : 0);
        if (is_nvme)
          Put("/sys/block/" + name + "/device/address", Plug("144d:a826", "0x010802", 4));
        absl::StrAppend(&members, " ", name, "[", i, "]");
      }
      if (tier.level.empty()) continue;
      absl::StrAppend(&arrays, "md", number, " : active ", tier.level, members,
                      "\n      1000 blocks");
      if (tier.level != "raid0")
        absl::StrAppend(&arrays, " [", tier.count, "/", tier.count, "] [",
                        std::string(tier.count, 'U'), "]");
      arrays += "\n\n";
    }
    Put("/proc/mdstat", arrays);
  }

  void AddPorts() {
    const bool is_roce = system_.rate == 100;
    for (int i = 0; i < system_.ports; ++i) {
      const std::string adapter = absl::StrCat("/sys/class/infiniband/mlx5_", i);
      Put(adapter + "/hca_type", is_roce ? "MT4123" : "MT4129");
      Put(adapter + "/ports/1/rate", system_.rate, " Gb/sec");
      Put(adapter + "/ports/1/counters/symbol_error", 0);
      Put(adapter + "/ports/1/state", "4: ACTIVE");
      Put(adapter + "/ports/1/link_layer", is_roce ? "Ethernet" : "InfiniBand");
      const std::string device = Plug(is_roce ? "15b3:101b" : "15b3:1021", "0x020700", 16);
      machine_.disk.MakeLink(adapter + "/device", "/sys/bus/pci/devices/" + device).IgnoreError();
    }
  }

  const System& system_;
  MemoryMachine& machine_;
  int bus_ = 0;
};

std::map<std::string, std::string> UnitOf(const std::string& name) {
  return {{"/lib/systemd/system/" + name + ".service", Services::UnitFile()}};
}

void OfferStack(const System& system, MemoryMachine& machine) {
  const auto offer = [&](string_view names, const std::string& version,
                         const std::map<std::string, std::string>& files = {}) {
    for (const string_view name : Words(names))
      machine.apt.Offer({.name = std::string(name), .version = version, .files = files});
  };
  const std::string cuda = system.driver.starts_with("550") ? "4" : "8";
  offer("nvidia-fabricmanager", system.driver + "-1", UnitOf("nvidia-fabricmanager"));
  offer("cuda-toolkit-12-" + cuda, "12." + cuda + ".1-1",
        {{"/usr/local/cuda-12." + cuda + "/version.json",
          R"({"cuda": {"version": "12.)" + cuda + R"(.1"}})"}});
  offer("nvidia-gds-12-8", "12.8.1-1");
  offer("libnccl2", "2.27.7-1+cuda12.8");
  offer("gdrdrv-dkms libgdrapi", "2.5.1-1");
  offer("datacenter-gpu-manager-4-cuda12", "1:4.2.3", UnitOf("nvidia-dcgm"));
  offer(
      "nvidia-container-toolkit nvidia-container-toolkit-base libnvidia-container-tools "
      "libnvidia-container1",
      "1.17.8-1", {{"/usr/bin/nvidia-container-runtime", ""}});
  offer("rdma-core ibverbs-providers librdmacm1", "39.0-1");
  offer("openmpi-bin", "4.1.2-2");
  offer("amd64-microcode", "3.20191218.1");
  offer("amdgpu-dkms", "1:6.12.12-1");
  offer("rocm", "6.4.1-1", {{"/opt/rocm/.info/version", "6.4.1-83"}});
}

// With rules that were confirmed, and so need no trial.
void InstallFirewall(MemoryMachine& machine) {
  MemoryFiles& disk = machine.disk;
  disk.Put("/usr/sbin/nft", "");
  machine.programs["/usr/sbin/nft"] = [&disk](const Program& program) {
    if (program.arguments[1] == "--file")
      disk.Put("/kernel/table", disk.Text(program.arguments[2]));
    return SubprocessResult{0, disk.ReadOrEmpty("/kernel/table").value()};
  };
  disk.Put("/var/lib/lockstep/firewall/members", "192.0.2.7\n");
  disk.Put("/var/lib/lockstep/firewall/confirmed",
           "default drop\nallow cluster from=members\nallow ssh protocol=tcp port=22\n");
}

}  // namespace

void Assemble(const System& system, MemoryMachine& machine) { Assembly(system, machine).Run(); }

void InstallSoftware(const System& system, MemoryMachine& machine) {
  MemoryFiles& disk = machine.disk;
  BootDebian(machine);
  disk.Put("/etc/os-release", "ID=ubuntu\nVERSION_ID=22.04\n");
  disk.Put(absl::StrCat("/lib/modules/", kOldKernel, "/build/Makefile"), "");
  disk.Put("/root/.ssh/authorized_keys", "");
  disk.Put("/proc/sys/kernel/numa_balancing", "1\n");
  OfferStack(system, machine);
  InstallFirewall(machine);
  if (!system.IsNvidia()) {
    AddModule(machine, kOldKernel, "amdgpu");
    return AddDeviceFor(machine, "amdgpu");
  }
  machine.apt.Install({.name = "nvidia-dkms-" + system.driver.substr(0, 3) + "-server-open",
                       .version = system.driver + "-1"});
  for (const char* module : {"nvidia", "gdrdrv", "nvidia_fs"})
    AddModule(machine, kOldKernel, module);
  for (const char* unit : {"nvidia-persistenced.service", "docker.service"})
    machine.systemd.Define(unit);
  disk.Put("/opt/venvs/train/pyvenv.cfg", "version = 3.11.2\n");
  disk.Put("/opt/venvs/train/lib/python3.11/site-packages/torch/version.py",
           system.driver.starts_with("550") ? "__version__ = '2.3.0+cu121'\ncuda = '12.1'\n"
                                            : "__version__ = '2.8.0+cu128'\ncuda = '12.8'\n");
}

}  // namespace lockstep::sim
