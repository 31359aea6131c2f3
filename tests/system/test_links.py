"""A user who can write to a managed directory cannot turn root against another file."""

import os
import threading

import pytest

from support.needs import needs_root
from support.programs import lockstep
from support.tree import Link, describe

pytestmark = needs_root

USER = 1500
SHADOW = "root:hunter2\n"


@pytest.fixture
def run(root, manifests):
    root.write("/etc/shadow", SHADOW, 0o600)
    root.add({"/home/ada": None, "/shared": None, "/team": None})
    os.chown(root / "/home/ada", USER, USER)
    os.chown(root / "/team", 0, USER)
    (root / "/team").chmod(0o775)
    (root / "/shared").chmod(0o1777)
    manifests.write("secrets/key", "secret")
    before = describe(root / "/etc/shadow")

    def local(command, settings):
        manifest = manifests.write("m.yaml", f"{{name: m, {settings}}}")
        options = ["--yes", "--allow", "restart"] if command == "apply" else []
        options += ["--root", root.path, "--secrets", manifests / "secrets", "-o", "json"]
        outcome = lockstep(command, manifest, *options)
        assert describe(root / "/etc/shadow") == before and "hunter2" not in repr(outcome)
        copies = (root / "/var/lib/lockstep").rglob("*")
        assert not any(path.is_file() and b"hunter2" in path.read_bytes() for path in copies)
        return outcome

    return local


def plant(root, path, target, owner=USER):
    os.lchown(root.write(path, Link(target)), owner, owner)


@pytest.mark.parametrize("setting", ["{content: x}", "{mode: 666}", f"{{owner: {USER}}}", "absent"])
@pytest.mark.parametrize("folder, owner", [("/home/ada", USER), ("/shared", USER), ("/team", 0)])
def test_a_link_on_the_way_is_refused(root, run, folder, owner, setting):
    # In /team, the group can move root's own links about.
    plant(root, f"{folder}/app", "/etc", owner)
    outcome = run("apply", f"files: {{{folder}/app/shadow: {setting}}}").expect(2, 3)
    assert "which another user controls" in outcome.stdout


@pytest.mark.parametrize("setting", ["{content: x}", "{mode: 666}", "{state: directory}", "absent"])
def test_a_link_at_the_path_is_never_followed(root, run, setting):
    plant(root, "/home/ada/conf", "/etc/shadow")
    run("apply", f"files: {{/home/ada/conf: {setting}}}").expect(0, 2)


def test_a_hard_link_gives_no_mode_or_owner_away(root, run):
    os.link(root / "/etc/shadow", root / "/home/ada/conf")
    outcome = run("apply", f"files: {{/home/ada/conf: {{mode: 644, owner: {USER}}}}}").expect(2)
    assert "hard link" in outcome.stdout


def test_a_link_that_is_swapped_in_meanwhile_shows_nothing(root, run):
    done = threading.Event()

    def swap():
        while not done.is_set():
            root.write("/home/ada/next", "mine\n").rename(root / "/home/ada/conf")
            plant(root, "/home/ada/next", "/etc/shadow")
            (root / "/home/ada/next").rename(root / "/home/ada/conf")

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        for _ in range(100):
            run("check", "files: {/home/ada/conf: {content: x}}").expect(2, 3)
    finally:
        done.set()
        swapper.join()


def test_a_file_laid_in_the_way_of_a_secret_does_not_get_it(root, run):
    os.chown(root.write("/shared/key", "bait", 0o600), USER, USER)
    run("apply", "files: {/shared/key: {secret: key}}").expect(0)
    assert (root.read("/shared/key"), (root / "/shared/key").stat().st_uid) == ("secret", 0)


def test_a_secret_stays_with_the_owner_of_its_directory(root, run):
    os.chown(root.write("/home/ada/key", "old", 0o600), USER, USER)
    run("apply", "files: {/home/ada/key: {secret: key}}").expect(0)
    assert (root / "/home/ada/key").stat().st_uid == USER


def test_no_environment_is_made_where_a_users_link_leads(root, run):
    plant(root, "/home/ada/venv", "/etc/cron.d")
    settings = f"pytorch: {{/home/ada/venv: {{version: 2.3, build: cpu, owner: {USER}}}}}"
    assert "which another user controls" in run("apply", settings).expect(2).stdout
    assert not (root / "/etc/cron.d").exists()
