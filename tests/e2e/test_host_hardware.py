"""What /proc and /sys tell of CPUs, memory, disks and arrays, on real captures where they exist."""

import re
import shutil
import struct

import pytest

from support.programs import CHECKOUT, lockstep
from support.tree import Link


@pytest.fixture
def data(shared):
    return shared / "data/node"


EVERYTHING = (
    "hardware: {cpus: 2, memory: 1TiB, disks: {a: 1}, raid: {a: {level: [1]}}},"
    "health: {memory: on, disks: on, raid: on, sensors: on}"
)


def test_no_evidence_is_never_ok(check, root):
    assert list(check(EVERYTHING).states.values()) == ["unknown"] * 8
    shutil.rmtree(root / "/proc")
    assert list(check(EVERYTHING).states.values()) == ["skipped"] * 8


def test_every_os_release_is_read(data, root, check):
    for path in (data / "os-release").iterdir():
        fields = dict(re.findall(r'^(\w+)="?([^"\n]*)', path.read_text(), re.MULTILINE))
        root.write("/etc/os-release", path.read_bytes())
        result = check("os: ubuntu-18.04").expect(2).results["os"]
        assert result["observed"] == f"{fields['ID']}-{fields['VERSION_ID']}"


@pytest.mark.parametrize(
    "capture, threads, observed",
    [
        (
            "2-socket-32-thread_xeon",
            32,
            "Intel Xeon Silver 4108 CPU @ 1.80GHz, 2 sockets, 16 cores",
        ),
        ("xeon-vm_no-physical-id", 4, "Intel Xeon CPU E5-2697 v4 @ 2.30GHz"),
        ("2-socket-128-core_aarch64", 128, "Kunpeng-920"),
        ("dgx-gb10_aarch64", 20, "Cortex-A725, Cortex-X925"),
        ("power9_gpu-numa-nodes", 176, "POWER9"),
    ],
)
def test_cpuinfo(data, root, verdict, capture, threads, observed):
    root.write("/proc/cpuinfo", (data / f"proc/cpuinfo_{capture}.txt").read_bytes())
    wanted = f"hardware: {{cpus: {{threads: {threads}}}}}"
    assert verdict(wanted) == f"ok: {observed}, {threads} threads: "
    sockets = "drifted" if "sockets" in observed else "unknown"
    assert verdict("hardware: {cpus: 4}").startswith(sockets)


def test_each_property_of_a_cpu_is_judged(data, root, verdict):
    root.write("/proc/cpuinfo", (data / "proc/cpuinfo_2-socket-32-thread_xeon.txt").read_bytes())
    for key, right, wrong in [
        ("model", "[EPYC, Xeon 4108]", "[Xeon 410]"),
        ("cores", "'>=16'", "32"),
        ("flags", "[avx512f]", "[avx512f, amx_tile]"),
        ("l3_cache", "22MB", "'>=32MB'"),
        ("base_clock", "1.8GHz", "2GHz"),
    ]:
        assert verdict(f"hardware: {{cpus: {{{key}: {right}}}}}").startswith("ok")
        assert verdict(f"hardware: {{cpus: {{{key}: {wrong}}}}}").startswith("drifted")


def test_sysfs_tells_what_an_arms_cpuinfo_lacks(data, root, verdict):
    root.write("/proc/cpuinfo", (data / "proc/cpuinfo_2-socket-128-core_aarch64.txt").read_bytes())
    for cpu in range(128):
        folder = f"/sys/devices/system/cpu/cpu{cpu}"
        root.write(f"{folder}/topology/physical_package_id", f"{cpu // 64}\n")
        root.write(f"{folder}/topology/thread_siblings_list", f"{cpu}\n")
        root.write(f"{folder}/cache/index3/shared_cpu_list", f"{cpu & ~31}-{cpu | 31}\n")
        root.write(f"{folder}/cache/index3/size", "32768K\n")
    wanted = "hardware: {cpus: {sockets: 2, cores: 128, l3_cache: 128MiB, flags: [asimd]}}"
    assert verdict(wanted).startswith("ok")


@pytest.mark.parametrize(
    "capture, usable, right, wrong",
    [
        ("2-socket-128-core_aarch64", "502.6GiB", "512GB", "544GiB"),
        ("2-socket-32-thread_xeon", "92.9GiB", "96GiB", "64GiB"),
        ("dgx-gb10_aarch64", "119.7GiB", "120GiB", "128GiB"),
        ("power9_gpu-numa-nodes", "341.6GiB", "'>=256GiB'", "'>=384GiB'"),
    ],
)
def test_meminfo(data, root, verdict, capture, usable, right, wrong):
    root.write("/proc/meminfo", (data / f"proc/meminfo_{capture}.txt").read_bytes())
    assert verdict(f"hardware: {{memory: {right}}}") == f"ok: {usable} usable: "
    assert verdict(f"hardware: {{memory: {wrong}}}").startswith("drifted")


