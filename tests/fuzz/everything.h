#pragma once

namespace lockstep::fuzz {

// A layer that names every section.
inline constexpr const char* kEverything = R"yaml(name: all
mode: enforce
modes: {bios: audit, "files[/etc/": enforce}
os: [ubuntu-22.04, rocky-9]
gpu: {driver: ">=550.90, <551", cuda: 12.4, fabric_manager: auto, persistence: on, ecc: on,
      power_limit: 700W, clocks: 1980MHz, mig: off, nccl: 2.27, gpudirect_rdma: on}
pytorch: {/opt/venvs/train: 2.3}
kernel:
  version: 6.1
  args: [iommu=pt, -quiet]
  modules: {ib_umad: {state: loaded, options: {depth: 4}}}
memlock: unlimited
sysctl: {kernel.numa_balancing: 0}
containers: {toolkit: ">=1.17.8", runtimes: [docker, containerd, crio, podman, apptainer]}
firewall:
  default: drop
  allow: {ssh: {port: 22, from: [192.0.2.0/24]}, cluster: {from: members}}
bios: {pcie_generation: 5, iommu: on, smt: on, sriov: on, resizable_bar: on, above_4g: on}
hpc: {openmpi: 4.1}
bmc: {vlan: 100, fan_floor: 30}
firmware: {bios: ">=1.4", vbios: 96.00.6C.00.01, microcode: 0x2b000590}
hardware:
  gpus: {count: 2, model: H100, link: gen5 x16, nvlinks: 18}
  cpus: {sockets: 2, cores: 4, l3_cache: ">=384MB", flags: [avx512f], base_clock: 2.0GHz}
  memory: {total: 2TiB, modules: 2, speed: 4800}
  disks: {scratch: {count: 2, kind: nvme, size: 7.68TB}}
  raid: {scratch: {level: 1}}
  fabric: {ports: 1, rate: 400, own_subnet: on}
  power_supplies: 4
health: {xid: on, gpus: on, memory: on, disks: on, raid: on, fabric: on, fans: on, sensors: on,
         inlet: {warn: 25, fail: 30}}
ssh: {private_keys: [/root/.ssh]}
repositories:
  site: {url: "https://mirror.example/cuda", trusted: on}
  closed: {url: "https://mirror.example/closed", trusted: on, secret: login}
packages: {rdma-core: present, libnccl2: {hold: on, needs: ["repositories[site]"]}}
services: {chrony: {state: running, drop_ins: {nice: "[Service]\nNice=1\n"}}}
files:
  /etc/motd: &motd {content: "Managed\n", mode: 0644, owner: ada}
  /etc/issue: {<<: *motd, sensitive: on}
)yaml";

}  // namespace lockstep::fuzz
