"""A network namespace with no route out, which a guest joins by a tap device."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from support.daemon import Daemon
from support.programs import run
from support.waiting import wait_until

HOST_ADDRESS = "192.0.2.1"
GUEST_ADDRESS = "192.0.2.2"
TAP = "tap0"


class Network(Daemon):
    """It has no name, so it goes with its last process."""

    def start(self) -> None:
        self.spawn(["unshare", "--net", "sleep", "infinity"])

        def entered() -> bool:
            assert self.running, f"cannot make a network namespace: {self.log}"
            return os.readlink(self._namespace) != os.readlink("/proc/self/ns/net")

        wait_until(entered, "a network namespace")
        steps = f"""
            link set lo up
            tuntap add {TAP} mode tap
            address add {HOST_ADDRESS}/24 dev {TAP}
            link set {TAP} up
        """
        run(*self.enter, "ip", "-batch", "-", stdin=steps).expect(0)

    @property
    def enter(self) -> list[str]:
        """Goes before a command that is to run inside."""
        return ["nsenter", f"--net={self._namespace}"]

    @property
    def _namespace(self) -> Path:
        return Path(f"/proc/{self.pid}/ns/net")


@contextlib.contextmanager
def running_network(log_file: Path) -> Iterator[Network]:
    network = Network(log_file)
    try:
        network.start()
        yield network
    finally:
        network.kill()
