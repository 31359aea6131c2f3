"""Rollouts through the real programs, as an operator runs them."""

import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.programs import BIN, CHECKOUT, lockstep, run
from support.tree import Link
from support.waiting import wait_until

NODES = ["gpu-01", "gpu-02", "gpu-03"]


def site(text, rules="", disruption="restart"):
    return {
        "site.yaml": f"""
            name: site
            mode: enforce
            files:
              /etc/site.conf: {{content: {text}, disruption: {disruption}}}
            """,
        "fleet.yaml": f"kind: fleet\nrollout: {{soak: 0, {rules}}}\n",
    }


def contents(agents):
    return [agent.root.read("/etc/site.conf") for agent in agents]


def start_job(agent):
    agent.root.add({"/proc/4411/comm": "train.py\n", "/proc/4411/fd/3": Link("/dev/nvidia0")})


def start_known_job(agent):
    """An agent that connects tells of its jobs at once."""
    start_job(agent)
    agent.kill()
    agent.start("--interval", "1s")
    wait_until(lambda: agent.log.count("connected to the controller") == 2)


def end_job(agent):
    (agent.root / "/proc/4411/fd/3").unlink()


@pytest.fixture
def agents(controller, new_agent):
    """Running machines, as far as their files tell, on which "one" is in order."""
    made = [new_agent(name) for name in NODES]
    for agent in made:
        agent.root.add(
            {"/proc/cmdline": "ro\n", "/sys/module/nvidia": None, "/etc/site.conf": "one"}
        )
        agent.start("--interval", "1s")
    wait_until(
        lambda: [n["state"] for n in controller.nodes().values() if n.get("last_pass")]
        == ["unmanaged"] * 3
    )
    controller.publish(site("one"), "--wait").expect(0)
    return made


@pytest.fixture
def webhook():
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", heard
        server.shutdown()


def test_idle_nodes_go_first_and_the_busy_one_says_why_it_waits(controller, agents):
    start_known_job(agents[0])
    controller.publish(site("two")).expect(0)
    wait_until(lambda: contents(agents) == ["one", "two", "two"], "the idle nodes")
    wait_until(lambda: "train.py (pid 4411)" in controller.cli("rollout", "status").stdout)
    assert controller.cli("nodes", "gpu-02").expect(0)

    end_job(agents[0])
    shown = controller.cli("rollout", "status", "--watch").expect(0).stdout
    assert "is complete: 3 done" in shown
    assert contents(agents) == ["two"] * 3

    controller.cli("rollback", "--yes", "--wait").expect(0)
    assert contents(agents) == ["one"] * 3


def test_a_failure_halts_it_and_the_webhook_hears(controller, agents, webhook):
    url, heard = webhook
    rules = f"webhook: '{url}', validate: {{gpus: {{run: [/usr/bin/dcgmi, diag]}}}}"
    waited = controller.publish(site("two", rules), "--wait").expect(2)
    assert "the rollout is halted: the canary gpu-01 failed: the test gpus" in waited.stderr
    # Going back, it fails the same test.
    row = controller.wait_for_phase("gpu-01", "stuck")
    assert "and going back" in row["reason"]
    assert contents(agents) == ["one"] * 3
    assert "lockstep rollback" in controller.cli("rollout", "status").expect(2).stdout
    halt = wait_until(lambda: next((n for n in heard if n["event"] == "rollout-halted"), None))
    assert (halt["node"], halt["rollout"]) == ("gpu-01", 2)

    controller.cli("node", "release", "gpu-01", "--force", "--reason", "no dcgmi").expect(0)
    controller.wait_for_phase("gpu-01", "none")
    controller.publish(site("two"), "--wait").expect(0)
    assert contents(agents) == ["two"] * 3


def test_a_paused_rollout_begins_nothing_until_it_is_resumed(controller, agents):
    controller.cli("freeze").expect(0)
    controller.publish(site("two")).expect(0)
    controller.cli("rollout", "pause", "--reason", "lunch").expect(0)
    controller.cli("unfreeze").expect(0)
    for node in NODES:
        controller.wait_for_phase(node, "none", "the rollout is paused")
    assert "lunch" in controller.rollout()["reason"]
    assert contents(agents) == ["one"] * 3

    controller.cli("rollout", "resume").expect(0)
    controller.cli("rollout", "status", "--watch").expect(0)
    assert contents(agents) == ["two"] * 3


def test_an_abort_leaves_done_nodes_changed_and_the_rest_as_they_were(controller, agents):
    start_known_job(agents[0])
    controller.publish(site("two")).expect(0)
    wait_until(lambda: "2 done" in controller.cli("rollout", "status").stdout, "the idle nodes")
    controller.cli("rollout", "abort").expect(0)
    end_job(agents[0])
    assert controller.rollout()["state"] == "aborted"
    assert controller.wait_for_phase("gpu-01", "none")["state"] == "skipped"
    assert contents(agents) == ["one", "two", "two"]


def test_a_held_node_is_left_out_and_takes_its_turn_once_released(controller, agents):
    controller.cli("node", "hold", "gpu-01", "--reason", "new riser").expect(0)
    controller.wait_for_phase("gpu-01", "held", "new riser")
    controller.publish(site("two")).expect(0)
    wait_until(lambda: controller.rollout()["state"] == "complete", "the others")
    assert contents(agents) == ["one", "two", "two"]

    controller.cli("node", "release", "gpu-01").expect(0)
    wait_until(lambda: contents(agents) == ["two"] * 3, "its turn")


