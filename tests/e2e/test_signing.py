"""Nodes that pin their publishers, and a controller that may have been stolen."""

import contextlib
import hashlib
import sqlite3

import pytest

from support.programs import lockstep, run
from support.waiting import wait_until

PINS = "/etc/lockstep/publishers"


def manifest(text, more=""):
    return f"name: site\nmode: enforce\nfiles:\n  /etc/motd: {{content: {text}}}\n{more}"


def make_key(folder, name):
    lockstep("publisher", "create", name, cwd=folder).expect(0)
    return folder / f"{name}.key"


def rejection(controller):
    return wait_until(lambda: controller.nodes()["gpu-01"]["rejection"], "a rejection")


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path, "release")


@pytest.fixture
def agent(controller, new_agent, key):
    agent = new_agent("gpu-01")
    agent.root.write(f"{PINS}/release.pem", key.with_suffix(".pem").read_text())
    controller.wait_connected(agent.start().name)
    controller.publish(manifest("first"), "--sign", key, "--wait").expect(0)
    return agent


def test_a_key_is_private_and_never_overwritten(key):
    assert key.stat().st_mode & 0o777 == 0o600
    before = key.read_text()
    assert "exists" in lockstep("publisher", "create", "release", cwd=key.parent).expect(1).stderr
    assert key.read_text() == before


def test_what_is_unsigned_is_refused_until_it_is_signed(controller, agent, key):
    unsigned = controller.publish(manifest("second"), "--wait").expect(2)
    assert "publishers are pinned on gpu-01" in unsigned.stderr
    assert "is not signed" in rejection(controller)
    assert controller.nodes()["gpu-01"]["state"] != "ok"
    assert agent.root.read("/etc/motd") == "first"

    controller.publish(manifest("second"), "--sign", key, "--wait").expect(0)
    assert agent.root.read("/etc/motd") == "second"


def test_a_key_from_openssl_serves_once_it_is_pinned(controller, agent, tmp_path):
    other = tmp_path / "other.key"
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", other).expect(0)
    controller.publish(manifest("second"), "--sign", other, "--wait").expect(2)
    assert f"is not in {PINS}" in rejection(controller)

    pin = run("openssl", "pkey", "-in", other, "-pubout").expect(0).stdout
    agent.root.write(f"{PINS}/other", pin.replace("\n", "\r\n"))
    controller.publish(manifest("third"), "--sign", other, "--wait").expect(0)


def alter_revision(database, old, new):
    """As a thief would: every digest that leads to the altered layer is put right."""
    renamed = {}
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        for changes in [{old: new}, renamed]:  # the layer, and then its index
            for before, after in list(changes.items()):
                found = "SELECT digest, data FROM blobs WHERE instr(data, ?)"
                for digest, data in connection.execute(found, [before]).fetchall():
                    data = data.replace(before, after)
                    fresh = hashlib.sha256(data).hexdigest()
                    was = digest if isinstance(digest, bytes) else digest.encode()
                    renamed[was] = fresh.encode()
                    fresh = fresh.encode() if isinstance(digest, bytes) else fresh
                    edit = "UPDATE blobs SET digest = ?, data = ? WHERE digest = ?"
                    connection.execute(edit, [fresh, data, digest])
        before, after = list(renamed.items())[-1]
        # A statement's first field is its revision, and its second the fleet. That stays as signed.
        statement = b"\x0a\x40" + before + b"\x12\x20"
        for table in ("fleet", "nodes"):
            for (record,) in connection.execute(f"SELECT record FROM {table}").fetchall():
                parts = (part.replace(before, after) for part in record.split(statement))
                edit = f"UPDATE {table} SET record = ? WHERE record = ?"
                connection.execute(edit, [statement.join(parts), record])


def test_a_revision_altered_in_the_database_is_refused(controller, new_agent, agent, key):
    trusting = new_agent("gpu-02").start()
    controller.wait_connected("gpu-02")
    agent.stop()
    trusting.stop()
    controller.publish(manifest("honest"), "--sign", key, "--now").expect(0)
    controller.stop()
    alter_revision(controller.data_dir / "lockstep.db", b"honest", b"stolen")
    controller.start()
    agent.start()
    trusting.start()

    wait_until(lambda: trusting.root.read("/etc/motd") == "stolen", "the theft to work elsewhere")
    assert "not the one that was signed" in rejection(controller)
    agent.root.write("/etc/motd", "edited")
    wait_until(lambda: agent.root.read("/etc/motd") == "first", "it to keep to what it had")


def test_an_old_revision_comes_back_only_if_it_is_signed_again(controller, agent, key):
    first = controller.cli("revisions", "-o", "json").json["revisions"][0]["revision"]
    controller.publish(manifest("second"), "--sign", key, "--wait").expect(0)
    third = controller.publish(manifest("third"), "--sign", key, "--wait").expect(0)
    assert "lets nodes go back to" in third.stderr and first[:12] not in third.stderr

    controller.cli("rollback", first, "--yes", "--wait").expect(2)
    assert "yet it has had one of" in rejection(controller)
    assert "name the revision" in controller.cli("rollback", "--sign", key).expect(1).stderr
    controller.cli("rollback", first, "--yes", "--wait", "--sign", key).expect(0)
    assert agent.root.read("/etc/motd") == "first"


def test_the_last_rollout_can_be_taken_back_with_no_key(controller, agent, key):
    controller.publish(manifest("second"), "--sign", key, "--wait").expect(0)
    controller.cli("rollback", "--yes", "--wait").expect(0)
    assert agent.root.read("/etc/motd") == "first"


def test_a_rollback_signs_nothing_that_the_key_had_not_signed(controller, agent, key):
    theirs = controller.publish(manifest("theirs"), "-o", "json").expect(0).json["revision"]
    controller.publish(manifest("second"), "--sign", key, "--wait").expect(0)
    refusal = controller.cli("rollback", theirs, "--yes", "--sign", key).expect(1)
    assert "publish it from its files" in refusal.stderr


def test_a_dry_run_is_answered_only_if_it_is_signed(controller, agent, key):
    assert "is not signed" in controller.publish(manifest("second"), "--dry-run").stdout
    signed = controller.publish(manifest("second"), "--dry-run", "--sign", key).expect(0)
    assert "write /etc/motd" in signed.stdout


def test_a_secret_needs_a_signature_too(controller, agent, key):
    controller.cli("secret", "set", "munge", "--sign", key, stdin="honest").expect(0)
    controller.publish(
        manifest("first", "  /etc/key: {secret: munge}\n"), "--sign", key, "--wait"
    ).expect(0)

    assert "will reject it" in controller.cli("secret", "set", "munge", stdin="stolen").stderr
    assert "none of them signed the secret" in rejection(controller)
    assert agent.root.read("/etc/key") == "honest"
    controller.cli("secret", "set", "munge", "--sign", key, stdin="newer").expect(0)
    wait_until(lambda: agent.root.read("/etc/key") == "newer", "the signed value")
