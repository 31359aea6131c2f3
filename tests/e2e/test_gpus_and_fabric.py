"""GPUs, RDMA ports and the kernel's log, on trees made from real captures."""

import json
import re
import shutil

import pytest

from support.programs import lockstep
from support.tree import Link
from support.waiting import wait_until

PCI = "/sys/bus/pci/devices"
ADAPTERS = "/sys/class/infiniband"
XID = "health: {xid: on}"


@pytest.fixture
def data(shared):
    return shared / "data/node"


def plug(root, address, ids="10de:2330", kind="0302", **files):
    vendor, device = ids.split(":")
    files |= {"vendor": f"0x{vendor}", "device": f"0x{device}", "class": f"0x{kind}00"}
    root.add({f"{PCI}/{address}/{name}": f"{text}\n" for name, text in files.items()})


def link(now=32, width=16, best=32):
    return {
        "current_link_speed": f"{now} GT/s PCIe",
        "current_link_width": width,
        "max_link_speed": f"{best} GT/s PCIe",
    }


def add_port(root, adapter, rate=400, state="4: ACTIVE", layer="InfiniBand", **counters):
    files = {"rate": f"{rate} Gb/sec", "state": state, "link_layer": layer}
    files |= {f"counters/{name}": total for name, total in counters.items()}
    root.add({f"{ADAPTERS}/{adapter}/ports/1/{name}": f"{text}\n" for name, text in files.items()})


@pytest.mark.parametrize(
    "name, wanted",
    [
        ("lspci-nn_8xa100_6-nvswitch_vm", "count: 8, model: A100, memory: 80GB, nvswitches: 6"),
        ("lspci-nn_a10_no-nvswitch", "count: 1, model: A10, memory: 24GB, nvswitches: 0"),
        ("lspci_4xgb200_nvidia-bridges", "count: 4, model: GB200"),
        ("lspci-vvv_8xh100_4-nvswitch_cx7", "count: 8, model: H100, link: gen5 x16, nvswitches: 4"),
    ],
)
def test_pci_listings(data, root, verdict, name, wanted):
    kinds = {"3D": "0302", "Bridge": "0680", "PCI": "0604"}
    for entry in re.split(r"\n(?=\S)", (data / f"pci/{name}.txt").read_text()):
        if found := re.match(r"(\S+) (\w+).*NVIDIA.*?(?:10de:|Device )(\w{4})", entry):
            now = re.search(r"LnkSta:\s+Speed ([\d.]+)GT/s.*?Width x(\d+)", entry)
            files = link(now[1], now[2]) if now else {}
            plug(root, found[1], f"10de:{found[3]}", kinds[found[2]], **files)
    assert verdict(f"hardware: {{gpus: {{{wanted}}}}}").startswith("ok")
    for wrong in ("count: 7", "model: H200", "nvswitches: 3"):
        assert verdict(f"hardware: {{gpus: {{{wrong}}}}}").startswith("drifted")


def test_each_fault_of_a_gpu_is_named(root, verdict):
    wanted = "hardware: {gpus: {count: 3, memory: '>=80GB', link: gen5 x16}}"
    odd = "0000:3b:00.0"
    root.write("/sys/bus/pci/slots/7/address", "0000:3b:00\n")
    for address in ("0000:19:00.0", "0000:2a:00.0", odd):
        plug(root, address, **link(now=2.5))
    assert verdict(wanted).startswith("ok: 3 H100")
    for ids, files, finding in [
        ("10de:2330", link(width=8), "has a link of x8, not x16; reseat"),
        ("10de:2330", link(now=16, best=16), "can only reach gen4"),
        ("10de:2335", link(), "is H200"),
        ("10de:20b0", link(), "has 40 GB"),
    ]:
        plug(root, odd, ids, **files)
        assert re.match(rf"(?s)drifted.*GPU {odd} \(slot 7\) {finding}", verdict(wanted))
        assert "0000:19" not in verdict(wanted)
    plug(root, odd, **link())
    root.write(f"{PCI}/{odd}/config", b"\xff" * 64)
    assert "fallen off the bus" in verdict(wanted)


