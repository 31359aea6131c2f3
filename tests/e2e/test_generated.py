"""What the build derives from the schema and the commands: pages, completion and JSON Schema."""

import json
import re

import jsonschema
import pytest
import yaml

from support.manual import manifests_shown
from support.programs import BIN, CHECKOUT, lockstep, run

SHARE = BIN.parent / "share"
PROGRAMS = ("lockstep", "lockstep-agent", "lockstep-controller")


@pytest.fixture(scope="module")
def schema():
    loaded = json.loads((SHARE / "manifest.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(loaded)
    return jsonschema.Draft7Validator(loaded)


def test_the_manual_has_the_current_pages(tmp_path):
    run(CHECKOUT / "deploy/update-manual", tmp_path, SHARE).expect(0)
    for page in ("reference.md", "commands.md"):
        current = (tmp_path / page).read_text()
        assert (CHECKOUT / "docs" / page).read_text() == current, "run deploy/update-manual"


@pytest.mark.parametrize("name", [*(f"{each}.1" for each in PROGRAMS), "lockstep-manifest.5"])
def test_a_man_page_is_set_with_no_warning(name):
    page = run("groff", "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=900n", SHARE / name).expect(0)
    assert page.stderr == ""
    if name == "lockstep.1":
        flags = set(re.findall(r"--[a-z0-9-]+", lockstep("token", "create", "--help").stdout))
        assert flags - set(re.findall(r"--[a-z0-9-]+", page.stdout)) <= {"--help"}
    if name.endswith(".5"):
        assert "gpu.fabric_manager" in page.stdout


def complete_in_bash(line):
    script = f"""
        source {SHARE}/lockstep.bash
        COMP_WORDS=({line}) && COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        $(complete -p lockstep | grep -oP '(?<=-F )\\S+') lockstep "${{COMP_WORDS[-1]}}"
        echo "${{COMPREPLY[@]}}"
    """
    return run("bash", "-c", script).expect(0).stdout.split()


def complete_in_fish(line):
    script = f"source {SHARE}/lockstep.fish; complete -C '{line}'"
    offers = run("fish", "--no-config", "-c", script).expect(0).stdout
    return [offer.split("\t")[0] for offer in offers.splitlines()]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish])
def test_commands_flags_and_choices_are_completed(complete):
    assert complete("lockstep tok") == ["token"]
    assert complete("lockstep token cr") == ["create"]
    assert complete("lockstep token create --disk") == ["--diskless"]
    assert complete("lockstep token create --format kic") == ["kickstart"]
    assert "--diskless" not in complete("lockstep publish --d")


@pytest.mark.parametrize("name", PROGRAMS)
def test_zsh_can_read_its_completion(name):
    assert (SHARE / f"{name}.zsh").read_text().startswith(f"#compdef {name}\n")
    run("zsh", "-n", SHARE / f"{name}.zsh").expect(0)


def test_the_schema_accepts_the_ready_manifests_and_those_of_the_manual(schema):
    texts = [path.read_text() for path in (CHECKOUT / "manifests").rglob("*.yaml")]
    for text in texts + [block.text for block in manifests_shown()]:
        for document in yaml.safe_load_all(text):
            schema.validate(json.loads(json.dumps(document)))


@pytest.mark.parametrize(
    "settings",
    ["gpu: {drivr: 550}", "mode: enforced", "files: {/a: {state: gone}}", "kernel: [6.8]", "x: 1"],
)
def test_the_schema_refuses_what_lint_does(schema, manifests, settings):
    text = f"name: a\n{settings}\n"
    lockstep("lint", manifests.write("a.yaml", text)).expect(1)
    assert not schema.is_valid(yaml.safe_load(text))
