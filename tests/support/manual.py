"""The examples in the README and under docs/."""

import re
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

from support.programs import CHECKOUT

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
# Prometheus's and Kubernetes' own files, and additions to the catalogues.
NO_MANIFEST = re.compile(r"^(scrape_configs|apiVersion|components|driver):", re.MULTILINE)
OURS = re.compile(r"(^|\| )(sudo )?lockstep(-agent|-controller)? ")


@dataclass(frozen=True)
class Example:
    where: str
    text: str

    def __str__(self) -> str:
        return self.where


def pages() -> list[Path]:
    return [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(language: str) -> list[Example]:
    found = []
    for page in pages():
        text = page.read_text()
        for block in FENCED.finditer(text):
            if block[1] == language:
                line = text.count("\n", 0, block.start()) + 1
                found.append(Example(f"{page.name}:{line}", textwrap.dedent(block[2])))
    return found


def manifests_shown() -> list[Example]:
    """One that shows only settings is given a name."""
    whole = re.compile(r"^(name|kind):", re.MULTILINE)
    return [
        block if whole.search(block.text) else replace(block, text=f"name: shown\n{block.text}")
        for block in blocks("yaml")
        if not NO_MANIFEST.search(block.text)
    ]


def commands_shown() -> list[Example]:
    """Each line that runs one of the three programs, page by page."""
    found = []
    for language, prompt in (("sh", ""), ("console", "$ ")):
        for block in blocks(language):
            for line in block.text.replace("\\\n", "").splitlines():
                command = line.removeprefix(prompt)
                if line.startswith(prompt) and OURS.search(command):
                    found.append(replace(block, text=re.sub(r" +# .*", "", command)))
    return sorted(found, key=lambda each: [part.zfill(4) for part in each.where.split(":")])
