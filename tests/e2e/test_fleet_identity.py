"""Enrolment, roles, revocation, renewal, clocks and clones."""

import json
import re
import shutil
import socket
import ssl
import stat
import struct

import pytest
from support.fleet import Controller
from support.programs import DEADLINE, program, run
from support.waiting import wait_until

MANIFEST = "name: base\nmode: enforce\nfiles:\n  /etc/motd: {content: hello}\n"
PEM = re.compile(r"-----BEGIN [A-Z ]+-----\n.*?-----END [A-Z ]+-----\n", re.DOTALL)
TIME = r"\d{4}-\d\d-\d\dT[\d:]{8}Z"


def faketime(offset):
    return ["faketime", "--exclude-monotonic", "-m", "-f", offset]


def pems(path):
    """The authority, the certificate and the key, of an identity or a configuration."""
    return PEM.findall(path.read_text("latin-1").replace("\n  ", "\n"))


def kinds(controller, node):
    return [event["kind"] for event in controller.cli("history", node, "-o", "json").json["events"]]


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def call(controller, method, request=b"", holder=None):
    """The status and the reply of one gRPC call, made with the key in the file `holder`.

    It speaks just enough HTTP/2, which Python's library lacks.
    """
    tls = ssl.create_default_context(cafile=controller.ca)
    tls.set_alpn_protocols(["h2"])
    if holder:
        (controller.folder / "client.pem").write_text("".join(pems(holder)[1:]))
        tls.load_cert_chain(controller.folder / "client.pem")
    name = "controller.lockstep.invalid"
    fields = {":method": "POST", ":scheme": "https", ":path": f"/{method}", ":authority": name}
    fields |= {"content-type": "application/grpc", "te": "trailers"}
    block = "".join(f"\0{len(key):c}{key}{len(value):c}{value}" for key, value in fields.items())
    data, headers, settings, end_stream, end_headers = 0, 1, 4, 1, 4

    plain = socket.create_connection(("127.0.0.1", controller.port), DEADLINE)
    with tls.wrap_socket(plain, server_hostname=name) as link, link.makefile("rb") as answer:
        link.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + frame(settings, 0, 0)
            + frame(headers, end_headers, 1, block.encode())
            + frame(data, end_stream, 1, struct.pack(">BI", 0, len(request)) + request)
        )
        reply = b""
        while head := answer.read(9):
            payload = answer.read(int.from_bytes(head[:3], "big"))
            if head[3] == data:
                reply += payload
            if head[3] == headers and (status := re.search(rb"(?s)grpc-status.(\d+)", payload)):
                return int(status[1]), reply[5:]
    raise AssertionError(f"{method} ended with no status")


@pytest.fixture
def enrolled(controller, new_agent):
    agent = new_agent("gpu-01", "--label", "role=training").start()
    controller.wait_connected("gpu-01")
    return agent


@pytest.fixture
def other_controller(tmp_path, daemons):
    daemons.append(Controller(tmp_path / "other"))
    return daemons[-1]


def test_keys_are_private_and_stay_where_they_were_made(controller, enrolled):
    files = [*controller.data_dir.rglob("*"), *enrolled.state_dir.rglob("*")]
    holders = [path for path in files if path.is_file() and b"PRIVATE KEY" in path.read_bytes()]
    assert sorted(path.name for path in holders) == ["admin.yaml", "ca.key", "identity"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in holders} == {0o600}


def test_a_hopeless_token_ends_the_agent_with_the_cause(controller, new_agent, enrolled):
    def refusal(token):
        agent = new_agent("gpu-02", token=token).start()
        assert agent.wait() == 1
        assert "lockstep token create" in agent.log and token not in agent.log
        return agent.log

    assert "not a Lockstep token" in refusal("hello-there")
    assert "cut short" in refusal(controller.token("gpu-02")[:-12])
    assert "already used" in refusal(enrolled.join_file.read_text().strip())

    revoked = controller.token("gpu-02")
    controller.cli("token", "revoke", revoked).expect(0)
    assert "revoked" in refusal(revoked)

    brief = controller.token("gpu-02", "--ttl", "1s")
    wait_until(lambda: "expired" in controller.cli("token", "list", "--all").stdout, "expiry")
    assert "expired at" in refusal(brief)
    assert list(controller.nodes()) == ["gpu-01"]


