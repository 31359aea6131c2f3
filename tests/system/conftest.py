import contextlib
import shutil

import pytest

from beds.guest import Guest
from beds.image import Image
from beds.network import HOST_ADDRESS, running_network
from beds.node import Node
from beds.platforms import Platform
from beds.repository import Repository, SigningKey, WebServer
from beds.rpm import RpmKey
from support.browser import Browser
from support.fixtures import *  # noqa: F401, F403
from support.fleet import Controller
from support.needs import require
from support.postgresql import Postgresql, find_programs
from support.programs import CHECKOUT, program


@pytest.fixture(scope="session")
def key():
    made = SigningKey()
    yield made
    made.close()


@pytest.fixture
def image(root_user, tmp_path, key):
    made = Image(tmp_path, key)
    yield made
    shutil.rmtree(made.path)


@pytest.fixture(scope="session")
def packagers_key():
    with contextlib.closing(RpmKey()) as key:
        yield key


@pytest.fixture
def platform(root_user, tmp_path, packagers_key):
    yield lambda system, origin: Platform(tmp_path, packagers_key, system, origin)
    shutil.rmtree(tmp_path / "image", ignore_errors=True)


@pytest.fixture(scope="session")
def network(root_user, tmp_path_factory):
    with running_network(tmp_path_factory.mktemp("network") / "log") as made:
        yield made


@pytest.fixture(scope="session")
def booted_guest(network, tmp_path_factory):
    names = ("lockstep", "lockstep-agent", "lockstep-controller")
    files = {f"/usr/bin/{name}": program(name) for name in names}
    for unit in (CHECKOUT / "deploy/systemd").iterdir():
        files[f"/usr/lib/systemd/system/{unit.name}"] = unit
    files["/usr/lib/sysusers.d/lockstep.conf"] = (
        CHECKOUT / "deploy/sysusers/lockstep-controller.conf"
    )
    made = Guest(tmp_path_factory.mktemp("guest"), network)
    try:
        made.boot(files)
        made.sh("systemd-sysusers")
        made.save()
        yield made
    finally:
        made.kill()


@pytest.fixture
def guest(booted_guest):
    """Freshly booted, with Lockstep installed and not started."""
    booted_guest.restore()
    yield booted_guest
    # pytest shows this only if the test failed.
    print(booted_guest.run("journalctl --no-hostname --lines=150"))


@pytest.fixture
def node(guest, network, key, daemons, tmp_path):
    """Not yet enrolled."""
    controller = Controller(tmp_path / "controller", HOST_ADDRESS, network.enter)
    server = WebServer(tmp_path / "repository.log", HOST_ADDRESS)
    daemons += [controller, server]
    repository = Repository(tmp_path / "repository", key)
    server.serve(repository.folder, network.enter)
    return Node(guest, controller.start(), repository, server.url)


@pytest.fixture(scope="module")
def running_browser(tmp_path_factory):
    with contextlib.closing(Browser(tmp_path_factory.mktemp("browser"))) as made:
        yield made


@pytest.fixture
def browser(running_browser):
    """Chromium, on a blank page."""
    yield running_browser
    running_browser.reset()


@pytest.fixture(scope="module")
def postgresql(tmp_path_factory):
    programs = find_programs()
    require(programs is not None, "PostgreSQL: run deploy/install-dependencies system")
    with contextlib.closing(Postgresql(tmp_path_factory.mktemp("db") / "log", programs)) as made:
        yield made.start()
