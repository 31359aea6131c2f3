"""Kills and full disks lose nothing that was acknowledged, and count nothing twice."""

import os
import random
import resource
import shutil
import time

from support.fleet import Controller
from support.programs import program
from support.waiting import wait_until


def manifest(paths, content="right"):
    files = "".join(f"  {path}: {{content: {content}}}\n" for path in paths)
    return f"name: base\nmode: enforce\nfiles:\n{files}"


def history(controller):
    return controller.cli("history", "--limit", 0, "-o", "json").expect(0).json["events"]


def repairs(controller, after=0):
    later = history(controller)[after:]
    return [event["repair"]["id"] for event in later if event["kind"] == "repair"]


def spoil(agent, path):
    """In one step, so that it takes one repair. Returns once that is made."""
    os.replace(agent.root.write("/spoilt", "wrong"), agent.root / path)
    wait_until(lambda: agent.root.read(path) == "right", f"the repair of {path}")


def converged(controller, new_agent, paths):
    agent = new_agent("gpu-01").start()
    controller.wait_connected("gpu-01")
    controller.publish(manifest(paths), "--wait").expect(0)
    return agent


def test_repairs_made_without_the_controller_arrive_once_each(controller, new_agent):
    paths = [f"/etc/file-{number}" for number in range(4)]
    agent = converged(controller, new_agent, paths)
    before = len(history(controller))

    controller.kill()
    spoil(agent, paths[0])
    spoil(agent, paths[1])
    # Stopped any sooner, it would rightly report that repair as interrupted.
    wait_until(lambda: agent.log.count(f"files[{paths[1]}] is ok") == 2, "the repair's end")
    assert agent.stop() == 0
    agent.start()
    spoil(agent, paths[2])
    controller.start()
    wait_until(lambda: len(repairs(controller, before)) >= 3, "the spooled repairs")

    # Whatever a second start would send again comes before this last one.
    controller.restart()
    spoil(agent, paths[3])
    wait_until(lambda: f"files[{paths[3]}]" in repairs(controller, before), "the last repair")
    assert repairs(controller, before) == [f"files[{path}]" for path in paths]


def test_kills_at_random_moments(controller, new_agent):
    chance = random.Random(27)
    paths = [f"/etc/file-{number}" for number in range(12)]
    agent = converged(controller, new_agent, paths)
    start = len(seen := history(controller))

    for path in paths:
        spoil(agent, path)
        time.sleep(chance.uniform(0, 0.01))  # picks the moment; nothing waits on it
        victim = chance.choice([controller, agent])
        victim.kill()
        victim.start()
        now = history(controller)
        assert now[: len(seen)] == seen
        seen = now

    expected = [f"files[{path}]" for path in paths]
    wait_until(lambda: set(repairs(controller, start)) == set(expected), "every repair")
    reported = [(e["run"], e["sequence"]) for e in history(controller) if e["kind"] == "repair"]
    assert len(reported) == len(set(reported))
    assert [event["number"] for event in seen] == list(range(1, len(seen) + 1))
    wait_until(lambda: controller.nodes()["gpu-01"]["state"] == "ok", "the node to be in order")


def test_a_publish_that_returned_survives_a_kill(controller, new_agent):
    controller.publish(manifest(["/etc/motd"])).expect(0)
    agent = new_agent("gpu-01")
    controller.restart()
    agent.start()
    wait_until(lambda: agent.root.read("/etc/motd") == "right", "the published file")


def test_a_copy_that_is_put_back_rolls_no_node_back(controller, new_agent, tmp_path):
    agent = converged(controller, new_agent, ["/etc/motd"])
    controller.stop()
    shutil.copytree(controller.data_dir, tmp_path / "copy")
    controller.start()
    for content in ("second", "third"):
        controller.publish(manifest(["/etc/motd"], content), "--wait", "--timeout", "2m").expect(0)
    published = int(time.time())

    controller.kill()
    shutil.rmtree(controller.data_dir)
    (tmp_path / "copy").rename(controller.data_dir)
    controller.start()
    wait_until(lambda: controller.nodes()["gpu-01"]["rejection"], "the old assignment's rejection")
    assert agent.root.read("/etc/motd") == "third"
    wait_until(lambda: int(time.time()) > published, "the next epoch")
    assert "roll back" in controller.cli("label", "gpu-01", "rack=9").expect(1).stderr
    outcome = controller.publish(manifest(["/etc/motd"], "fourth"), "--wait").expect(0)
    assert "later assignment of gpu-01" in outcome.stderr
    controller.cli("label", "gpu-01", "rack=9").expect(0)


def test_kills_during_enrolment_do_not_use_up_the_token(controller, new_agent):
    agent = new_agent("gpu-01")
    for milliseconds in range(2, 80, 3):
        agent.start()
        time.sleep(milliseconds / 1000)  # picks the moment; nothing waits on it
        agent.kill()
    controller.wait_connected(agent.start().name)
    assert [event["kind"] for event in history(controller)].count("enrolled") == 1


def test_kills_during_the_first_start_leave_a_usable_directory(tmp_path, daemons):
    for milliseconds in range(2, 50, 4):
        controller = Controller(tmp_path / str(milliseconds))
        daemons.append(controller)
        own = ["--data-dir", controller.data_dir, "--listen", controller.address]
        controller.spawn([program("lockstep-controller"), *own])
        time.sleep(milliseconds / 1000)  # picks the moment; nothing waits on it
        controller.restart()
        controller.cli("nodes").expect(0)
        controller.kill()


def test_a_full_disk_is_told_and_outlived(controller, new_agent):
    agent = converged(controller, new_agent, ["/etc/motd"])
    before = len(history(controller))
    _, most = resource.prlimit(controller.pid, resource.RLIMIT_FSIZE)
    room = (controller.data_dir / "lockstep.db-wal").stat().st_size
    resource.prlimit(controller.pid, resource.RLIMIT_FSIZE, (room, most))

    spoil(agent, "/etc/motd")
    agent.wait_for_log("free some space")
    assert "free some space" in controller.cli("nodes").expect(3).stderr
    assert "free some space" in controller.publish(manifest(["/etc/issue"])).expect(1).stderr
    assert len(history(controller)) == before

    resource.prlimit(controller.pid, resource.RLIMIT_FSIZE, (most, most))
    assert wait_until(lambda: repairs(controller, before), "the repair") == ["files[/etc/motd]"]