def test_what_only_the_driver_knows_is_unknown_in_a_tree(root, verdict):
    plug(root, "0000:19:00.0")
    for wanted in ("nvlinks: 18", "vgpu: on", "link: x16"):
        assert verdict(f"hardware: {{gpus: {{{wanted}}}}}").startswith("unknown")
    assert verdict("health: {gpus: on}").startswith("unknown")
    assert verdict("health: {gpus: off}").startswith("skipped")


@pytest.mark.parametrize(
    "name, wanted",
    [
        ("4xmi100_rocm-6.0.2", "count: 4, model: MI100, memory: 32GB"),
        ("6xmi100_rocm-5.7.1", "count: 6, model: Instinct MI100, memory: 32GB"),
        ("rx6700xt_rocm-6.1.2", "count: 1, memory: 12GB"),
    ],
)
def test_amd_gpus(data, root, verdict, name, wanted):
    """rocm-smi prints sysfs's values, which are put back. The RAS counters are synthetic."""
    cards = json.loads((data / f"amd/rocm-smi_{name}.json").read_text())
    for card in (card for key, card in cards.items() if key.startswith("card")):
        files = {"mem_info_vram_total": card["VRAM Total Memory (B)"]}
        files["ras/umc_err_count"] = "ue: 0\nce: 3"
        for number, sensor in enumerate(("edge", "junction", "memory"), 1):
            celsius = float(card[f"Temperature (Sensor {sensor}) (C)"])
            files[f"hwmon/hwmon2/temp{number}_input"] = int(celsius * 1000)
        address = card["PCI Bus"].lower()
        plug(root, address, "1002:" + (card.get("Device ID") or card["GPU ID"])[2:], **files)
    assert verdict(f"hardware: {{gpus: {{{wanted}}}}}").startswith("ok")
    assert verdict("hardware: {gpus: {memory: 64GB}}").startswith("drifted")
    assert verdict("health: {gpus: {warn: 90}}").startswith("ok")
    assert verdict("health: {gpus: {warn: 20}}").startswith("warning")
    root.write(f"{PCI}/{address}/ras/umc_err_count", "ue: 1\nce: 3\n")
    root.write(f"{PCI}/{address}/serial_number", "S1\n")
    assert f"GPU {address} (serial S1) has uncorrected errors" in verdict("health: {gpus: on}")


@pytest.mark.parametrize(
    "name, wanted, reading",
    [
        ("ibstat_a100_8x200-ib-active_plus-eth", "rate: 200, kind: ib", "ok"),
        ("ibstat_h100_8x400-ib-active_3-eth-ports-disabled", "rate: 400, kind: ib", "ok"),
        ("ibstat_h100_8x400-ib-active_plus-eth-bond", "rate: 400, model: ConnectX-7", "ok"),
        ("ibstat_h100_roce_8x400-active", "rate: 400, kind: roce", "ok"),
        ("ibstat_h100_roce_8x400-active", "rate: 400, kind: ib", "drifted.*found 0"),
        ("ibstat_h100_roce_2-of-8-down", "rate: 400, kind: roce", "drifted.*found 6.*is DOWN"),
        ("ibstatus_a100_all-active", "rate: 200, kind: ib", "ok"),
    ],
)
def test_port_listings(data, root, verdict, name, wanted, reading):
    """ibstat and ibstatus print sysfs's values, which are put back."""
    text = (data / f"infiniband/{name}.txt").read_text()
    for adapter, entry in re.findall(r"(?s)'(\w+)'(.*?[Ll]ink.layer:\s+\w+)", text):
        state = re.search(r"(?i)state:\s+(?:\d: )?(\w+)", entry)[1].upper()
        rate = re.search(r"(?i)rate:\s+(\d+)", entry)[1]
        add_port(root, adapter, rate, f"0: {state}", entry.split()[-1])
        if model := re.search(r"CA type: (\w+)", entry):
            root.write(f"{ADAPTERS}/{adapter}/hca_type", model[1])
    assert re.match(f"(?s){reading}", verdict(f"hardware: {{fabric: {{ports: 8, {wanted}}}}}"))


