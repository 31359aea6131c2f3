"""What a host shows of its BIOS settings and its firmware."""

import json
import re
import shutil
import struct

import pytest

from support.programs import lockstep
from support.tree import Link

GIB = 1 << 30
H100, CONNECTX, BRIDGE = (
    (0x10DE, 0x2330, 0x0302),
    (0x15B3, 0x1021, 0x0207),
    (0x1000, 0xC030, 0x0604),
)
ACS, ATS = 0x0D, 0x0F
PORT, UPLINK, DOWNLINK, GPU = "0000:15:01.0", "0000:16:00.0", "0000:17:00.0", "0000:19:00.0"
PATH = [PORT, UPLINK, DOWNLINK, GPU]


def add_device(root, path, kind, best=32, now=32, bars=(), controls=None):
    """`path` leads from the root port to the device. `controls` are by capability."""
    folder = "/sys/devices/pci0000:00/" + "/".join(path)
    config = bytearray(4096)
    for number, (capability, control) in enumerate({0x01: 0, **(controls or {})}.items()):
        at = 0x100 + 0x10 * number
        struct.pack_into(
            "<IHH", config, at, capability | 1 << 16 | (at + 0x10) << 20, 0x1F, control
        )
    spans = [(start, start + size - 1) for start, size in bars] + [(0, 0)] * (7 - len(bars))
    files = {
        "vendor": f"{kind[0]:#06x}\n",
        "device": f"{kind[1]:#06x}\n",
        "class": f"{kind[2]:#06x}00\n",
        "max_link_speed": f"{best:.1f} GT/s PCIe\n",
        "current_link_speed": f"{now:.1f} GT/s PCIe\n",
        "resource": "".join(f"{a:#018x} {b:#018x} {0x14220C:#018x}\n" for a, b in spans),
        "config": bytes(config),
    }
    root.add({f"{folder}/{name}": content for name, content in files.items()})
    root.write(f"/sys/bus/pci/devices/{path[-1]}", Link("../../.." + folder.removeprefix("/sys")))


@pytest.fixture
def server(root):
    for depth in (1, 2, 3):
        add_device(root, PATH[:depth], BRIDGE, controls={} if depth == 2 else {ACS: 0})
    add_device(root, PATH, H100, bars=[(8 << 40, 16 << 20), (9 << 40, 128 * GIB)])
    return root


def test_no_evidence_is_never_ok(check):
    outcome = check(
        "bios: {pcie_generation: 5, resizable_bar: on, above_4g: on, iommu: off, smt: off,"
        " sriov: off, acs: off, ats: off, attributes: {QuietBoot: Disabled}},"
        "firmware: {bios: '1', bmc: '1', vbios: '1', microcode: '1', adapters: {a: '1'},"
        " components: {CPLD: '1'}}, bmc: {vlan: on, fan_floor: 50},"
        "hardware: {power_supplies: 4}, health: {inlet: {warn: 25}, fans: on}"
    ).expect(3)
    assert list(outcome.states.values()) == ["unknown"] * 20
    needing = [name for name, result in outcome.results.items() if "only a BMC" in result["detail"]]
    assert len(needing) == 8


def test_a_link_is_judged_by_what_it_can_do(server, verdict):
    assert verdict("bios: {pcie_generation: 4}").startswith("drifted: 5")
    add_device(server, PATH[:3], BRIDGE, now=2.5)
    add_device(server, PATH, H100, now=2.5)
    assert verdict("bios: {pcie_generation: 5}").startswith("ok: 5")
    assert verdict("bios: {pcie_generation: 4}").startswith("unknown")
    add_device(server, PATH[:2], BRIDGE, now=8)
    assert "a switch above it runs at gen3" in verdict("bios: {pcie_generation: 5}")
    add_device(server, PATH[:2], BRIDGE)
    add_device(server, PATH[:1], BRIDGE, best=16)
    assert (
        verdict("bios: {pcie_generation: 5}") == f"drifted: 4: {GPU}: a port above it offers gen4"
    )