def test_a_token_is_not_sent_to_another_controller(controller, new_agent, other_controller):
    agent = new_agent("gpu-01")
    controller.stop()
    other_controller.port, other_controller.address = controller.port, controller.address
    other_controller.start()
    assert agent.start().wait() == 1
    assert "fingerprint" in agent.log
    assert "did not enrol" not in other_controller.log


def test_a_node_that_is_named_late_does_not_enrol_as_localhost(controller, new_agent):
    token = controller.cli("token", "create", "--uses", 1).expect(0).stdout
    agent = new_agent("gpu-01", token=token)
    agent.root.write("/etc/hostname", "localhost.localdomain\n")
    agent.start().wait_for_log("still called localhost.localdomain")
    agent.root.write("/etc/hostname", "gpu-01\n")
    controller.wait_connected("gpu-01")
    assert list(controller.nodes()) == ["gpu-01"]


def test_an_image_token_names_a_node_by_its_hostname(controller, new_agent):
    token = controller.cli("token", "create", "--uses", 2, "--label", "rack=r7").expect(0).stdout
    assert token.count("\n") == 1
    for hostname in ("gpu-01", "gpu-02"):
        [listed] = controller.cli("token", "list", "-o", "json").json["tokens"]
        assert listed["used"] == len(controller.nodes())
        agent = new_agent(hostname, token=token)
        agent.root.write("/etc/hostname", hostname + "\n")
        controller.wait_connected(agent.start().name)
        assert controller.nodes()[hostname]["labels"] == {"rack": "r7"}
    assert new_agent("gpu-03", token=token).start().wait() == 1


def test_an_agent_waits_for_its_controller_and_ignores_proxies(controller, new_agent):
    agent = new_agent("gpu-01")
    controller.stop()
    # Were it obeyed, the controller would be asked to act as a proxy, and would refuse.
    proxy = f"http://{controller.address}"
    agent.start(env={"grpc_proxy": proxy, "https_proxy": proxy, "http_proxy": proxy})
    agent.wait_for_log("cannot reach the controller")
    controller.start()
    controller.wait_connected("gpu-01")
    assert agent.stop() == 0


def test_a_node_can_do_nothing_of_an_operators(controller, enrolled, manifests, tmp_path):
    authority, certificate, key = pems(enrolled.state_dir / "identity")
    config = tmp_path / "node.yaml"
    fields = {"authority": authority, "certificate": certificate, "key": key}
    config.write_text(json.dumps({"addresses": [controller.address], **fields}))
    manifests.write("site.yaml", MANIFEST)
    for command in (["publish", manifests.path, "--yes"], ["nodes"], ["label", "gpu-01", "a=b"]):
        assert "role node" in controller.cli(*command, config=config).expect(1).stderr


def test_each_service_demands_its_role(controller, enrolled):
    ok, denied, unauthenticated = 0, 7, 16
    node = enrolled.state_dir / "identity"
    renew, list_nodes = "lockstep.v1.Agents/Renew", "lockstep.v1.Operators/ListNodes"
    assert call(controller, renew, holder=node)[0] == ok
    assert call(controller, renew, holder=controller.config)[0] == denied
    assert call(controller, "lockstep.v1.Agents/Connect", holder=controller.config)[0] == denied
    assert call(controller, list_nodes, holder=controller.config)[0] == ok
    for method in (renew, list_nodes, "lockstep.v1.Operators/Publish"):
        assert call(controller, method)[0] == unauthenticated


def test_health_and_reflection(controller):
    assert call(controller, "grpc.health.v1.Health/Check") == (0, b"\x08\x01")  # SERVING
    list_services = b"\x3a\x00"
    method = "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    assert b"lockstep.v1.Operators" in call(controller, method, list_services)[1]


