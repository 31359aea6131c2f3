"""Stand-in RPMs, signed repositories of them, and a tree like Rocky 9's for the real dnf."""

import json
import os
import platform
import re
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from beds.debian import Recipe, root_tree
from beds.managed_tree import ManagedTree
from beds.repository import SigningKey
from support.programs import Outcome, Word, run
from support.tree import Link, Tree

NATIVE = platform.machine()
VERSIONLOCK = "/etc/dnf/plugins/versionlock.list"


@dataclass(frozen=True)
class Rpm:
    """Installs /usr/share/NAME/VERSION.ARCH and `files`, which are executable in a bin folder.

    `version` is [EPOCH:]VERSION-RELEASE, relations are as in a spec file ("a = 3:1.0, b"), scripts
    are shell commands, and `streams` are such as "nvidia-driver:550-dkms".
    """

    name: str
    version: str = "1.0-1"
    arch: str = NATIVE
    requires: str = ""
    recommends: str = ""
    provides: str = ""
    conflicts: str = ""
    obsoletes: str = ""
    pre: str = ""
    post: str = ""
    files: Mapping[str, str | bytes | Link] = field(default_factory=dict)
    streams: Sequence[str] = ()

    @property
    def nevra(self) -> str:
        return f"{self.name}-{'' if ':' in self.version else '0:'}{self.version}.{self.arch}"

    def build(self, folder: Path) -> Path:
        epoch, _, rest = self.version.rpartition(":")
        version, release = rest.split("-")
        tags = {
            "Name": self.name,
            "Epoch": epoch,
            "Version": version,
            "Release": release,
            "Summary": "stand-in",
            "License": "none",
            "AutoReqProv": "no",
            "Requires": self.requires,
            "Recommends": self.recommends,
            "Provides": self.provides,
            "Conflicts": self.conflicts,
            "Obsoletes": self.obsoletes,
        }
        files = dict(self.files)
        files[f"/usr/share/{self.name}/{rest}.{self.arch}"] = ""
        sections = {
            "description": "stand-in",
            "pre": self.pre.replace("%", "%%"),
            "post": self.post.replace("%", "%%"),
            "files": "\n".join(f'"{path}"' for path in files),
        }
        spec = "".join(f"{tag}: {value}\n" for tag, value in tags.items() if value)
        spec += "".join(f"%{name}\n{body}\n" for name, body in sections.items() if body)
        built = folder / f"{self.name}-{rest}.{self.arch}.rpm"
        with tempfile.TemporaryDirectory() as work:
            tree = Tree(Path(work))
            for path, content in files.items():
                tree.write(f"root{path}", content, 0o755 if "bin/" in path else 0o644)
            macros = {
                "_topdir": work,
                "_dbpath": work,
                "_rpmdir": folder,
                "_rpmfilename": built.name,
                "_build_id_links": "none",
                "_binaries_in_noarch_packages_terminate_build": 0,
            }
            run(
                *("rpmbuild", "-bb", "--nodeps", "--target", f"{self.arch}-linux"),
                *(f"--define={name} {value}" for name, value in macros.items()),
                *("--buildroot", tree / "root", tree.write("package.spec", spec)),
            ).expect(0)
        return built


class RpmKey(SigningKey):
    def sign_packages(self, paths: Sequence[Path]) -> None:
        macros = {
            "__gpg": shutil.which("gpg"),
            "_gpg_path": self._home.name,
            "_gpg_name": "tests@example.org",
        }
        defines = (f"--define={name} {value}" for name, value in macros.items())
        run("rpmsign", "--addsign", *defines, *paths).expect(0)

    def sign_apart(self, text: str) -> str:
        return self._gpg("--armor", "--detach-sign", stdin=text)


class RpmRepository:
    """Its packages are signed unless it has no key."""

    def __init__(self, folder: Path, key: RpmKey | None) -> None:
        self.folder = folder
        self._key = key
        self._streams: dict[str, list[str]] = defaultdict(list)
        self._modified = 0
        folder.mkdir(parents=True)

    def add(self, *packages: Rpm) -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            built = list(pool.map(Rpm.build, packages, [self.folder] * len(packages)))
        if self._key and built:
            self._key.sign_packages(built)
        for package in packages:
            for stream in package.streams:
                self._streams[stream].append(package.nevra)
        if self._streams:  # createrepo_c takes this file into the index
            (self.folder / "modules.yaml").write_text("".join(map(self._module, self._streams)))
        shutil.rmtree(self.folder / "repodata", ignore_errors=True)
        run("createrepo_c", "--no-database", self.folder).expect(0)
        # HTTP tells a new index from the last one by whole seconds.
        self._modified = max(self._modified + 1, int(time.time()))
        os.utime(self.folder / "repodata/repomd.xml", (self._modified, self._modified))

    def sign_index(self, key: RpmKey) -> None:
        index = self.folder / "repodata/repomd.xml"
        index.with_suffix(".xml.asc").write_text(key.sign_apart(index.read_text()))

    def _module(self, name_and_stream: str) -> str:
        name, stream = name_and_stream.split(":")
        data = {
            "name": name,
            "stream": stream,
            "version": 1,
            "context": "00000000",
            "arch": NATIVE,
            "summary": "stand-in",
            "description": "stand-in",
            "license": {"module": ["none"]},
            "artifacts": {"rpms": self._streams[name_and_stream]},
        }
        return f"---\ndocument: modulemd\nversion: 2\ndata: {json.dumps(data)}\n...\n"


