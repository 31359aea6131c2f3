"""A fault at each change to the disk, in turn, leaves the old state or the new one."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.faulty_disk import Fault, FaultyDisk
from support.fleet import Agent, Controller
from support.programs import program
from support.waiting import wait_until

OLD = {"/etc/a": "old a", "/etc/gone": "old", "/etc/new/b": None}
NEW = {"/etc/a": "new a", "/etc/gone": None, "/etc/new/b": "secret b"}
MANIFEST = """
    name: site
    mode: enforce
    files: {/etc/a: {content: new a}, /etc/gone: absent, /etc/new/b: {secret: b}}
"""
AT_ONCE = 4

faults = pytest.mark.parametrize("fault", Fault, ids=lambda fault: fault.value)


def for_each_change(trial):
    """`trial` returns whether its run came to the change with that number."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for first in itertools.count(1, AT_ONCE):
            if not all(list(pool.map(trial, range(first, first + AT_ONCE)))):
                break
    assert first > 24, "most changes went unseen"


def names_the_cause(text, fault):
    causes = {Fault.FULL: ["disk is full"], Fault.READ_ONLY: ["read-only", "readonly"]}[fault]
    return any(cause.lower() in text.lower() for cause in [*causes, os.strerror(fault.error)])


@faults
def test_the_agent_from_its_enrolment_to_its_repairs(controller, daemons, tmp_path, fault):
    controller.cli("secret", "set", "b", stdin="secret b").expect(0)
    controller.publish(MANIFEST).expect(0)

    def trial(change):
        name = f"node-{change}"
        agent = Agent(tmp_path / name / "disk", name, controller.token(name))
        agent.log_file = agent.log_file.rename(tmp_path / name / "log")
        daemons.append(agent)
        agent.root.add({path: text for path, text in OLD.items() if text})
        disk = FaultyDisk(tmp_path / name / "disk", fault, change)

        def files():
            return {path: agent.root.read(path) for path in NEW}

        def in_order():
            return files() == NEW and controller.nodes()[name]["state"] == "ok"

        agent.start(prefix=disk.prefix)
        wait_until(lambda: disk.struck or in_order(), f"{name} to meet its fault")
        if not disk.struck:
            agent.kill()
            return False
        if fault.error:
            wait_until(lambda: names_the_cause(agent.log, fault), f"{name} to name the cause")
        agent.kill()
        disk.mend()
        assert all(text in (OLD[path], NEW[path]) for path, text in files().items()), change

        agent.start()
        wait_until(in_order, f"{name} to recover")
        agent.stop()
        assert "/etc/a" in "".join(map(str, (agent.root / "var/lib/lockstep/backups").rglob("*")))
        assert not list((agent.root / "etc").rglob("*~")), change
        return True

    for_each_change(trial)


# Each adds one entry of that kind to the history.
STEPS = {
    "token-created": lambda controller: controller.cli("token", "create", "--node", "gpu-01"),
    "secret-set": lambda controller: controller.cli("secret", "set", "b", stdin="secret b"),
    "publish": lambda controller: controller.publish(MANIFEST),
    "freeze": lambda controller: controller.cli("freeze"),
}


def steps_stored(controller):
    events = controller.cli("history", "-o", "json").expect(0).json["events"]
    stored = [event["kind"] for event in events if event["kind"] in STEPS]
    # The history and the state agree.
    assert len(controller.cli("token", "list", "-o", "json").json["tokens"]) == (len(stored) > 0)
    assert len(controller.cli("secret", "list", "-o", "json").json["secrets"]) == (len(stored) > 1)
    return stored


@faults
def test_the_controller_from_its_first_start_to_a_publish(daemons, tmp_path, fault):
    def trial(change):
        controller = Controller(tmp_path / str(change))
        daemons.append(controller)
        folder = controller.folder / "disk"
        folder.mkdir()
        controller.data_dir = folder / "data"
        controller.config = controller.data_dir / "admin.yaml"
        disk = FaultyDisk(folder, fault, change)

        own = ["--data-dir", controller.data_dir, "--listen", controller.address]
        controller.spawn([*disk.prefix, program("lockstep-controller"), *own])
        wait_until(lambda: "listening" in controller.log or not controller.running, "its start")
        done, said = 0, controller.log
        for step in STEPS.values() if controller.running else ():
            outcome = step(controller)
            said = outcome.stderr
            if outcome.code != 0:
                break
            done += 1
        controller.kill()
        if not disk.struck:
            assert done == len(STEPS), said
            return False
        assert not fault.error or done == len(STEPS) or names_the_cause(said, fault), (change, said)

        disk.mend()
        stored = steps_stored(controller.start())
        assert stored in (list(STEPS)[:done], list(STEPS)[: done + 1]), change
        for step in list(STEPS.values())[len(stored) :]:
            step(controller).expect(0)
        controller.cli("verify", "--history").expect(0)
        controller.kill()
        return True

    for_each_change(trial)