def test_a_read_only_credential_reads_until_it_is_revoked(
    controller, enrolled, manifests, tmp_path
):
    config = tmp_path / "viewer.yaml"
    create = ["credential", "create", "viewer", "--role", "read-only"]
    controller.cli(*create, "--output", config).expect(0)
    assert stat.S_IMODE(config.stat().st_mode) == 0o600
    manifests.write("site.yaml", MANIFEST)
    for command in (["nodes"], ["drift"], ["history"], ["explain", "--node", "gpu-01"]):
        controller.cli(*command, config=config).expect(0)
    for command in (
        ["publish", manifests.path, "--yes"],
        ["publish", manifests.path, "--dry-run"],
        ["label", "gpu-01", "a=b"],
        ["node", "remove", "gpu-01"],
        ["token", "create", "--node", "gpu-02"],
        ["token", "list"],
        ["token", "revoke", "0"],
        ["credential", "create", "boss", "--role", "operator"],
        ["credential", "list"],
        ["credential", "revoke", "admin"],
    ):
        assert "role read-only" in controller.cli(*command, config=config).expect(1).stderr

    controller.cli("credential", "revoke", "viewer").expect(0)
    assert "revoked" in controller.cli("nodes", config=config).expect(1).stderr


def test_history_names_the_operator(controller, tmp_path):
    config = tmp_path / "ana.yaml"
    config.write_text(controller.cli("credential", "create", "ana", "--role", "operator").stdout)
    controller.cli("token", "create", "--node", "gpu-01", config=config).expect(0)
    [event] = controller.cli("history", "--limit", 1, "-o", "json").json["events"]
    assert (event["kind"], event["actor"]) == ("token-created", "ana")


def test_a_restart_keeps_the_administrator_unless_it_was_revoked(controller):
    first = controller.config.read_text()
    controller.restart()
    controller.cli("credential", "revoke", "admin").expect(0)
    assert controller.config.read_text() == first
    controller.cli("nodes").expect(1)
    controller.restart()
    wait_until(lambda: controller.config.read_text() != first, "a new admin.yaml")
    controller.cli("nodes").expect(0)


def test_removal_closes_the_stream_and_a_fresh_token_brings_the_node_back(controller, enrolled):
    controller.publish(MANIFEST, "--wait").expect(0)
    controller.cli("node", "remove", "gpu-01").expect(0)
    enrolled.wait_for_log("was revoked")
    assert controller.nodes() == {}
    assert call(controller, "lockstep.v1.Agents/Renew", b"", enrolled.state_dir / "identity")[0]

    enrolled.give_token(controller.token("gpu-01"))
    controller.wait_connected("gpu-01")
    controller.wait_for_result("gpu-01", "files[/etc/motd]", "ok")
    assert kinds(controller, "gpu-01").count("enrolled") == 2


def test_a_certificate_renews_itself_on_an_open_stream(controller, new_agent):
    controller.restart("--node-certificate-lifetime", "10s")
    agent = new_agent("gpu-01").start()
    controller.wait_connected("gpu-01")
    agent.wait_for_log("renewed this node's certificate")
    assert agent.log.count("connected to the controller") == 1


def test_a_renewed_certificate_outlasts_the_first(controller, enrolled):
    enrolled.kill()
    controller.restart(prefix=faketime("+20d"))
    enrolled.start(prefix=faketime("+20d")).wait_for_log("renewed this node's certificate")
    enrolled.kill()
    controller.restart(prefix=faketime("+45d"))
    controller.wait_connected(enrolled.start(prefix=faketime("+45d")).name)


def test_case_26_a_slow_clock_still_enrols(controller, new_agent):
    agent = new_agent("gpu-01").start(prefix=faketime("-4m"))
    controller.wait_connected("gpu-01")
    controller.publish(MANIFEST, "--wait").expect(0)
    agent.wait_for_log("the controller's says")


def test_case_26_a_wrong_clock_is_shown_beside_the_controllers(controller, new_agent):
    agent = new_agent("gpu-01").start(prefix=faketime("-400d"))
    agent.wait_for_log("certificates cannot be verified")
    clocks = re.search(f"clock says ({TIME}), and the controller's says ({TIME})", agent.log)
    assert clocks and clocks[1][:4] < clocks[2][:4]
    assert agent.running

    agent.kill()
    controller.wait_connected(agent.start().name)