@pytest.mark.parametrize(
    "name, reading",
    [
        ("good", "ok"),
        ("ib-rate-edr-not-hdr", "drifted.*found 0.*runs at 100 Gb/s"),
        ("ib-two-ports-stuck-init", "drifted.*mlx5_6 port 1 at 0000:8d:00.0 is stuck in INIT"),
        ("pcie-8d-downgraded-to-8gt", "drifted.*0000:8d:00.0 has a PCIe link of gen3 x16"),
    ],
)
def test_sysfs_of_a_dgx(data, root, verdict, name, reading):
    for path, text in json.loads(
        (data / f"pci/sysfs-map_dgx-a100_{name}.json").read_text()
    ).items():
        root.write(re.sub(r"/sys/class/pci_bus/[^/]+/device", PCI, path), text.encode())
        if found := re.match(r"(.*/infiniband/(\w+))/uevent", path):
            root.write(f"{ADAPTERS}/{found[2]}", Link(found[1]))
    assert re.match(f"(?s){reading}", verdict("hardware: {fabric: {ports: 8, rate: 200}}"))


def test_old_errors_are_no_fault_but_a_stopped_counter_is_named(data, root, verdict):
    shutil.copytree(data / "infiniband/sysfs_h100_8xndr_mlx5_1-link-downed-255", root / ADAPTERS)
    assert verdict("hardware: {fabric: {ports: 8, rate: 400, model: ConnectX-7}}").startswith("ok")
    found = verdict("health: {fabric: on}")
    assert found.startswith("warning: 8 of 9 ports quiet")
    assert "mlx5_1 port 1: link_downed has stopped at 255" in found
    assert "one reading cannot tell" in found


def test_mixed_adapters(data, root, verdict):
    shutil.copytree(data / "infiniband/sysfs_mlx4_mlx5_hfi1", root / ADAPTERS)
    assert verdict("hardware: {fabric: 4}").startswith("ok")
    assert verdict("hardware: {fabric: {ports: 3, rate: 40}}").startswith("ok")
    assert verdict("health: {fabric: on}").startswith("ok")


def test_the_fabric_has_its_own_subnet(root, verdict):
    add_port(root, "mlx5_0")
    root.add({f"{ADAPTERS}/mlx5_0/device/net/ib0": None})

    def routed(*routes):
        lines = [f"{name} {net} 00000000 0001 0 0 0 {mask} 0 0 0\n" for name, net, mask in routes]
        root.write("/proc/net/route", "Iface Destination Gateway\n" + "".join(lines))
        return verdict("hardware: {fabric: {own_subnet: on}}")

    ours, default = ("ib0", "0000010A", "00FFFFFF"), ("00000000", "00000000")
    assert routed(ours, ("eth0", "0000020A", "0000FFFF"), ("eth0", *default)).startswith("ok")
    assert "ib0 shares 10.1.0.0/24 with eth0" in routed(ours, ("eth0", "0000010A", "0000FFFF"))
    assert "default route leads through ib0" in routed(ours, ("ib0", *default))
    link_local, blackhole = ("0000FEA9", "0000FFFF"), ("*", "0000000A", "000000FF")
    assert routed(ours, ("ib0", *link_local), ("eth0", *link_local), blackhole).startswith("ok")
    add_port(root, "mlx5_1", state="1: DOWN")
    root.add({f"{ADAPTERS}/mlx5_1/device/net/ib1": None})
    assert routed(ours, ("ib1", *ours[1:])).startswith("warning")


def test_a_dead_port_does_not_hide_in_an_open_count(root, verdict):
    at_least = "hardware: {fabric: {ports: '>=1', rate: 200}}"
    add_port(root, "mlx5_0")
    add_port(root, "mlx5_9", state="1: DOWN", layer="Ethernet")
    assert verdict(at_least).startswith("ok")
    add_port(root, "mlx5_1", state="1: DOWN")
    assert re.fullmatch("warning.*: mlx5_1 port 1 is DOWN.*", verdict(at_least))
    assert verdict("hardware: {fabric: {ports: 1, rate: 200}}").startswith("ok")


