"""Secrets reach the nodes that need them, and nobody else."""

import pytest

from support.programs import lockstep
from support.waiting import wait_until

VALUE = "correct-horse-battery"
KEY = "/etc/munge/munge.key"
SITE = f"""
    name: site
    mode: enforce
    match: {{role: slurm}}
    files:
      {KEY}: {{secret: munge}}
    ---
    name: exception
    priority: 1
    match: {{node: overruled}}
    files:
      {KEY}: unmanaged
"""


def holds(folder, text):
    return any(path.is_file() and text.encode() in path.read_bytes() for path in folder.rglob("*"))


@pytest.fixture
def agents(controller, new_agent):
    roles = {"needs": "slurm", "overruled": "slurm", "other": "login"}
    made = {name: new_agent(name, "--label", f"role={role}") for name, role in roles.items()}
    for name, agent in made.items():
        controller.wait_connected(agent.start().name)
    controller.cli("secret", "set", "munge", stdin=VALUE).expect(0)
    controller.publish(SITE, "--wait").expect(0)
    return made


def test_it_reaches_only_the_node_whose_merged_manifest_names_it(controller, agents):
    assert agents["needs"].root.read(KEY) == VALUE
    assert agents["needs"].root.mode(KEY) == 0o600
    assert [name for name, agent in agents.items() if holds(agent.state_dir, VALUE)] == ["needs"]
    [listed] = controller.cli("secret", "list", "-o", "json").expect(0).json["secrets"]
    assert (listed["name"], listed["nodes"]) == ("munge", ["needs"])


def test_no_command_or_log_shows_it(controller, agents):
    controller.cli("freeze").expect(0)
    agents["needs"].wait_for_log("frozen")
    agents["needs"].root.write(KEY, VALUE + "-edited", 0o644)
    wait_until(lambda: controller.nodes()["needs"]["state"] != "ok", "the drift")
    for command in (
        "drift --all --diff",
        "drift -o json",
        "explain --node needs",
        "history -o json",
        "secret list",
        "report --format json",
        "checkpoint --with-history",
    ):
        assert VALUE not in repr(controller.cli(*command.split()).expect(0, 2)), command
    assert VALUE not in controller.log + agents["needs"].log


def test_a_new_value_replaces_the_old_one_everywhere(controller, agents):
    assert "already" in controller.cli("secret", "set", "munge", stdin=VALUE).expect(0).stderr
    assert "goes to needs" in controller.cli("secret", "set", "munge", stdin="newer").stderr
    wait_until(lambda: agents["needs"].root.read(KEY) == "newer", "the new value")
    assert not holds(agents["needs"].state_dir, VALUE)
    wait_until(lambda: not holds(controller.data_dir, VALUE), "the old value to be erased")


def test_a_node_that_no_longer_needs_it_forgets_it(controller, agents):
    assert "names munge" in controller.cli("secret", "remove", "munge").expect(1).stderr
    controller.publish("name: site\n", "--wait").expect(0)
    assert not holds(agents["needs"].state_dir, VALUE)
    wait_until(lambda: controller.cli("secret", "remove", "munge").code == 0, "its removal")
    assert controller.cli("secret", "list", "-o", "json").json["secrets"] == []


def test_mistakes_are_told_and_change_nothing(controller, tmp_path):
    assert "lockstep secret set munge FILE" in controller.publish(SITE).expect(1).stderr
    assert "1 byte" in controller.cli("secret", "set", "munge").expect(1).stderr
    controller.cli("secret", "set", "../munge", stdin=VALUE).expect(1)
    reader = tmp_path / "reader.yaml"
    controller.cli("credential", "create", "r", "--role", "read-only", "--output", reader).expect(0)
    controller.cli("secret", "set", "munge", stdin=VALUE, config=reader).expect(1)
    assert controller.cli("secret", "list", "-o", "json").json["secrets"] == []

    claimed = "{name: a, when: {os: rocky-9}, files: {/a: {secret: munge}}}"
    assert "when" in controller.publish(claimed).expect(1).stderr


def test_local_commands_take_secrets_from_a_folder(root, manifests, tmp_path):
    manifest = manifests.write("m.yaml", f"{{name: m, files: {{{KEY}: {{secret: munge}}}}}}")
    assert "--secrets DIR" in lockstep("check", manifest, "--root", root.path).expect(3).stdout
    (tmp_path / "munge").write_bytes(b"\0\xff\n")
    lockstep("apply", manifest, "--root", root.path, "--yes", "--secrets", tmp_path).expect(0)
    assert (root / KEY).read_bytes() == b"\0\xff\n"