def test_modules_are_read_from_smbios(data, root, verdict):
    shutil.copytree(data / "memory/sysfs-dmi-entries_type17", root / "/sys/firmware/dmi/entries")
    right = "modules: 8, module_size: 4GB, type: DDR3 RDIMM, speed: 1600, ecc: on"
    assert verdict(f"hardware: {{memory: {{{right}}}}}") == "ok: 32GiB in 8 modules: "
    for wrong in ("module_size: 8GB", "type: DDR5", "speed: 1866", "ecc: off"):
        found = verdict(f"hardware: {{memory: {{{wrong}}}}}")
        assert found.startswith("drifted") and "DIMM_A1 (serial 48AAE639)" in found
    assert verdict("hardware: {memory: {modules: 12}}").startswith("drifted")


def smbios(modules, speed=4800):
    """A synthetic table of 64GiB modules, whose locators repeat in every bank."""
    table = b""
    for number in range(modules):
        fields = bytearray(0x22)
        struct.pack_into("<BBH", fields, 0, 17, len(fields), number)
        struct.pack_into("<HHHxxBBB", fields, 0x08, 80, 64, 0x7FFF, 1, 2, 0x22)
        struct.pack_into("<IH", fields, 0x1C, 65536, speed)
        table += fields + f"DIMM 0\0BANK {number}\0\0".encode()
    return table


def test_one_missing_module_of_32_does_not_hide_in_the_allowance(root, verdict):
    for modules, found in [(32, "ok: 2TiB in 32"), (31, "drifted: 1984GiB in 31")]:
        root.write("/sys/firmware/dmi/tables/DMI", smbios(modules))
        root.write("/proc/meminfo", f"MemTotal: {modules * 63 << 20} kB\n")
        assert verdict("hardware: {memory: 2TiB}").startswith(found)
    assert "BANK 7 DIMM 0 runs at 4800MT/s" in verdict("hardware: {memory: {speed: 5600}}")
    root.write("/sys/firmware/dmi/tables/DMI", smbios(32)[:-9])
    assert verdict("hardware: {memory: {modules: 32}}").startswith("unknown")


def test_pytorch_h100_takes_the_speed_of_two_modules_in_a_channel(root):
    root.write("/proc/meminfo", f"MemTotal: {32 * 63 << 20} kB\n")
    for speed, state in [(4400, "ok"), (4000, "drifted")]:
        root.write("/sys/firmware/dmi/tables/DMI", smbios(32, speed))
        manifest = CHECKOUT / "manifests/pytorch-h100.yaml"
        outcome = lockstep("check", manifest, "--root", root, "-o", "json")
        assert outcome.states["hardware.memory"] == state


def test_edac(data, root, verdict):
    shutil.copytree(data / "memory/sysfs-edac_ce-and-ue", root / "/sys/devices/system/edac")
    found = verdict("health: {memory: on}")
    assert found.startswith("drifted")
    assert re.findall(r"mc0/csrow(\d) has had uncorrectable", found) == ["0", "1", "2"]


def test_corrected_errors_warn_once_however_they_grow(root, verdict):
    def with_errors(count):
        folder = "/sys/devices/system/edac/mc/mc0"
        root.add({f"{folder}/ue_count": "0", f"{folder}/dimm3/dimm_label": "CPU0_DIMM_B1\n"})
        root.add({f"{folder}/ce_count": f"{count}", f"{folder}/dimm3/dimm_ce_count": f"{count}"})
        return verdict("health: {memory: on}")

    assert with_errors(0) == "ok: no errors: "
    assert with_errors(1).startswith("warning: errors: CPU0_DIMM_B1 has had corrected errors")
    assert with_errors(1) == with_errors(500)


def add_nvme(root, number, terabytes, width=4):
    address = f"0000:{number + 16:02x}:00.0"
    root.add(
        {
            f"/sys/block/nvme{number}n1/size": f"{int(terabytes * 1e12) // 512}\n",
            f"/sys/block/nvme{number}n1/device/serial": f"S{number}   \n",
            f"/sys/block/nvme{number}n1/device/address": f"{address}\n",
            f"/sys/bus/pci/devices/{address}/current_link_speed": "16.0 GT/s PCIe\n",
            f"/sys/bus/pci/devices/{address}/current_link_width": f"{width}\n",
        }
    )


def test_no_disk_counts_for_two_entries(root, check):
    def states():
        wanted = "any: {count: 2, kind: nvme}, big: {count: 2, size: 7.68TB, link: gen4 x4}"
        results = check(f"hardware: {{disks: {{{wanted}}}}}").results
        return [results[f"hardware.disks[{name}]"]["state"] for name in ("any", "big")]

    for number, terabytes in enumerate([7.681, 7.681, 1.92]):
        add_nvme(root, number, terabytes)
    assert states() == ["drifted", "ok"]
    add_nvme(root, 3, 1.92)
    assert states() == ["ok", "ok"]
    add_nvme(root, 4, 1.92)
    assert states() == ["drifted", "ok"]


