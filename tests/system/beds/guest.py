"""A Debian machine under QEMU's emulation, with the real kernel, systemd and apt."""

import base64
import shlex
import tarfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from beds.channel import Channel
from beds.debian import Recipe, disk_image
from beds.network import GUEST_ADDRESS, TAP, Network
from support.daemon import Daemon
from support.programs import DEADLINE, Outcome, run
from support.tree import unindent
from support.waiting import wait_until

# Timers would change the machine behind a test's back, and the rest only slows the boot.
UNWANTED_UNITS = (
    "apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer "
    "systemd-tmpfiles-clean.timer e2scrub_reap.service getty.target serial-getty@ttyS0.service"
)

# An emulated machine that shares its core takes minutes to make an initramfs.
EMULATED_DEADLINE = 3 * DEADLINE

KERNEL_ARGUMENTS = (
    "rw console=ttyS0 quiet net.ifnames=0 mitigations=off fsck.mode=skip noresume cryptomgr.notests"
)

DEBIAN_12 = Recipe(
    name="guest",
    packages=(
        *("systemd-sysv", "dbus", "udev", "procps", "libpam-modules", "iproute2", "libssl3"),
        *("libsqlite3-0", "linux-image-cloud-amd64", "zstd", "qemu-guest-agent"),
        *("grub2-common", "grub-pc-bin", "libmicrohttpd12", "libpq5"),
    ),
    files={
        "/etc/initramfs-tools/conf.d/small": "MODULES=list\n",
        "/usr/share/initramfs-tools/modules.d/virtio": "virtio_pci\nvirtio_blk\n",
        # The guest agent would log every command and every poll.
        "/etc/systemd/system/qemu-guest-agent.service.d/quiet.conf": "[Service]\nLogLevelMax=4\n",
    },
    commands=(f"systemctl mask {UNWANTED_UNITS}",),
)

# The cloud's kernel has no IPMI. The generic one has ext4 only as a module.
SERVER = replace(
    DEBIAN_12,
    name="server",
    packages=(
        *("systemd-sysv", "dbus", "udev", "procps", "iproute2", "libssl3", "libsqlite3-0"),
        *("linux-image-amd64", "zstd", "qemu-guest-agent", "mdadm", "ipmitool", "smartmontools"),
    ),
    files={
        **DEBIAN_12.files,
        "/usr/share/initramfs-tools/modules.d/root": "ext4\ncrc32c_generic\n",
    },
)

# As a cloud's or a PXE server's image is: it asks for its user-data, and has nothing of ours.
CLOUD_13 = replace(
    DEBIAN_12,
    name="cloud",
    suite="trixie",
    packages=(
        *("systemd-sysv", "dbus", "udev", "procps", "iproute2", "linux-image-cloud-amd64", "zstd"),
        *("qemu-guest-agent", "cloud-init", "libmicrohttpd12t64", "libpq5"),
    ),
    files={
        **DEBIAN_12.files,
        "/usr/share/initramfs-tools/modules.d/root": "ext4\n",
        "/etc/systemd/network/eth0.network": f"""
            [Match]
            Name=eth0
            [Network]
            Address={GUEST_ADDRESS}/24
            LinkLocalAddressing=no
        """,
        "/etc/cloud/cloud.cfg.d/site.cfg": """
            datasource_list: [NoCloud]
            network: {config: disabled}
            # The others take minutes under emulation.
            cloud_init_modules: [write_files]
            cloud_config_modules: []
            cloud_final_modules: [scripts_per_instance]
        """,
    },
    commands=(*DEBIAN_12.commands, "systemctl enable systemd-networkd"),
)


