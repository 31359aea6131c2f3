"""Every command of ours that the manual shows, run in a guest that holds a small fleet."""

import re
import shlex

from support.manual import commands_shown
from support.programs import CHECKOUT
from support.waiting import wait_until

CONFIG = "export LOCKSTEP_CONFIG=/var/lib/lockstep/controller/admin.yaml; cd /root\n"
NODES = ["gpu-17", "gpu-18", "gpu041", "gpu042"]

# What a reader would have at hand.
BELONGINGS = """
    cp /var/lib/lockstep/controller/ca.pem . && cp ca.pem site-ca.pem
    echo '{name: h100, bios: {smt: on}}' | tee h100.yaml >site.yaml
    echo key >munge.key
    mkdir -p /backups /mnt/audit /srv/image /etc/lockstep
    printf 'node,url\\ngpu-18,192.0.2.18\\n' >bmcs.csv
    install -D -m 600 -o lockstep-controller /dev/stdin /var/lib/lockstep/controller/bmc/site <<END
user=operator
password=secret
END
    lockstep-controller --data-dir data --listen :7443 2>log &
    until grep -q listening log; do sleep 1; done; kill $!; wait
    echo 'wall:$6$salt$hash' >/etc/lockstep/users
    cp data/ca.key /etc/lockstep/page.key && cp data/ca.pem /etc/lockstep/page.pem
"""

# Commands that cannot succeed here, and how far each must get. Nothing answers outside the guest.
STOPS = {
    "waive 'gpu[041-048]'": 'no node is enrolled as "gpu[043-048]"',
    "label 'gpu[01-64]'": 'no node is enrolled as "gpu[01-64]"',
    "migrate --data-dir": "db1",
    "db1,db2": "is in its own lockstep.db",
}


def start_fleet(guest):
    # The usual ports stay free for the manual's own controllers.
    ports = "LOCKSTEP_LISTEN=127.0.0.1:7000\nLOCKSTEP_ADVERTISE=127.0.0.1:7000\nLOCKSTEP_HTTP=\n"
    guest.write("/etc/default/lockstep-controller", ports)
    for path in (CHECKOUT / "manifests").rglob("*.yaml"):
        guest.write(f"/root/{path.relative_to(CHECKOUT)}", path.read_bytes())
    guest.sh(f"systemctl start lockstep-controller\n{CONFIG}{BELONGINGS}")
    for name in NODES:
        guest.sh(
            f"""{CONFIG}
            mkdir -p /srv/{name}/root/etc && cd /srv/{name}
            cp /etc/os-release root/etc
            lockstep token create --node {name} --label role=training >token
            systemd-run --same-dir lockstep-agent --root root --state-dir state --join-file token
            """
        )
    count = f"{CONFIG} lockstep nodes -o json | grep -c '\"connected\": true'"
    wait_until(lambda: guest.run(count).stdout == f"{len(NODES)}\n", "the fleet")


def as_run(command):
    """Nobody is there to answer, to watch, or to stop a daemon."""
    command = command.replace("sudo ", "").replace(" --watch", "")
    if re.match(r"lockstep (publish|rollback|apply) ", command):
        return f"{command} --yes"
    if re.match(r"lockstep-\w+ --", command):
        ready = "grep -qE 'is listening|is keeping' $log"
        return f"""log=$(mktemp); {command} 2>$log &
            until {ready} || ! kill -0 $!; do sleep 0.5; done
            {ready} && kill $! && wait && exit 0
            cat $log; exit 1"""
    return command


def test_each_command_runs(guest):
    start_fleet(guest)
    shown = commands_shown()
    assert len(shown) > 50
    failures, unused = [], set(STOPS)
    for command in shown:
        outcome = guest.run(f"{CONFIG} sh -c {shlex.quote(as_run(command.text))} </dev/null")
        stops = [part for part in STOPS if part in command.text]
        unused -= set(stops)
        said = outcome.stdout + outcome.stderr
        if not (STOPS[stops[0]] in said if stops else outcome.code in (0, 2, 3)):
            failures.append(f"{command.where}: {command.text}\n{said[-300:]}[exit {outcome.code}]")
    assert not failures, "\n".join(failures)
    assert not unused