def test_a_narrow_disk_is_named(root, verdict):
    add_nvme(root, 0, 3.84)
    add_nvme(root, 1, 3.84, width=2)
    found = verdict("hardware: {disks: {a: {count: 2, link: x4}}}")
    assert found.startswith("drifted")
    assert "nvme1n1 (0000:11:00.0, serial S1) runs at gen4 x2; reseat it" in found


def test_only_the_machines_own_disks_count(root, verdict):
    add_nvme(root, 0, 1)
    add_nvme(root, 1, 1)
    stick = "/sys/devices/pci0000:00/usb1/block/sdb"
    for name in ("sda", "loop0", "md0", "nvme0c0n1", "nvme0n2"):
        root.write(f"/sys/block/{name}/size", f"{10**12 // 512}\n")
    root.add({"/sys/block/sda/queue/rotational": "0", "/sys/block/nvme1n1/device/transport": "tcp"})
    root.add({f"{stick}/size": "99999", "/sys/block/sdb": Link(stick)})
    for wanted in ("2", "{count: 1, kind: ssd}", "{count: 1, kind: nvme, size: 2TB}"):
        assert verdict(f"hardware: {{disks: {{a: {wanted}}}}}").startswith("ok")


def test_a_dead_drive_needs_no_tool(root, verdict):
    add_nvme(root, 0, 0)
    root.add({"/sys/class/nvme/nvme0/state": "dead\n", "/sys/class/nvme/nvme0/serial": "S0\n"})
    assert re.match(r"drifted.*nvme0 \(serial S0\) no longer", verdict("health: {disks: on}"))


MDSTAT = {
    "18-arrays_every-state_composite": "drifted: 13 of 17 arrays whole",
    "degraded_member-failed": "drifted: 0 of 1 array whole: md1 is degraded, with 4 of 5 disks",
    "degraded_member-missing-no-F-flag": "drifted: 0 of 1 array whole: md0 is degraded, with 3",
    "healthy_bitmap": "ok: 1 of 1 ",
    "healthy_nvme-raid0": "ok: 4 of 4 ",
    "healthy_raid1-raid5": "ok: 4 of 4 ",
    "healthy_raid6_unindented": "ok: 4 of 4 ",
    "inactive": "drifted: 0 of 1 array whole: md127 is inactive",
    "inactive_all-spares": "drifted: 2 of 3 arrays whole: md2 is inactive",
    "no-arrays": "skipped",
    "rebuilding_raid5": "drifted: 0 of 1 array whole: md127 is degraded, with 5 of 6 disks; it is",
}


@pytest.mark.parametrize("capture", MDSTAT)
def test_mdstat(data, root, verdict, capture):
    root.write("/proc/mdstat", (data / f"mdraid/mdstat_{capture}.txt").read_bytes())
    found = verdict("health: {raid: on}")
    assert found.startswith(MDSTAT[capture])
    if "composite" in capture:
        assert re.findall(r"(md\d+) is ", found) == ["md4", "md6", "md7", "md42"]
        assert "sde of md9 has failed" in found


def test_arrays_are_matched_by_level_and_disks(data, root, check, verdict):
    root.write("/proc/mdstat", (data / "mdraid/mdstat_healthy_nvme-raid0.txt").read_bytes())
    assert verdict("hardware: {raid: {a: {level: [0], disks: 6}}}").startswith("ok: md125")
    assert verdict("hardware: {raid: {a: {level: [raid10, 5]}}}").startswith("drifted")
    mirrors = "a: {level: [1]}, b: {level: [mirror]}, c: {level: [RAID1]}"
    states = check(f"hardware: {{raid: {{{mirrors}}}}}").states
    assert sorted(states.values()) == ["drifted", "ok", "ok"]


def test_a_degraded_array_is_flagged_once(data, root, check):
    root.write("/proc/mdstat", (data / "mdraid/mdstat_degraded_member-failed.txt").read_bytes())
    array = "hardware: {raid: {a: {level: [1], disks: 5}}}"
    assert check(array).states == {"hardware.raid[a]": "drifted"}
    both = check(array + ", health: {raid: on}").states
    assert both == {"hardware.raid[a]": "ok", "health.raid": "drifted"}


def test_procfs_tells_a_pools_state_but_not_its_layout(root, verdict):
    for state, found in [("ONLINE", "ok"), ("DEGRADED", "drifted")]:
        root.write("/proc/spl/kstat/zfs/tank/state", state + "\n")
        assert verdict("health: {raid: on}").startswith(found)
    assert verdict("hardware: {raid: {a: {level: [mirror]}}}").startswith("unknown")