RELEASE = Rpm(
    "rocky-release",
    "9.4-1.el9",
    provides="system-release, system-release(releasever) = 9, /bin/sh",
)
OS_RELEASE = """
    NAME="Rocky Linux"
    ID="rocky"
    ID_LIKE="rhel centos fedora"
    VERSION_ID="9.4"
    PLATFORM_ID="platform:el9"
"""
TOOLS = ("sh", "cat", "cp", "ln", "mkdir", "mv", "rm", "touch")


class RpmImage(ManagedTree):
    """A fresh tree in `folder`, whose dnf knows one repository, inside the tree.

    Its only programs are TOOLS, so this machine's dnf works on it. With `own_dnf` it has Debian's.
    """

    def __init__(self, folder: Path, key: RpmKey, own_dnf: bool = False) -> None:
        if own_dnf:
            recipe = Recipe("dnf", packages=("dnf", "dnf-plugins-core", "rpm", "gpg"))
            run("cp", "--archive", root_tree(recipe), folder / "image").expect(0)
            shutil.rmtree(folder / "image/var/lib/dpkg")
        super().__init__(folder / "image")
        if not own_dnf:
            self._copy_tools()
        self.manifests = Tree(folder / "manifests")
        self.repository = RpmRepository(self / "/srv/stand-ins", key)
        # Debian's rpm would keep the database under the home folder.
        self._home = Tree(folder / "home").add({".rpmmacros": "%_dbpath /var/lib/rpm\n"})
        self.add(
            {
                "/etc/os-release": OS_RELEASE,
                "/etc/dnf/dnf.conf": "[main]\ngpgcheck=1\ninstallonly_limit=3\nbest=True\n",
                "/etc/pki/rpm-gpg/stand-ins": key.public,
                "/etc/yum.repos.d/stand-ins.repo": """
                    [stand-ins]
                    baseurl=file:///srv/stand-ins
                    gpgkey=file:///etc/pki/rpm-gpg/stand-ins
                """,
                "/var/tmp": None,
            }
        )
        self.install(RELEASE)
        self.repository.add()

    def offer(self, *packages: Rpm) -> None:
        """As on a real node, `plan` knows of them only once an `apply` has fetched the index."""
        self.repository.add(*packages)

    def install(self, *packages: Rpm, options: Sequence[str] = ()) -> None:
        """With rpm alone, and beside any other version."""
        with tempfile.TemporaryDirectory() as work:
            built = [package.build(Path(work)) for package in packages]
            self.rpm("--install", "--nodeps", "--ignorearch", "--force", *options, *built).expect(0)

    def enable(self, module: str, stream: str) -> None:
        text = f"[{module}]\nname={module}\nstream={stream}\nprofiles=\nstate=enabled\n"
        self.write(f"/etc/dnf/modules.d/{module}.module", text)

    def stream(self, module: str) -> str:
        """The enabled one, if any."""
        text = self.read(f"/etc/dnf/modules.d/{module}.module") or ""
        found = re.search(r"^stream=(.*)", text, re.MULTILINE)
        return found[1] if found and "state=enabled" in text else ""

    def locks(self) -> list[str]:
        return (self.read(VERSIONLOCK) or "").splitlines()

    def rpm(self, *arguments: Word) -> Outcome:
        return run("rpm", "--root", self.path, *arguments, env={"HOME": self._home.path})

    def run(self, script: str) -> Outcome:
        return run("chroot", self.path, "/bin/sh", "-ec", script)

    def sh(self, script: str) -> str:
        """The trimmed output of a script that must succeed."""
        return self.run(script).expect(0).stdout.strip()

    def status(self, package: str) -> str:
        """The versions that rpm has, such as "3:1.0-1", with spaces between. Empty if none."""
        found = self.rpm("--query", "--queryformat", "%{EVR} ", package)
        return " ".join(sorted(found.stdout.split())) if found.code == 0 else ""

    def _copy_tools(self) -> None:
        self.add({name: Link(f"usr/{name}") for name in ("bin", "sbin")})
        programs = [f"/usr/bin/{name}" for name in TOOLS]
        libraries = re.findall(r"(/\S+) \(0x", run("ldd", *programs).expect(0).stdout)
        self.add({"/usr/lib": None, "/usr/sbin": None, "/lib": Link("usr/lib")})
        for path in {*programs, *libraries}:
            self.write(path, Path(path).read_bytes(), 0o755)
