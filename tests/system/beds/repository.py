"""Stand-in packages, and signed repositories that serve them to the real apt."""

import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from support.daemon import Daemon
from support.fleet import free_port
from support.programs import Word, run
from support.tree import Link, Tree


@dataclass(frozen=True)
class Package:
    """Installs /usr/share/NAME/version and `files`, which are executable in a bin folder.

    Its scripts are given as shell commands, and it replaces what it conflicts with.
    """

    name: str
    version: str = "1.0-1"
    depends: str = ""
    provides: str = ""
    conflicts: str = ""
    preinst: str = ""
    postinst: str = ""
    files: Mapping[str, str | Link] = field(default_factory=dict)

    def build(self, folder: Path) -> None:
        fields = {
            "Package": self.name,
            "Version": self.version,
            "Architecture": "all",
            "Maintainer": "Lockstep tests <tests@example.org>",
            "Depends": self.depends,
            "Provides": self.provides,
            "Conflicts": self.conflicts,
            "Replaces": self.conflicts,
            "Description": "stand-in",
        }
        with tempfile.TemporaryDirectory() as work:
            tree = Tree(Path(work, "package"))
            for path, content in self.files.items():
                tree.write(path, content, 0o755 if "bin/" in path else 0o644)
            tree.write(f"/usr/share/{self.name}/version", self.version)
            tree.write("DEBIAN/control", "".join(f"{k}: {v}\n" for k, v in fields.items() if v))
            if conffiles := [path for path in self.files if path.startswith("/etc/")]:
                tree.write("DEBIAN/conffiles", "".join(f"{path}\n" for path in conffiles))
            for script, body in {"preinst": self.preinst, "postinst": self.postinst}.items():
                if body:
                    tree.write(f"DEBIAN/{script}", f"#!/bin/sh -e\n{body}\n", 0o755)
            run("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree.path, folder).expect(0)


class SigningKey:
    """A throwaway OpenPGP key."""

    def __init__(self) -> None:
        self._home = tempfile.TemporaryDirectory(prefix="gpg-")
        self._gpg("--passphrase", "", "--quick-generate-key", "tests@example.org", "ed25519")
        self.public = self._gpg("--armor", "--export")

    def sign(self, text: str) -> str:
        return self._gpg("--clearsign", stdin=text)

    def close(self) -> None:
        run("gpgconf", "--homedir", self._home.name, "--kill", "gpg-agent")
        self._home.cleanup()

    def _gpg(self, *arguments: str, stdin: str = "") -> str:
        command = ("gpg", "--batch", "--homedir", self._home.name, *arguments)
        return run(*command, stdin=stdin).expect(0).stdout


class Repository:
    """A flat repository, as NVIDIA's are."""

    def __init__(self, folder: Path, key: SigningKey) -> None:
        self.folder = folder
        self.key = key
        self._modified = 0
        folder.mkdir(parents=True)
        self.add()

    def add(self, *packages: Package) -> None:
        for package in packages:
            package.build(self.folder)
        (self.folder / "InRelease").unlink(missing_ok=True)
        (self.folder / "Packages").write_text(self._index("packages"))
        (self.folder / "InRelease").write_text(self.key.sign(self._index("release")))
        # HTTP tells a new index from the last one by whole seconds.
        self._modified = max(self._modified + 1, int(time.time()))
        for name in ("Packages", "InRelease"):
            os.utime(self.folder / name, (self._modified, self._modified))

    def apt_files(self, url: str) -> dict[str, str]:
        """What makes a machine's apt use it without Lockstep's help, by path."""
        key = "/etc/apt/keyrings/stand-ins.asc"
        source = f"deb [signed-by={key}] {url} ./\n"
        return {key: self.key.public, "/etc/apt/sources.list.d/stand-ins.list": source}

    def _index(self, kind: str) -> str:
        return run("apt-ftparchive", kind, ".", cwd=self.folder).expect(0).stdout


class WebServer(Daemon):
    def __init__(self, log_file: Path, host: str = "127.0.0.1") -> None:
        super().__init__(log_file)
        self._host = host
        self._port = free_port()
        self.url = f"http://{host}:{self._port}/"

    def serve(self, folder: Path, enter: Sequence[Word] = (), login: str = "") -> None:
        """With a `login`, as USER:PASSWORD, it serves nobody else."""
        server = Path(__file__).with_name("file_server.py")
        self.spawn([*enter, sys.executable, server, self._host, self._port, folder, login])
        self.wait_for_port(self._port)