def test_an_agent_judges_counters_by_their_growth(controller, new_agent):
    agent = new_agent("gpu-01")
    agent.root.add({"/proc/cmdline": "quiet\n", "/proc/uptime": "100.0 0\n"})
    add_port(agent.root, "mlx5_0", link_downed=40)
    agent.start()
    controller.wait_connected("gpu-01")
    controller.publish("{name: site, health: {fabric: on}}", "--wait").expect(0)
    controller.wait_for_result("gpu-01", "health.fabric", "ok")

    def replace(path, text):
        agent.root.write("/new", text).replace(agent.root / path)

    for total, state in ((41, "warning"), (42, "drifted")):
        replace(f"{ADAPTERS}/mlx5_0/ports/1/counters/link_downed", f"{total}\n")
        result = controller.wait_for_result("gpu-01", "health.fabric", state)
        assert "mlx5_0 port 1: link_downed has grown" in result["detail"]
    replace("/proc/uptime", "4000.0 0\n")
    wait_until(lambda: controller.results("gpu-01")["health.fabric"]["state"] == "ok", "an hour")


@pytest.mark.parametrize(
    "prefix, reading",
    [
        ("boot_4", "ok: none: $"),
        ("boot_gpu", "ok: none: $"),
        ("dev-kmsg_nvswitch", "ok: none: $"),
        ("dev-kmsg_peermem", "ok: none: $"),
        ("syslog", "ok: none: $"),
        ("xid119", "drifted: Xid 119: GPU 0000:9b:00.0.*reset the GPU$"),
        ("xid13", "ok: none: GPU 0000:38:00.0: Xid 13.*not the node's\n.*Xid 43.*node's$"),
        ("xid48", "drifted: Xid 48, Xid 63: GPU 0000:19:00.0: Xid 48.*\n.*Xid 63.*\n.*Xid 94.*$"),
        (
            "xid79",
            r"drifted: SXid 20034, Xid 79: GPU 0000:91:00.0 \(serial 1653723052734\).*reboot",
        ),
    ],
)
def test_kernel_logs(data, root, verdict, prefix, reading):
    (log,) = (data / "kernel-log").glob(prefix + "*")
    root.write("/var/log/kern.log", log.read_bytes())
    once = verdict(XID)
    assert re.match(reading, once), once
    root.write("/var/log/kern.log", (log.read_bytes() + b"\n") * 3)
    assert verdict(XID) == once


def test_a_finding_clears_with_its_own_recovery(root, verdict):
    def after(*lines):
        root.write("/var/log/dmesg", "".join(f"[1.0] {line}\n" for line in lines))
        return verdict(XID).split(":")[0]

    assert verdict(XID).startswith("unknown")
    xid = "NVRM: Xid (PCI:0000:01:00 GPU-I:05): {}, pid=1, {}".format
    reload, boot = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module", "Linux version 6.8.0"
    ask = xid(154, "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)")
    done = xid(154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)")
    assert after(xid(119, ""), reload) == "ok"
    assert after(reload, xid(119, ""), ask) == "drifted"
    assert after(xid(119, ""), ask, done) == "ok"
    assert after(xid(79, ""), reload) == "drifted"
    assert after(xid(79, ""), boot) == "ok"
    assert after(xid(999, "")) == "warning"
    assert after("nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 28006, Non-fatal, Link 46") == "ok"


def test_a_machine_meets_its_own_capture(data, root, manifests):
    root.write("/proc/cmdline", "quiet\n")
    shutil.copytree(data / "infiniband/sysfs_h100_8xndr_mlx5_1-link-downed-255", root / ADAPTERS)
    for address in ("0000:19:00.0", "0000:2a:00.0"):
        plug(root, address, **link(now=2.5))
    plug(root, "0000:05:00.0", "10de:22a3", "0680")
    manifest = manifests.write("m.yaml", lockstep("capture", "--root", root).expect(0).stdout)
    results = lockstep("check", manifest, "--root", root, "-o", "json").expect(0).results
    assert results["hardware.gpus"]["expected"].endswith("80GB, gen5 x16, 1 NVSwitches")
    assert results["hardware.fabric"]["expected"] == "8 ConnectX-7 infiniband ports at 400 Gb/s"
