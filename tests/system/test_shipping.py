"""What deploy/package makes, on machines that have never seen the checkout."""

import hashlib
import json
import re
import shutil
import tarfile
from dataclasses import dataclass

import pytest

from beds.guest import CLOUD_13, Guest
from beds.network import HOST_ADDRESS, Network
from beds.node import NAME, Node
from beds.repository import Repository, WebServer
from support.fleet import Controller
from support.programs import CHECKOUT, run
from support.waiting import wait_until

PROGRAMS = ("lockstep", "lockstep-agent", "lockstep-controller")
MOTD = "files: {/etc/motd: {content: Managed}}"


@pytest.fixture(scope="module")
def packages(root_user):
    run(CHECKOUT / "deploy/package", env={"HOME": CHECKOUT.home()}, deadline=1800).expect(0)
    return CHECKOUT / "build/packages"


def only(folder, pattern):
    [found] = folder.glob(pattern)
    return found


def add_next_release(deb, folder):
    """The same files, as version 99."""
    unpacked = folder.parent / deb.stem
    run("dpkg-deb", "--raw-extract", deb, unpacked).expect(0)
    control = unpacked / "DEBIAN/control"
    control.write_text(re.sub("(?m)^Version: .*", "Version: 99", control.read_text()))
    run("dpkg-deb", "-Znone", "--build", unpacked, folder).expect(0)


def test_the_tarball_and_cmake_install_the_same_working_files(packages, tmp_path):
    run("sha256sum", "--check", "SHA256SUMS", cwd=packages).expect(0)
    with tarfile.open(only(packages, "*.tar.gz")) as archive:
        archive.extractall(tmp_path / "unpacked")
    unpacked, installed = only(tmp_path / "unpacked", "*"), tmp_path / "installed"
    run("cmake", "--install", CHECKOUT / "build", "--prefix", installed).expect(0)

    def names(top):
        return {str(path.relative_to(top)) for path in top.rglob("*")}

    assert names(unpacked) == names(installed)
    assert names(unpacked) >= {
        "share/lockstep/catalog/compatibility.yaml",
        "share/lockstep/manifest.schema.json",
        "share/man/man5/lockstep-manifest.5",
        "share/bash-completion/completions/lockstep",
        "lib/systemd/system/lockstep-agent.service",
    }
    for top in (unpacked, installed):
        run(top / "bin/lockstep", "lint", top / "share/lockstep/manifests", cwd=tmp_path).expect(0)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_package_asks_for_no_cxx_library_and_no_newer_glibc(packages, tmp_path, name):
    rpm = only(packages, f"{name}-[0-9]*.rpm")
    query = ("rpm", "--dbpath", tmp_path / "rpm", "--query", "--package", rpm)
    needs = run(*query, "--requires").expect(0).stdout
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", needs)) <= 34
    depends = run("dpkg-deb", "--field", only(packages, f"{name}_*.deb"), "Depends").stdout
    assert "libc6 (>= 2.34)" in depends
    assert not re.search(r"stdc\+\+|libgcc|grpc|protobuf|absl", needs + depends)


def test_the_rpms_install_together(packages, tmp_path):
    rpm = ("rpm", "--root", tmp_path, "--dbpath", "/var/lib/rpm", "--nodeps", "--noscripts")
    run(*rpm, "--install", *packages.glob("*.rpm")).expect(0)
    for name in PROGRAMS:
        run(tmp_path / "usr/bin" / name, "--version").expect(0)


@dataclass
class Site:
    node: Node
    debs: dict


@pytest.fixture(scope="module")
def site(packages, key, tmp_path_factory, request):
    """A Debian 13 on its first boot, which is given nothing but the snippet."""
    folder = tmp_path_factory.mktemp("site")
    network = Network(folder / "network.log")
    request.addfinalizer(network.kill)
    network.start()
    controller = Controller(folder / "controller", HOST_ADDRESS, network.enter)
    server = WebServer(folder / "server.log", HOST_ADDRESS)
    seed = ("-smbios", f"type=1,serial=ds=nocloud;s={server.url}")
    guest = Guest(folder, network, CLOUD_13, devices=seed)
    for daemon in (controller, server, guest):
        request.addfinalizer(daemon.kill)
    node = Node(guest, controller.start(), Repository(folder / "served", key), server.url)

    debs = {name: only(packages, f"{name}_*.deb") for name in PROGRAMS}
    for deb in debs.values():
        shutil.copy(deb, node.repository.folder)
    agent = debs["lockstep-agent"]
    digest = hashlib.sha256(agent.read_bytes()).hexdigest()
    options = ("--package", server.url + agent.name, "--package-sha256", digest)
    snippet = controller.token(NAME, "--format", "cloud-init", *options)
    (node.repository.folder / "user-data").write_text(snippet + "\n")
    (node.repository.folder / "meta-data").write_text("instance-id: first\n")
    server.serve(node.repository.folder, network.enter)
    controller.publish(node.revision(MOTD)).expect(0)
    guest.first_boot({})
    wait_until(lambda: NAME in controller.nodes(), "the guest to enrol", deadline=900)
    yield Site(node, debs)
    print(guest.run("journalctl --no-hostname --lines=150"))


