"""What each release stored opens, whole. No folder of tests/formats may ever be changed."""

import json
import re
import shutil

import pytest

from support.fleet import Agent, Controller
from support.programs import CHECKOUT, lockstep
from support.waiting import wait_until

RELEASES = sorted(path for path in (CHECKOUT / "tests/formats").iterdir() if path.is_dir())
assert RELEASES
# What time alone changes.
FLEETING = {"state"}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request):
    return request.param


@pytest.fixture
def old_controller(stored, tmp_path, daemons):
    controller = Controller(tmp_path / "controller")
    daemons.append(controller)
    shutil.copytree(stored / "controller", controller.data_dir)
    moved = re.sub(r"127\.0\.0\.1:\d+", controller.address, controller.config.read_text())
    controller.config.write_text(moved)
    for path in controller.data_dir.iterdir():
        path.chmod(0o700 if path.is_dir() else 0o600)
    return controller


def assert_holds(now, then):
    """A later release may add keys, and entries at a list's end."""
    if isinstance(then, dict):
        for key in then.keys() - FLEETING:
            assert_holds(now[key], then[key])
    elif isinstance(then, list):
        assert len(now) >= len(then)
        for pair in zip(now, then):
            assert_holds(*pair)
    else:
        assert now == then


def test_the_database_shows_what_it_showed(stored, old_controller):
    old_controller.start()
    views = list((stored / "shown").iterdir())
    assert views
    for view in views:
        now = old_controller.cli(*view.stem.split("_"), "-o", "json").expect(0).json
        assert_holds(now, json.loads(view.read_text()))
    old_controller.cli("verify", "--history", "--checkpoint", stored / "report.json").expect(0)


def test_the_report_still_verifies(stored):
    lockstep("verify", stored / "report.json", "--ca", stored / "controller/ca.pem").expect(0)


def test_the_agent_keeps_its_manifest_its_identity_and_its_events(
    stored, old_controller, tmp_path, daemons
):
    agent = Agent(tmp_path / "agent", "gpu-01")
    daemons.append(agent)
    shutil.copytree(stored / "agent", agent.state_dir)
    # A token of the same controller tells it the new address.
    old_controller.start()
    agent.give_token(old_controller.token("unused"))
    old_controller.stop()
    shutil.copytree(stored / "root", agent.root.path, dirs_exist_ok=True)
    expected = {"/etc/motd": "second", "/etc/issue": "attached", "/etc/key": "not secret"}
    for path in expected:
        (agent.root / path).unlink()

    agent.start()
    wait_until(lambda: {path: agent.root.read(path) for path in expected} == expected, "repairs")
    old_controller.start()

    def repairs_of_edits(events):
        return sum(event.get("repair", {}).get("before") == "other content" for event in events)

    then = json.loads((stored / "shown/history.json").read_text())["events"]

    def now():
        return old_controller.cli("history", "gpu-01", "-o", "json").json["events"]

    wait_until(lambda: repairs_of_edits(now()) > repairs_of_edits(then), "the spooled repair")
    wait_until(lambda: old_controller.nodes()["gpu-01"]["state"] == "ok", "it to be in order")
