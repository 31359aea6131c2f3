"""Snippets, images, and nodes that are replaced or have no disk."""

import hashlib
import shutil

import pytest
import yaml

from support.programs import lockstep, run
from support.waiting import wait_until

MANIFEST = "name: site\nmode: enforce\nfiles: {/etc/motd: {content: hello}}\n"


def kinds(controller):
    events = controller.cli("history", "gpu-01", "-o", "json").json["events"]
    return [event["kind"] for event in events]


def script_of(form, snippet):
    if form == "cloud-init":
        assert snippet.startswith("#cloud-config\n")
        return yaml.safe_load(snippet)["write_files"][0]["content"]
    if form == "kickstart":
        assert snippet.startswith("%post") and snippet.endswith("\n%end\n")
        return "\n".join(snippet.splitlines()[1:-1])
    return snippet


def run_script(script, root, *stand_ins):
    """On a scratch tree, with programs that only note their arguments."""
    for name in (*stand_ins, "systemctl"):
        root.write(f"/bin/{name}", f'#!/bin/sh\necho {name} "$@" >>calls\n', 0o755)
    for name in ("cat", "mkdir", "mktemp", "sha256sum"):
        (root / "bin" / name).symlink_to(shutil.which(name))
    script = script.replace("/etc/lockstep", "etc/lockstep")
    env = {"PATH": root / "bin", "TMPDIR": root.path}
    return run("/bin/sh", stdin=script, cwd=root.path, env=env)


@pytest.mark.parametrize("form", ["cloud-init", "kickstart", "shell"])
def test_a_snippet_installs_pins_and_enrols(controller, new_agent, root, tmp_path, form):
    lockstep("publisher", "create", "release", cwd=tmp_path).expect(0)
    hostile = "/srv/it's $(touch pwned) `id`.rpm"
    options = ("--format", form, "--package", hostile, "--publisher", tmp_path / "release.pem")
    script = script_of(form, controller.token("gpu-01", *options) + "\n")

    run_script(script, root, "rpm").expect(0)

    calls = root.read("/calls").splitlines()
    assert calls[0] == f"rpm --upgrade {hostile}" and calls[1].startswith("systemctl enable")
    assert len(calls) == (2 if form == "kickstart" else 3)
    [pin] = (root / "etc/lockstep/publishers").iterdir()
    assert pin.read_text() == (tmp_path / "release.pem").read_text()
    assert root.mode("/etc/lockstep/join-token") == 0o600
    new_agent("gpu-01", token=root.read("/etc/lockstep/join-token")).start()
    controller.wait_connected("gpu-01")


@pytest.mark.parametrize("manager", ["apt-get", "dnf"])
def test_a_snippet_takes_the_agent_from_the_nodes_repositories(controller, root, manager):
    run_script(controller.token("gpu-01", "--format", "shell"), root, manager).expect(0)
    installation = root.read("/calls").splitlines()[-3].split()
    assert installation[0] == manager and "install" in installation
    assert installation[-1] == "lockstep-agent"


@pytest.mark.parametrize("served, installs", [("the agent", True), ("another", False)])
def test_a_snippet_installs_only_the_rpm_with_its_digest(controller, root, served, installs):
    digest = hashlib.sha256(b"the agent").hexdigest()
    options = ("--package", "http://mirror.example/a.rpm", "--package-sha256", digest)
    # Its last argument is the file to write.
    root.write("/bin/curl", f'#!/bin/sh\nfor file; do :; done\nprintf "{served}" >"$file"\n', 0o755)
    root.write("/calls", "")
    outcome = run_script(controller.token("gpu-01", "--format", "shell", *options), root, "rpm")
    assert (outcome.code == 0) == installs
    assert root.read("/calls").startswith("rpm --upgrade") == installs


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--package /a.deb", "add --format"),
        ("--format shell --package http://mirror/a.deb", "add --package-sha256"),
        ("--format shell --package a.tar", ".deb or an .rpm"),
        ("--format shell --package /a.deb --package-sha256 abc", "sha256sum"),
        ("--format shell --publisher /etc/passwd", "no Ed25519 public key"),
        ("--diskless", "a token of its own"),
    ],
)
def test_a_mistake_makes_no_token(controller, options, cause):
    assert cause in controller.cli("token", "create", "--uses", 2, *options.split()).stderr
    assert controller.cli("token", "list", "--all", "-o", "json").json["tokens"] == []