class Guest(Daemon):
    """Writes to an overlay, never to the cached image. Its log is the serial console.

    Commands go through qemu-guest-agent, so they need no network and belong to no tested unit.
    """

    def __init__(
        self,
        folder: Path,
        network: Network,
        system: Recipe | Path = DEBIAN_12,
        mebibytes: int = 768,
        devices: Sequence[str] = (),
    ) -> None:
        """`system` is a recipe, or a folder from make_disk. `devices` are QEMU's arguments."""
        super().__init__(folder / "console.log")
        self._folder = folder
        self._network = network
        self._image = disk_image(system) if isinstance(system, Recipe) else system
        self._mebibytes = mebibytes
        self._devices = devices
        self._overlay = folder / "overlay.qcow2"
        self._payload = folder / "payload.tar"
        self._channels: dict[str, Channel] = {}

    def first_boot(self, files: Mapping[str, Path]) -> None:
        """Leaves it to itself. Its second disk is an archive of `files`."""
        backing = ("-b", self._image / "root.img", "-F", "raw")
        run("qemu-img", "create", "-f", "qcow2", *backing, self._overlay).expect(0)
        with tarfile.open(self._payload, "w", dereference=True) as archive:
            for target, source in files.items():
                archive.add(source, target)
        self._power_on(self._own_kernel())

    def boot(self, files: Mapping[str, Path], may_degrade: bool = False) -> None:
        """Returns once systemd has started everything and `files` are copied in, by path."""
        self.first_boot(files)
        state = self.settle()
        assert state == "running" or may_degrade, self.sh("systemctl --failed")
        self.sh(
            f"""
            tar -x --no-same-owner -f /dev/vdb -C /
            systemctl daemon-reload
            ip address add {GUEST_ADDRESS}/24 dev eth0
            ip link set eth0 up
            """
        )

    def settle(self) -> str:
        """Waits for the boot's end, and returns "running", or "degraded" if a unit failed."""
        return self.run("systemctl is-system-running --wait").stdout.strip()

    def reboot(self) -> None:
        """It comes back with no address."""
        self._power_off()
        self._power_on(self._own_kernel())
        self.settle()

    def reboot_through_grub(self) -> None:
        """Shuts down, and boots whatever the guest's own /boot/grub/grub.cfg says."""
        core = self.sh(
            """
            cp -r /usr/lib/grub/i386-pc /boot/grub/
            grub-mkimage -O i386-pc -p '(hd0)/boot/grub' biosdisk ext2 | base64
            """
        )
        (self._folder / "core.img").write_bytes(base64.b64decode(core))
        self._power_off()
        self._power_on(f"-kernel '{self._folder}/core.img'")

    def save(self) -> None:
        """Remembers memory and disk for `restore`, which is far quicker than a boot."""
        self._monitor("savevm saved")

    def restore(self) -> None:
        self._monitor("loadvm saved")
        self.run(f"date --set=@{time.time()}").expect(0)

    def kill(self) -> None:
        """Its disks go with it."""
        self._disconnect()
        super().kill()
        self._overlay.unlink(missing_ok=True)
        self._payload.unlink(missing_ok=True)

    def run(self, script: str, stdin: bytes = b"") -> Outcome:
        """Runs a shell script as root, up to its first failing command."""
        agent = self._channels["agent"]
        request = {
            "path": "/bin/sh",
            "arg": ["-ec", script],
            "env": ["PATH=/usr/sbin:/usr/bin", "LC_ALL=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"],
            "capture-output": True,
        }
        if stdin:
            request["input-data"] = base64.b64encode(stdin).decode()
        process = agent.call("guest-exec", request)

        def ended() -> dict[str, str] | None:
            status: dict[str, str] = agent.call("guest-exec-status", process)
            return status if status["exited"] else None

        end = wait_until(ended, f"the guest to finish: {script}", EMULATED_DEADLINE)
        stdout, stderr = (
            base64.b64decode(end.get(stream, "")).decode(errors="replace")
            for stream in ("out-data", "err-data")
        )
        code = int(end["exitcode"]) if "exitcode" in end else -int(end["signal"])
        return Outcome(script, code, stdout, stderr)

    def sh(self, script: str) -> str:
        """The trimmed output of a script that must succeed."""
        return self.run(script).expect(0).stdout.strip()

    def succeeds(self, script: str) -> bool:
        return self.run(script).code == 0

    def read(self, path: str) -> str | None:
        """None if there is no such file."""
        outcome = self.run(f"cat {shlex.quote(path)}")
        return outcome.stdout if outcome.code == 0 else None

    def write(self, path: str, content: str | bytes, mode: int = 0o644) -> None:
        """As Tree.write does."""
        data = content if isinstance(content, bytes) else unindent(content).encode()
        self.run(f"install -D -m {mode:o} /dev/stdin {shlex.quote(path)}", data).expect(0)

    def unit(self, name: str, key: str) -> str:
        """One property, such as ActiveState."""
        return self.sh(f"systemctl show --value --property={key} {name}")

    def _qemu_command(self, loader: str) -> list[str]:
        return shlex.split(
            f"""
            qemu-system-x86_64 -accel tcg -machine q35 -m {self._mebibytes}
            -nodefaults -no-user-config -display none -serial stdio
            {loader}
            -drive 'file={self._overlay},if=virtio,format=qcow2,cache=unsafe'
            -drive 'file={self._payload},if=virtio,format=raw,readonly=on'
            -netdev tap,id=net,ifname={TAP},script=no,downscript=no
            -device virtio-net-pci,netdev=net,romfile= -device virtio-rng-pci
            -chardev 'socket,id=agent,path={self._folder}/agent,server=on,wait=off'
            -device virtio-serial-pci
            -device virtserialport,chardev=agent,name=org.qemu.guest_agent.0
            -qmp 'unix:{self._folder}/monitor,server=on,wait=off'
            """
        )

    def _disconnect(self) -> None:
        while self._channels:
            self._channels.popitem()[1].close()

    def _own_kernel(self) -> str:
        return (
            f"-kernel '{self._image}/vmlinuz' -initrd '{self._image}/initrd.img' "
            f"-append 'root=/dev/vda {KERNEL_ARGUMENTS}'"
        )

    def _power_off(self) -> None:
        self.sh("systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl poweroff")
        self.wait()
        self._disconnect()

    def _power_on(self, loader: str) -> None:
        self.spawn([*self._network.enter, *self._qemu_command(loader), *self._devices])

        def connected() -> bool:
            assert self.running, f"QEMU ended:\n{self.log}"
            try:
                for name in {"monitor", "agent"} - self._channels.keys():
                    self._channels[name] = Channel(self._folder / name)
            except (FileNotFoundError, ConnectionRefusedError):
                return False
            return True

        wait_until(connected, "QEMU's sockets")
        self._channels["monitor"].call("qmp_capabilities")

        def agent_listens() -> bool:
            devices = self._channels["monitor"].call("query-chardev")
            return any(each["label"] == "agent" and each["frontend-open"] for each in devices)

        wait_until(agent_listens, "the guest to boot", deadline=600)

    def _monitor(self, line: str) -> None:
        complaint = self._channels["monitor"].call("human-monitor-command", {"command-line": line})
        assert not complaint, f"{line}: {complaint}"