def test_case_26_a_node_that_was_off_for_45_days_enrols_again(controller, enrolled):
    controller.publish(MANIFEST, "--wait").expect(0)
    enrolled.kill()
    controller.restart(prefix=faketime("+45d"))
    enrolled.start(prefix=faketime("+45d"))
    enrolled.wait_for_log("--node gpu-01 --replace")
    assert re.search(f"expired at {TIME}", enrolled.log)
    assert controller.nodes()["gpu-01"]["state"] == "stale"

    enrolled.give_token(controller.token("gpu-01", "--replace"))
    wait_until(lambda: controller.nodes()["gpu-01"]["state"] == "ok", "the node to return")
    assert controller.nodes()["gpu-01"]["labels"] == {"role": "training"}
    history = kinds(controller, "gpu-01")
    assert history.index("repair") < history.index("replaced")


def test_case_27_a_shared_machine_id_merges_nothing(controller, new_agent):
    for name in ("gpu-01", "gpu-02"):
        agent = new_agent(name)
        agent.root.write("/etc/machine-id", "5f0c6a1e9b7d4c32a8e1d0f4b6c29e73\n")
        controller.wait_connected(agent.start().name)
    controller.publish(MANIFEST, "--wait").expect(0)
    assert [node["state"] for node in controller.nodes().values()] == ["ok", "ok"]


def test_case_27_a_cloned_key_is_flagged(controller, new_agent):
    original, clone = new_agent("gpu-01"), new_agent("clone", token="none")
    original.root.write("/proc/sys/kernel/random/boot_id", "boot-of-the-original\n")
    clone.root.write("/proc/sys/kernel/random/boot_id", "boot-of-the-clone\n")
    controller.wait_connected(original.start().name)
    controller.publish(MANIFEST, "--wait").expect(0)
    clone.state_dir.mkdir(0o700)
    shutil.copy(original.state_dir / "identity", clone.state_dir)
    clone.start()

    original.wait_for_log("two live agents")
    node = controller.nodes()["gpu-01"]
    assert node["contested"] and node["state"] != "ok"
    shown = controller.cli("drift").expect(3).stdout
    assert "boot-of-the-original" in shown and "boot-of-the-clone" in shown
    assert kinds(controller, "gpu-01").count("agent-started") == 2

    original.give_token(controller.token("gpu-01", "--replace"))
    clone.wait_for_log("was revoked")
    clone.give_token(controller.token("gpu-02"))
    both_ok = ["ok", "ok"]
    wait_until(lambda: [n["state"] for n in controller.nodes().values()] == both_ok, "two nodes")


def test_a_node_that_was_never_refused_still_takes_a_replacing_token(controller, new_agent):
    agent = new_agent("gpu-01").start()
    controller.wait_connected("gpu-01")
    agent.kill()
    agent.give_token(controller.token("gpu-01", "--replace"))
    agent.start()
    wait_until(lambda: "replaced" in kinds(controller, "gpu-01"), "the new key")


def test_a_damaged_identity_stops_no_repairs(controller, new_agent):
    agent = new_agent("gpu-01").start()
    controller.wait_connected("gpu-01")
    manifest = "{name: a, mode: enforce, files: {/etc/motd: {content: ours}}}"
    controller.publish(manifest, "--wait").expect(0)
    agent.kill()
    (agent.state_dir / "identity").write_text("junk")
    agent.start().wait_for_log("with --replace")
    agent.root.write("/etc/motd", "theirs")
    wait_until(lambda: agent.root.read("/etc/motd") == "ours", "the repair")


def test_one_controller_for_each_port_and_data_directory(controller, other_controller, tmp_path):
    def start(data_dir, address):
        return run(program("lockstep-controller"), "--data-dir", data_dir, "--listen", address)

    assert "cannot listen" in start(tmp_path / "second", controller.address).expect(1).stderr
    assert str(controller.data_dir) in start(controller.data_dir, "127.0.0.1:0").expect(1).stderr

    other_controller.spawn(
        [program("lockstep-controller"), "--data-dir", other_controller.data_dir]
        + ["--listen", "127.0.0.1:0"]
    )
    other_controller.wait_for_log("listening on 127.0.0.1:")
    other_controller.cli("nodes").expect(0)
