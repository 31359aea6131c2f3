"""A repository's secret, as the real apt and dnf use it."""

import pytest

from beds.repository import Package, Repository, WebServer
from beds.rpm import Rpm, RpmImage, RpmRepository

LOGIN = "fleet:p4$s:w#rd%41"


@pytest.fixture(params=["apt", "dnf"])
def machine(request, root_user, tmp_path, key, packagers_key):
    if request.param == "apt":
        made, signer = request.getfixturevalue("image"), key
        Repository(tmp_path / "served", key).add(Package("tool"))
    else:
        made, signer = RpmImage(tmp_path, packagers_key), packagers_key
        RpmRepository(tmp_path / "served", packagers_key).add(Rpm("tool"))
    made.manifests.write("site.asc", signer.public)
    return made


def test_a_login_opens_a_repository_and_only_root_can_read_it(machine, daemons, tmp_path):
    server = WebServer(tmp_path / "server.log")
    daemons.append(server)
    server.serve(tmp_path / "served", login=LOGIN)
    settings = f"""
        repositories: {{site: {{url: "{server.url}", key: site.asc, secret: mirror}}}}
        packages: {{tool: present}}
    """

    def apply(login):
        secret = machine.manifests.write("secrets/mirror", login + "\r\n")
        return machine.apply(settings, "--secrets", secret.parent)

    refused = apply("fleet:guessed").expect(2)
    assert "401" in refused.stdout and "guessed" not in repr(refused)
    assert "w#rd" not in repr(apply(LOGIN).expect(0))
    assert "1.0-1" in machine.status("tool")
    files = [path for path in (machine / "etc").rglob("*") if not path.is_symlink()]
    [holder] = [path for path in files if path.is_file() and b"w#rd" in path.read_bytes()]
    assert holder.stat().st_mode & 0o777 == 0o600
