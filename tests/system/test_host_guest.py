"""The real kernel, mdadm, smartctl and ipmitool, on QEMU's NVMe drives and BMC."""

import shlex
import struct

import pytest

from beds.guest import SERVER, Guest
from beds.network import running_network
from support.programs import program

MANIFEST = """
    name: server
    hardware:
      cpus: {sockets: 1, cores: 1, flags: [sse2]}
      memory: {total: ">=700MiB", modules: 1}
      disks: {scratch: {count: 2, kind: nvme, size: 64MiB}}
      raid: {scratch: {level: [1], disks: 2}}
    health: {disks: on, raid: on, sensors: on, inlet: on, fans: on}
"""

INLET, FAN = 1, 2


def sensor_records(number, name, entity, kind, unit, factor):
    """A full record (IPMI 2.0, 43.1) for ipmitool, and a compact one, which QEMU needs."""

    def record(form, event_type, rest):
        body = bytes([0x20, 0, number, entity, 1, 0x63, 0x40, kind, event_type]) + bytes(6) + rest
        body += bytes([0xC0 | len(name)]) + name
        return struct.pack("<HBBB", 0, 0x51, form, len(body)) + body

    full = record(0x01, 0x01, bytes([0, unit, 0, 0, factor]) + bytes(22))
    return full + record(0x02, 0x6F, b"\xc0" + bytes(10))


SENSORS = sensor_records(INLET, b"Inlet Temp", entity=55, kind=1, unit=1, factor=1)
SENSORS += sensor_records(FAN, b"Fan 1", entity=29, kind=4, unit=18, factor=100)


@pytest.fixture
def server(network_of_its_own, tmp_path):
    (tmp_path / "sdr").write_bytes(SENSORS)
    devices = f"-device ipmi-bmc-sim,id=bmc,sdrfile={tmp_path}/sdr -device isa-ipmi-kcs,bmc=bmc"
    for number in range(2):
        with (tmp_path / f"nvme{number}").open("wb") as drive:
            drive.truncate(64 << 20)
        devices += f" -drive file={drive.name},if=none,id=n{number},format=raw,cache=unsafe"
        devices += f" -device nvme,drive=n{number},serial=DRIVE{number}"
    guest = Guest(tmp_path, network_of_its_own, SERVER, devices=shlex.split(devices))
    try:
        guest.boot({"/usr/bin/lockstep": program("lockstep")}, may_degrade=True)
        yield guest
    finally:
        guest.kill()


@pytest.fixture
def network_of_its_own(root_user, tmp_path):
    with running_network(tmp_path / "network.log") as network:
        yield network


def test_real_parts_are_read_sound_and_then_broken(server):
    def set_readings(readings):
        for sensor, reading in readings.items():
            server.sh(f"ipmitool raw 0x04 0x30 {sensor} 0x01 {reading}")
        print(server.sh("ipmitool -c -v sdr list"))

    def check():
        return server.run("lockstep check /server.yaml -o json")

    server.write("/server.yaml", MANIFEST)
    server.sh(
        """
        modprobe -a ipmi_si ipmi_devintf
        mdadm --create /dev/md0 --run --assume-clean --level=1 -n 2 /dev/nvme0n1 /dev/nvme1n1
        """
    )
    set_readings({INLET: 22, FAN: 60})
    sound = check().expect(0)
    assert list(sound.states.values()) == ["ok"] * 9
    assert sound.results["health.disks"]["observed"] == "2 of 2 disks sound"

    captured = server.sh("lockstep capture | tee /captured.yaml")
    assert "nvme" in captured
    states = server.run("lockstep check /captured.yaml -o json").expect(0).states
    assert states["hardware.cpus"] == states["hardware.memory"] == "ok"

    serial = server.sh("cat /sys/block/nvme1n1/device/serial")
    server.sh("mdadm /dev/md0 --fail /dev/nvme1n1")
    set_readings({INLET: 40, FAN: 0})
    broken = check().expect(2)
    flagged = {name for name, state in broken.states.items() if state != "ok"}
    assert flagged == {"health.raid", "health.inlet", "health.fans"}
    assert f"nvme1n1 (serial {serial}) of md0 has failed" in broken.results["health.raid"]["detail"]
