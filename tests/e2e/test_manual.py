"""The manual's manifests and links. tests/system/test_manual_commands.py runs its commands."""

import re

import pytest

from support.manual import FENCED, manifests_shown, pages
from support.programs import CHECKOUT, lockstep


@pytest.mark.parametrize("shown", manifests_shown(), ids=str)
def test_a_manifest_passes_lint(shown, manifests):
    for attached in re.findall(r"\b(?:source|key): ([\w.][\w./-]*)", shown.text):
        manifests.write(attached, "-----BEGIN PGP PUBLIC KEY BLOCK-----\n")
    manifests.add({"shown.yaml": shown.text, "other.yaml": "name: other\n"})
    lockstep("lint", manifests.path).expect(0)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    assert page.name == "README.md" or f"(docs/{page.name})" in (CHECKOUT / "README.md").read_text()