def test_bars(server, check, verdict):
    both = "bios: {resizable_bar: on, above_4g: on}"
    check(both).expect(0)
    assert verdict("bios: {resizable_bar: off}").startswith("unknown")
    add_device(server, PATH, H100, bars=[(9 << 40, 32 * GIB)])
    assert check(both).states == {"bios.resizable_bar": "drifted", "bios.above_4g": "ok"}
    add_device(server, PATH, H100, bars=[(2 * GIB, 256 << 20)])
    assert list(check(both).states.values()) == ["drifted"] * 2
    check("bios: {resizable_bar: off, above_4g: off}").expect(0)


def test_capabilities(server, verdict):
    assert verdict("bios: {acs: off}").startswith("ok")
    add_device(server, PATH[:3], BRIDGE, controls={ACS: 0x1D})
    assert verdict("bios: {acs: off}").startswith(f"drifted: on for 1 of 2: {DOWNLINK}")
    assert verdict("bios: {acs: on}").startswith(f"drifted: on for 1 of 2: {PORT}")

    adapter = [*PATH[:3], "0000:19:00.1"]
    add_device(server, adapter, CONNECTX)
    assert "ATS_ENABLED" in verdict("bios: {ats: on}")
    add_device(server, adapter, CONNECTX, controls={ATS: 0x8000})
    assert verdict("bios: {ats: on}").startswith("ok")

    server.write(f"/sys/bus/pci/devices/{DOWNLINK}/config", bytes(64))
    assert verdict("bios: {acs: off}").startswith("unknown")

    server.write(f"/sys/bus/pci/devices/{GPU}/sriov_numvfs", "0\n")
    assert verdict("bios: {sriov: on}").startswith("unknown")
    server.write(f"/sys/bus/pci/devices/{GPU}/sriov_numvfs", "4\n")
    assert verdict("bios: {sriov: on}").startswith("ok")


def test_iommu_and_smt(root, verdict):
    root.add({"/sys/class/iommu": None, "/sys/firmware/acpi/tables/APIC": ""})
    assert verdict("bios: {iommu: on}").startswith("drifted: off")
    root.write("/sys/firmware/acpi/tables/DMAR", "")
    assert verdict("bios: {iommu: on}").startswith("warning: on")
    root.add({"/sys/class/iommu/dmar0": None})
    assert verdict("bios: {iommu: on}").startswith("ok")
    assert verdict("bios: {iommu: off}").startswith("drifted: on")

    for control, active, wanted, state in [
        ("on", 1, "on", "ok"),
        ("on", 1, "off", "drifted"),
        ("notsupported", 0, "off", "ok"),
        ("forceoff", 0, "on", "drifted"),
        ("off", 0, "off", "warning"),
        ("notimplemented", 0, "off", "unknown"),
    ]:
        root.write("/sys/devices/system/cpu/smt/control", f"{control}\n")
        root.write("/sys/devices/system/cpu/smt/active", f"{active}\n")
        assert verdict(f"bios: {{smt: {wanted}}}").startswith(state)


def test_a_real_h100_server(shared, root, check):
    """lspci's view of it is put back into sysfs. Only the NVSwitches' ports redirect."""
    text = (shared / "data/node/pci/lspci-vvv_8xh100_4-nvswitch_cx7.txt").read_text()
    above = {}
    for block in text.strip().split("\n\n"):
        is_bridge = " PCI bridge: " in block
        if not (is_bridge or "Device 2330" in block):
            continue
        path = [*above.get(block[:2], []), "0000:" + block[:7]]
        if is_bridge:
            above[re.search(r"secondary=(..)", block)[1]] = path
        speeds = [float(s) for s in re.findall(r"Lnk(?:Cap|Sta):.*Speed ([\d.]+)GT", block)]
        found = re.findall(r"Region \d: Memory at (\w+) .*size=(\d+)([MG])", block)
        bars = [(int(at, 16), int(size) << {"M": 20, "G": 30}[unit]) for at, size, unit in found]
        acs = re.search(r"ACSCtl:.*ReqRedir(.)", block)
        controls = {ACS: 0xC if acs[1] == "+" else 0} if acs else {}
        add_device(root, path, BRIDGE if is_bridge else H100, *speeds, bars=bars, controls=controls)

    check("hardware: {gpus: 8}, bios: {pcie_generation: 5, above_4g: on, acs: off}").expect(0)
    check("bios: {resizable_bar: on}").expect(0)
    check("bios: {acs: on}").expect(2)