def test_an_image_gets_no_identity_and_may_carry_none(controller, new_agent, root, manifests):
    manifest = manifests.write("site.yaml", MANIFEST)
    lockstep("apply", manifest, "--root", root.path, "--yes").expect(0)
    assert not (root / "/var/lib/lockstep/agent").exists()

    agent = new_agent("gpu-01").start()
    controller.wait_connected("gpu-01")
    agent.stop()
    shutil.copytree(agent.state_dir, root / "/var/lib/lockstep/agent")
    assert "identity" in lockstep("apply", manifest, "--root", root.path, "--yes").expect(1).stderr


def test_a_replacement_takes_over_the_name_the_history_and_the_bmc(controller, new_agent):
    old = new_agent("gpu-01", "--label", "rack=r7").start()
    controller.wait_connected("gpu-01")
    controller.publish(MANIFEST, "--wait").expect(0)
    login = controller.data_dir / "bmc/site"
    login.parent.mkdir(exist_ok=True)
    login.touch(0o600)
    login.write_text("user=a\npassword=b\n")
    url = f"https://{controller.address}"  # which is ours, and no BMC
    controller.cli("bmc", "set", "gpu-01", "--url", url, "--credential", "site").expect(0)
    before = kinds(controller)

    new = new_agent("gpu-01", "--replace").start()
    wait_until(lambda: new.root.read("/etc/motd") == "hello", "the new machine to converge")
    old.wait_for_log("revoked")
    assert controller.nodes()["gpu-01"]["labels"] == {"rack": "r7"}
    assert kinds(controller)[: len(before)] == before
    assert controller.cli("bmc", "list", "-o", "json").json["bmcs"][0]["url"] == url


@pytest.fixture
def boot(controller, new_agent):
    """Starts the diskless gpu-01 from its image, with nothing but its token."""
    token = controller.token("gpu-01", "--diskless", "--label", "rack=r7")

    def start():
        agent = new_agent("gpu-01", token=token)
        agent.root.add({"/proc/cmdline": "quiet\n", "/proc/sys/kernel/osrelease": "6.1.0-1\n"})
        return agent.start()

    return start


def test_a_diskless_node_enrols_again_at_each_boot(controller, boot):
    controller.publish(MANIFEST).expect(0)
    for _ in range(3):
        agent = boot()
        wait_until(lambda: agent.root.read("/etc/motd") == "hello", "it to converge")
        wait_until(lambda: controller.nodes()["gpu-01"]["state"] == "ok", "it to be in order")
        agent.kill()
    assert kinds(controller).count("enrolled") == 3
    assert controller.nodes()["gpu-01"]["labels"] == {"rack": "r7"}

    controller.cli("node", "remove", "gpu-01").expect(0)
    refused = boot()
    assert refused.wait() == 1 and "ended when its node was removed" in refused.log


def test_two_machines_with_one_diskless_token_are_flagged(controller, boot):
    boot()
    controller.wait_connected("gpu-01")
    boot()
    wait_until(lambda: controller.nodes()["gpu-01"]["contested"], "the flag")
    assert "share the diskless token" in controller.cli("nodes").stdout


def test_drift_that_needs_a_reboot_says_to_rebuild_the_image(controller, boot):
    agent = boot()
    controller.wait_connected("gpu-01")
    settings = "name: site\nmode: enforce\nkernel: {version: %s, args: [%s]}\n"
    controller.publish(settings % ("6.1", "quiet"), "--wait").expect(0)
    before = agent.root.snapshot()

    controller.publish(settings % ("6.8", "iommu=pt")).expect(0)
    for setting in ("kernel.version", "kernel.args"):
        detail = controller.wait_for_result("gpu-01", setting, "blocked")["detail"]
        assert "rebuild its image" in detail
    assert agent.root.snapshot() == before
