"""A minimal Debian root for `--root`, in which the real apt and dpkg run."""

from pathlib import Path

from beds.debian import Recipe, root_tree
from beds.managed_tree import ManagedTree
from beds.repository import Package, Repository, SigningKey
from support.programs import Outcome, run
from support.tree import Tree


class Image(ManagedTree):
    """A fresh copy in `folder`, whose apt knows one repository, inside the tree."""

    def __init__(self, folder: Path, key: SigningKey) -> None:
        run("cp", "--archive", root_tree(Recipe("minimal")), folder / "image").expect(0)
        super().__init__(folder / "image")
        self.manifests = Tree(folder / "manifests")
        self._repository = Repository(self / "/srv/stand-ins", key)
        self.add(self._repository.apt_files("file:/srv/stand-ins"))

    def offer(self, *packages: Package) -> None:
        self._repository.add(*packages)
        self.sh("apt-get update --error-on=any")

    def run(self, script: str) -> Outcome:
        env = {"DEBIAN_FRONTEND": "noninteractive"}
        return run("chroot", self.path, "/bin/sh", "-ec", script, env=env)

    def sh(self, script: str) -> str:
        """The trimmed output of a script that must succeed."""
        return self.run(script).expect(0).stdout.strip()

    def status(self, package: str) -> str:
        """dpkg's word, such as "hold ok installed 1.0-1". Empty if it has none."""
        return self.run(f"dpkg-query -W -f '${{Status}} ${{Version}}' {package}").stdout.strip()