def test_a_paused_canary_is_replaced_and_other_paused_nodes_wait(controller, agents):
    for agent in agents:
        lockstep("pause", "--for", "4h", "--reason", "tracing", "--root", agent.root).expect(0)
    wait_until(lambda: controller.cli("nodes").stdout.count("tracing") == 3)
    controller.publish(site("two")).expect(0)
    for node in NODES:
        controller.wait_for_phase(node, "none", "tracing")
    moves = [row["state"] for row in controller.rollout()["nodes"].values()]
    assert sorted(moves) == ["moving", "waiting", "waiting"]

    lockstep("resume", "--root", agents[2].root).expect(0)
    wait_until(lambda: contents(agents) == ["one", "one", "two"], "the other canary")


def test_a_dry_run_shows_what_the_agents_would_do(controller, agents):
    agents[2].kill()
    wait_until(lambda: not controller.nodes()["gpu-03"]["connected"])
    shown = controller.publish(site("two"), "--dry-run").expect(0).stdout
    assert "gpu-[01-02] would:" in shown and "write /etc/site.conf" in shown
    assert "drain and restart: gpu-[01-02] (2 nodes)" in shown and "no answer: gpu-03" in shown
    plans = controller.publish(site("two"), "--dry-run", "-o", "json").expect(0).json
    assert (plans["plans"][0]["disruption"], plans["unanswered"]) == ("restart", ["gpu-03"])
    assert contents(agents) == ["one"] * 3


def test_now_skips_the_waves_only_for_what_is_harmless(controller, agents):
    refusal = controller.publish(site("two"), "--now").expect(1).stderr
    assert "files[/etc/site.conf] may be disruptive on gpu-[01-03]" in refusal
    agents[0].signal(signal.SIGSTOP)  # as a canary it would hold up the others
    controller.publish(site("two", disruption="none"), "--now").expect(0)
    wait_until(lambda: contents(agents) == ["one", "two", "two"])


def test_a_skipped_node_is_not_waited_for_and_is_not_in_order(controller, agents):
    controller.cli("freeze", "--reason", "power work").expect(0)
    assert "the fleet is frozen" in controller.publish(site("two")).expect(0).stderr
    assert "frozen by admin" in controller.cli("rollout", "status").stdout
    controller.cli("rollout", "skip", "gpu-02").expect(0)
    controller.cli("unfreeze").expect(0)
    assert "not in order: gpu-02" in controller.publish(site("two"), "--wait").expect(2).stderr
    assert contents(agents) == ["two", "one", "two"]
    assert "keeps its earlier assignment" in controller.cli("nodes").stdout

    controller.cli("rollout", "retry", "gpu-02").expect(0)
    controller.publish(site("two"), "--wait").expect(0)


def test_only_an_operator_may_steer(controller, tmp_path):
    config = tmp_path / "reader.yaml"
    controller.cli("credential", "create", "eve", "--role", "read-only", "--output", config).expect(
        0
    )
    assert "no rollout" in controller.cli("rollout", "status", config=config).expect(0).stdout
    for command in (["freeze"], ["rollout", "abort"], ["rollback", "--yes"]):
        assert "read-only" in controller.cli(*command, config=config).expect(1).stderr


@pytest.mark.parametrize(
    "rule, remedy",
    [
        ("max_unavailable: lots", "such as 4 or 5%"),
        ("soak: 10", "with a unit"),
        ("windows: nights", "Mon-Fri 22:00-06:00"),
        ("time_zone: Oslo", "Europe/Oslo"),
        ("drain: slrum", "slurm"),
        ("validate: {gpus: dcgmi diag}", "full path"),
        ("validate: {gpus: {timeout: 5m}}", "full path"),
    ],
)
def test_a_bad_rule_is_named_with_its_line(manifests, rule, remedy):
    manifests.add({"a.yaml": "name: a\n", "fleet.yaml": f"kind: fleet\nrollout:\n  {rule}\n"})
    said = lockstep("lint", manifests.path).expect(1).stderr
    assert "fleet.yaml:3" in said and remedy in said


def test_a_machine_with_no_time_zones_is_told_to_install_them(manifests, tmp_path):
    fleet = "kind: fleet\nrollout: {time_zone: Asia/Tokyo}\n"
    manifests.add({"a.yaml": "name: a\n", "fleet.yaml": fleet})
    lockstep("lint", manifests.path).expect(0)
    said = lockstep("lint", manifests.path, env={"TZDIR": tmp_path / "none"}).expect(1).stderr
    assert "install tzdata" in said


def test_the_demo_upgrades_its_fleet_and_halts_a_bad_driver(controller, tmp_path):
    env = {
        "LOCKSTEP_CONFIG": controller.config,
        "LOCKSTEP_BUILD": BIN.parent,
        "DEMO_JOB_LENGTH": "1s",
    }
    try:
        shown = run(CHECKOUT / "deploy/demo", tmp_path, env=env, deadline=600).expect(0).stdout
    finally:
        os.kill(int((tmp_path / "demo.pid").read_text()), signal.SIGKILL)
    assert "drain and reboot: sim[01-12]" in shown
    assert "is complete: 12 done" in shown and "halted: the canary sim01 failed" in shown
    assert {node["facts"]["driver"] for node in controller.nodes().values()} == {"580.95.05"}