def test_a_fresh_guest_enrols_and_converges_with_no_login(site):
    node, guest = site.node, site.node.guest
    node.wait_for("files[/etc/motd]", "ok")
    assert guest.read("/etc/motd") == "Managed"
    assert guest.read("/etc/debian_version").startswith("13")
    assert guest.sh("systemctl is-enabled lockstep-agent") == "enabled"


def test_an_agent_upgrades_itself_through_a_manifest_and_stays_who_it_was(site):
    node, guest = site.node, site.node.guest
    node.wait_for("files[/etc/motd]", "ok")
    identity = "sha256sum /var/lib/lockstep/agent/identity"
    before, pid = guest.sh(identity), guest.unit("lockstep-agent", "MainPID")
    add_next_release(site.debs["lockstep-agent"], node.repository.folder)
    node.repository.add()

    settings = f"""
        repositories: {{site: {{url: "{node.repository_url}", key: site.asc}}}}
        packages: {{lockstep-agent: {{version: 99, disruption: none}}}}
        {MOTD}
    """
    node.controller.publish(node.revision(settings)).expect(0)
    node.wait_for("packages[lockstep-agent]", "ok")
    wait_until(lambda: guest.unit("lockstep-agent", "MainPID") not in ("0", pid), "its restart")
    wait_until(lambda: node.controller.rollout()["state"] == "complete", "the rollout's end")
    assert guest.sh("dpkg --audit; dpkg-query -W -f '${Version}' lockstep-agent") == "99"
    assert guest.sh(identity) == before
    guest.write("/etc/motd", "edited")
    wait_until(lambda: guest.read("/etc/motd") == "Managed", "the new agent's repair")


def test_a_controller_does_the_main_job_and_keeps_its_history_through_an_upgrade(site):
    node, guest = site.node, site.node.guest
    add_next_release(site.debs["lockstep-controller"], node.repository.folder)
    first = [site.debs[name].name for name in ("lockstep", "lockstep-controller")]
    later = only(node.repository.folder, "lockstep-controller_99_*").name
    for name in (*first, later):
        guest.sh(f"/usr/lib/apt/apt-helper download-file {node.repository_url}{name} /srv/{name}")
    guest.write("/etc/default/lockstep-controller", "LOCKSTEP_ADVERTISE=127.0.0.1:7443\n")
    guest.write("/srv/manifests/site.yaml", f"name: site\nmode: enforce\n{MOTD}\n")
    begin = "cd /srv; export LOCKSTEP_CONFIG=/var/lib/lockstep/controller/admin.yaml\n"
    guest.sh(
        f"""{begin}
        dpkg --install {" ".join(first)}
        systemctl enable --now lockstep-controller
        mkdir tree && lockstep token create --node inner >token
        systemd-run --same-dir lockstep-agent --root tree --state-dir state --join-file token
        until lockstep nodes -o json | grep '"connected": true'; do sleep 1; done
        lockstep publish manifests --yes --wait
        lockstep lint /usr/share/lockstep/manifests
        """
    )
    assert guest.read("/srv/tree/etc/motd") == "Managed"
    pid = guest.unit("lockstep-controller", "MainPID")
    assert guest.sh(f"ps -o user:32= {pid}") == "lockstep-controller"

    def history():
        return json.loads(guest.sh(f"{begin} lockstep history -o json"))["events"]

    before = history()
    guest.sh(f"dpkg --install /srv/{later}")
    wait_until(lambda: guest.unit("lockstep-controller", "MainPID") != pid, "its restart")
    guest.sh("systemctl start lockstep-controller")
    assert history()[: len(before)] == before
    guest.sh(
        f"""{begin}
        lockstep report --output report.json
        lockstep verify report.json --ca /var/lib/lockstep/controller/ca.pem
        dpkg --purge lockstep-controller
        test -s /var/lib/lockstep/controller/lockstep.db
        """
    )
    assert guest.unit("lockstep-controller", "ActiveState") == "inactive"
