"""The fixtures of every suite. A failed test shows the logs of its daemons."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.bmc import Bmc, Certificate
from support.bmc_node import BmcNode
from support.daemon import Daemon
from support.fleet import Agent, Controller
from support.needs import require_root, require_shared
from support.programs import SHARED, Outcome, lockstep
from support.tree import Tree


@pytest.fixture(scope="session")
def root_user() -> None:
    require_root()


@pytest.fixture(scope="session")
def shared() -> Path:
    require_shared()
    return SHARED


@pytest.fixture
def root(tmp_path: Path) -> Tree:
    """An empty tree for --root."""
    return Tree(tmp_path / "root")


@pytest.fixture
def manifests(tmp_path: Path) -> Tree:
    return Tree(tmp_path / "manifests")


@pytest.fixture
def check(root: Tree, manifests: Tree) -> Callable[[str], Outcome]:
    """check("memlock: unlimited") audits `root`, as a machine that runs."""
    root.write("/proc/cmdline", "quiet\n")

    def run(settings: str) -> Outcome:
        manifest = manifests.write("m.yaml", f"{{name: m, {settings}}}")
        return lockstep("check", manifest, "--root", root.path, "-o", "json")

    return run


@pytest.fixture
def verdict(check: Callable[[str], Outcome]) -> Callable[[str], str]:
    """Gives "STATE: OBSERVED: DETAIL" of the one setting that it checks."""

    def of(settings: str) -> str:
        (result,) = check(settings).results.values()
        return f"{result['state']}: {result['observed']}: {result['detail']}"

    return of


@pytest.fixture
def daemons() -> Iterator[list[Daemon]]:
    """Those in this list are killed after the test."""
    started: list[Daemon] = []
    yield started
    for daemon in reversed(started):
        daemon.kill()


@pytest.fixture
def controller(tmp_path: Path, daemons: list[Daemon]) -> Controller:
    """Running, on loopback."""
    made = Controller(tmp_path / "controller")
    daemons.append(made)
    return made.start()


@pytest.fixture
def new_agent(
    tmp_path: Path, controller: Controller, daemons: list[Daemon]
) -> Callable[..., Agent]:
    """new_agent("gpu-01", "--label", "a=b") is not yet started, and holds a token made so."""

    def make(name: str, *token_arguments: str, token: str | None = None) -> Agent:
        if token is None:
            token = controller.token(name, *token_arguments)
        agent = Agent(tmp_path / f"{name}.{len(daemons)}", name, token)
        daemons.append(agent)
        return agent

    return make


@pytest.fixture
def bmc_node(shared: Path, root: Tree, manifests: Tree) -> Iterator[Callable[..., BmcNode]]:
    """bmc_node(DELL) is `root`, with a running BMC over that capture."""
    with ExitStack() as running:

        def make(capture: str, certificate: Certificate | None = None) -> BmcNode:
            return BmcNode(running.enter_context(Bmc(capture, certificate)), root, manifests)

        yield make


def pytest_exception_interact(
    node: pytest.Item | pytest.Collector, report: pytest.TestReport
) -> None:
    for daemon in getattr(node, "funcargs", {}).get("daemons", []):
        report.sections.append((str(daemon.log_file), daemon.log[-20000:]))