def test_firmware_of_each_part(shared, server, check, verdict):
    capture = shared / "data/node/infiniband/sysfs_h100_8xndr_mlx5_1-link-downed-255"
    shutil.copytree(capture, server / "/sys/class/infiniband")
    information = f"/proc/driver/nvidia/gpus/{GPU}/information"
    server.add(
        {
            "/sys/class/dmi/id/bios_vendor": "HPE\n",
            "/sys/class/dmi/id/bios_version": "A42\n",
            "/sys/class/dmi/id/bios_release": "2.60\n",
            "/proc/cpuinfo": "microcode\t: 0x2b000590\n\nmicrocode\t: 0x2b000590\n",
            information: "Model: \t\t NVIDIA H100\nVideo BIOS: \t 96.00.74.00.01\n",
        }
    )
    check(
        "firmware: {bios: '>=2.56', vbios: '>=96.00.6C', microcode: '>=0x2b0004d0',"
        " adapters: {ConnectX-7: '>=28.39', MT_0000000838: 28.41.1000}}"
    ).expect(0)
    assert "mlx5_0" in verdict("firmware: {adapters: {connectx7: '>=28.42'}}")
    assert re.match("unknown.*ConnectX-7", verdict("firmware: {adapters: {ConnectX-9: '1'}}"))
    server.write("/proc/cpuinfo", "microcode\t: 0x2b000590\n\nmicrocode\t: 0x2b000461\n")
    assert verdict("firmware: {microcode: 0x2b000590}").startswith("drifted")
    server.write(information, "Video BIOS: \t ??.??.??.??.??\n")
    assert verdict("firmware: {vbios: '>=96'}").startswith("unknown")


@pytest.mark.parametrize(
    "version, ok, drifted, unknown",
    [
        ("1.4", ["1.4.0", ">=1.3a", "<1.10", ">=1.4, <2", "v1"], ["1.40", ">1.4"], ["U8E122J"]),
        ("1.4a", [">=1.4", "<1.5", "<1.10", "1.4A"], ["1.4", ">=1.4b"], []),
        ("01.01.03", ["1.1.3", "1.1", ">=1.1.2 <1.1.10"], ["1.1.30", "!=1.1"], []),
        ("U8E122J", ["u8e122j", ">=U8E118M"], ["U8E124A", ">=U8E124A"], ["1.51", ">=TEE180H"]),
        ("-[U8E122J-1.51]-", ["U8E122J", ">=1.50", ">=U8E118M-1.40"], ["1.5"], []),
        (
            "A42 v2.56 (02/10/2022)",
            ["2.56", "A42 v2.56", ">=2.50"],
            ["U30 v2.56", ">=A42 v2.60"],
            [],
        ),
        ("iLO 5 v2.72", ["2.72", ">=iLO 5 v2.70"], ["5", ">=3"], []),
        ("BIOS Date: 08/04/2023 Ver 1.4", ["1.4"], ["8"], []),
        ("96.00.74.00.01", [">=96.00.6C.00.01", "<96.00.A0", "96.00.74"], [">=96.00.7A"], []),
        ("0x2b000590", ["2b000590", ">=0x2b0004d0", ">0xd000390"], [">=0x2b0005c0"], []),
        ("Not Present", [], [], ["1", "!=1", "A42"]),
    ],
)
def test_vendors_spellings(root, verdict, version, ok, drifted, unknown):
    root.write("/sys/class/dmi/id/bios_version", version + "\n")
    for state, wishes in {"ok": ok, "drifted": drifted, "unknown": unknown}.items():
        for wanted in wishes:
            assert verdict(f"firmware: {{bios: {json.dumps(wanted)}}}").startswith(state), wanted


@pytest.mark.parametrize("wanted", ["latest", ">=", "1,4", "=>1.4", "1..4", "~1.4"])
def test_lint_refuses_what_is_no_version(manifests, wanted):
    manifest = manifests.write("m.yaml", f"name: m\nfirmware:\n  bmc: '{wanted}'\n")
    assert "m.yaml:3" in lockstep("lint", manifest).expect(1).stderr
