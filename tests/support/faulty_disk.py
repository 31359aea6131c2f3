"""A folder on which a program's Nth change goes wrong, by tests/faults/faulty_disk.cc."""

import errno
import os
import shutil
import stat
from enum import Enum
from pathlib import Path

from support.programs import BIN, Word


class Fault(Enum):
    KILL = "kill"
    FULL = "full"  # until it is mended
    READ_ONLY = "read-only"
    POWER_CUT = "power-cut"  # all that was not synced is lost
    NAMES_FIRST = "names-first"  # a power cut that spares every name, but no unsynced content

    @property
    def error(self) -> int:
        return {"full": errno.ENOSPC, "read-only": errno.EROFS}.get(self.value, 0)


class FaultyDisk:
    """What `folder` holds when this is made counts as synced. Its notes lie beside that."""

    def __init__(self, folder: Path, fault: Fault, change: int) -> None:
        self._folder = folder
        self._fault = fault
        self._notes = folder.with_name("notes")
        self._notes.mkdir()
        self._held: list[int] = []
        self._note_synced(folder)
        self.prefix: list[Word] = [
            "env",
            f"LD_PRELOAD={BIN.parent}/tests/faults/libfaulty_disk.so",
            f"FAULT_FOLDER={folder}",
            f"FAULT_NOTES={self._notes}",
            f"FAULT_AT={change}",
            f"FAULT_ERRNO={fault.error}",
        ]

    @property
    def struck(self) -> bool:
        return (self._notes / "struck").exists()

    def mend(self) -> None:
        """After a power cut, the program must have ended."""
        (self._notes / "struck").unlink(missing_ok=True)
        if self._fault in (Fault.POWER_CUT, Fault.NAMES_FIRST):
            before = self._folder.rename(self._folder.with_suffix(".before"))
            self._restore(self._folder, before.stat().st_ino, before.stat().st_mode, before)
            shutil.rmtree(before)
        while self._held:
            os.close(self._held.pop())

    def _note_synced(self, path: Path) -> None:
        self._held.append(os.open(path, os.O_PATH))  # so that no other file gets its number
        note = self._notes / str(path.stat().st_ino)
        note.write_bytes(listing(path).encode() if path.is_dir() else path.read_bytes())
        for entry in path.iterdir() if path.is_dir() else ():
            self._note_synced(entry)

    def _restore(self, path: Path, inode: int, mode: int, before: Path) -> None:
        note = self._notes / str(inode)
        synced = note.read_bytes() if note.exists() else b""
        if stat.S_ISDIR(mode):
            path.mkdir()
            names = listing(before) if self._fault is Fault.NAMES_FIRST else synced.decode()
            for number, kind, name in (line.split(" ", 2) for line in names.splitlines()):
                self._restore(path / name, int(number), int(kind), before / name)
        else:
            path.write_bytes(synced)
        path.chmod(stat.S_IMODE(mode))


def listing(folder: Path) -> str:
    found = ((entry.stat(), entry.name) for entry in folder.iterdir())
    return "".join(f"{info.st_ino} {info.st_mode} {name}\n" for info, name in found)
