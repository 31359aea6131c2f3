"""A tree on which the local commands work, with --root."""

from typing import Any

from support.programs import Outcome, Word, lockstep
from support.tree import Tree, unindent


class ManagedTree(Tree):
    manifests: Tree

    def lockstep(self, command: str, settings: str, *arguments: Word) -> Outcome:
        """Runs a local command on a manifest of `settings`."""
        manifest = self.manifests.write("site.yaml", f"name: site\n{unindent(settings)}\n")
        return lockstep(command, manifest, "--root", self.path, *arguments)

    def check(self, settings: str) -> Outcome:
        return self.lockstep("check", settings, "-o", "json")

    def apply(self, settings: str, *arguments: Word) -> Outcome:
        return self.lockstep("apply", settings, "--yes", "-o", "json", *arguments)

    def converge(self, settings: str) -> Any:
        """The changes of an apply that must end in order and leave nothing for a second one."""
        changes = self.apply(settings).expect(0).json["changes"]
        assert self.apply(settings).expect(0).json["changes"] == []
        return changes
