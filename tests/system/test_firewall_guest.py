"""The firewall under the real systemd, sshd, ufw and firewalld."""

import pytest

from beds.firewalls import (
    MEMBER,
    MEMBER6,
    STRANGER,
    STRANGER6,
    TARGET6,
    WITH_FIREWALLS,
    Visitors,
)
from beds.guest import Guest
from beds.network import TAP, running_network
from beds.node import NAME
from support.programs import CHECKOUT, program
from support.waiting import wait_until

APPLY = "apply --yes --allow restart"
MEMBERS = "/var/lib/lockstep/firewall/members"
CLUSTER = """
    firewall:
      confirm_within: 10m
      deny:
        telnet: {port: 23-24, protocol: [tcp, udp]}
      allow:
        ssh: {port: 22, from: members}
        ping.all: {protocol: icmp}
        fabric: {interface: "ib*"}
"""


@pytest.fixture(scope="module")
def network(root_user, tmp_path_factory):
    """Its own, since the usual guest holds the other's tap device."""
    with running_network(tmp_path_factory.mktemp("network") / "log") as made:
        yield made


@pytest.fixture(scope="module")
def booted_guest(network, tmp_path_factory):
    files = {f"/usr/bin/{name}": program(name) for name in ("lockstep", "lockstep-agent")}
    unit = "lockstep-agent.service"
    files[f"/usr/lib/systemd/system/{unit}"] = CHECKOUT / "deploy/systemd" / unit
    made = Guest(tmp_path_factory.mktemp("guest"), network, WITH_FIREWALLS)
    try:
        made.boot(files)
        made.sh(f"ip address add {TARGET6}/64 dev eth0 nodad")
        made.write(MEMBERS, f"{MEMBER}\n{MEMBER6}\n")
        made.save()
        yield made
    finally:
        made.kill()


@pytest.fixture
def visitors(network, guest):
    return Visitors(network, TAP)


def expect_members_only(visitors):
    for member, stranger in ((MEMBER, STRANGER), (MEMBER6, STRANGER6)):
        assert visitors.gets_in(member, 22)
        assert visitors.meets(stranger, 22) == "dropped"


def test_through_ufw(node, guest, visitors):
    guest.sh("ufw allow 22/tcp; ufw --force enable")
    theirs = guest.read("/etc/ufw/user.rules")
    before = guest.read("/etc/ufw/before.rules")
    assert visitors.gets_in(STRANGER, 22)

    assert node.local(APPLY, CLUSTER).states == {"firewall": "pending"}
    expect_members_only(visitors)
    assert guest.read("/etc/ufw/before.rules") == before
    guest.sh("lockstep confirm; ufw reload")
    assert "through ufw" in node.local("check", CLUSTER).expect(0).results["firewall"]["observed"]

    # That would leave the members to ufw's own rules, which may not let them in.
    assert node.local("apply --yes", "firewall: {default: accept}").states == {
        "firewall": "blocked"
    }

    guest.sh("iptables -F lockstep")
    assert visitors.gets_in(STRANGER, 22)
    assert len(node.local("apply --yes", CLUSTER).expect(0).json["changes"]) == 1
    expect_members_only(visitors)
    assert guest.read("/etc/ufw/user.rules") == theirs
    assert set(before.splitlines()) < set(guest.read("/etc/ufw/before.rules").splitlines())
    assert "lockstep" not in guest.sh("nft list tables")


def test_through_firewalld(node, guest, visitors):
    guest.sh("systemctl enable --now firewalld; firewall-cmd --add-port=5000/tcp")
    assert visitors.gets_in(STRANGER, 22)

    assert node.local(APPLY, CLUSTER).states == {"firewall": "pending"}
    expect_members_only(visitors)
    assert guest.read("/etc/firewalld/zones/public.xml") is None
    guest.sh("lockstep confirm")
    # A reload would have lost this port, which is not permanent.
    assert "5000" in guest.sh("nft list table inet firewalld")

    guest.sh("firewall-cmd --reload")
    result = node.local("check", CLUSTER).expect(0).results["firewall"]
    assert "through firewalld" in result["observed"]
    expect_members_only(visitors)
    assert "lockstep" not in guest.sh("nft list tables")

    guest.sh("nft flush ruleset")
    assert "flushed" in node.local("check", CLUSTER).expect(2).results["firewall"]["detail"]


def test_rules_that_cut_off_the_controller_undo_themselves(node, guest, visitors):
    # Untracked, as on many busy nodes, the controller's answers need a rule of their own.
    guest.sh(
        f"""nft 'add table ip raw
        add chain ip raw in {{ type filter hook prerouting priority raw; }}
        add rule ip raw in tcp sport {node.controller.port} notrack'"""
    )
    node.enrol()
    controller = "controller: {from: 192.0.2.1}"
    node.publish(f"firewall: {{allow: {{ssh: 22, {controller}}}, disruption: none}}")
    node.wait_for("firewall", "ok")
    confirmed = guest.sh("nft --stateless list table inet lockstep")

    settings = "firewall: {allow: {ssh: 22}, disruption: none, confirm_within: 30s}"
    node.controller.publish(f"name: site\nmode: enforce\n{settings}").expect(0)
    wait_until(
        lambda: "cannot confirm" in guest.sh("journalctl -u lockstep-agent"), "a failed connection"
    )
    assert "controller" not in guest.sh("nft list table inet lockstep")
    guest.sh("systemctl kill --signal=KILL lockstep-agent; systemctl stop lockstep-agent")
    wait_until(
        lambda: guest.sh("nft --stateless list table inet lockstep") == confirmed, "the undoing"
    )

    guest.sh("systemctl start lockstep-agent")
    node.controller.wait_connected(NAME)
    assert "were undone" in node.wait_for("firewall", "failed")["detail"]
    assert node.repairs()["firewall"] == 2


def test_confirmed_rules_are_loaded_at_boot_before_the_network(node, guest):
    assert node.local(APPLY, CLUSTER).states == {"firewall": "pending"}
    guest.sh("lockstep confirm")
    wider = CLUSTER + "        web: 8080\n"
    assert node.local("apply --yes", wider).states == {"firewall": "pending"}

    guest.sh("systemctl enable nftables")  # which flushes every table
    guest.reboot()
    assert guest.unit("lockstep-firewall", "ActiveState") == "active"
    loaded, network = (
        int(guest.unit(unit, "ActiveEnterTimestampMonotonic"))
        for unit in ("lockstep-firewall.service", "network-pre.target")
    )
    assert 0 < loaded <= network
    rules = guest.sh("nft --stateless list table inet lockstep")
    assert MEMBER in rules and "8080" not in rules
    assert rules == guest.read("/run/lockstep-firewall.listing").strip()
    assert node.local(APPLY, wider).states == {"firewall": "failed"}
    node.local("check", CLUSTER).expect(0)
