"""The unit under a real systemd, which gets a PID namespace and no other unit."""

import json

from support.compiler import need_command
from support.paths import ROOT, STACKWELL

# Prints what the stand-in has got, once that has samples of the workload.
SERVER = """
import json, os, pathlib, time
from support.pyroscope import Pyroscope
with Pyroscope() as server:
    pathlib.Path("/etc/stackwell/push.env").write_text(
        f"STACKWELL_PUSH_URL={server.url}\\nSTACKWELL_PUSH_TOKEN=secret\\n"
        "STACKWELL_OPTIONS=--every 1s --label zone=eu\\n")
    while not server.stacks.through("spin", "do_syscall_64"): time.sleep(1)
    pathlib.Path("/tmp/seen").touch()
    while not os.path.exists("/tmp/stopped"): time.sleep(1)
last = server.profiles[-1]
print(json.dumps([last.labels, last.headers, list(server.stacks.through("spin")), server.refusals]))
"""

WORKLOAD = """
import os, time
def spin():
    while True: os.urandom(1 << 20); time.sleep(0.1)
spin()
"""

UNITS = """
mkdir /run/units && cd /run/units
cp $SCRATCH/prefix/lib/systemd/system/stackwell.service .
for name in basic shutdown sysinit; do printf '[Unit]\\n' >$name.target; done
printf '[Unit]\\nWants=stackwell.service app.service\\n' >default.target
printf '[Service]\\nUser=daemon\\nNice=19\\nExecStart=python3 -S /run/app.py\\n' >app.service
mkdir service.d
printf '[Service]\\nStandardOutput=append:%s/log\\n' $SCRATCH >service.d/log.conf
"""

SCRIPT = """
set -e
cp app.py /run
mkdir /tmp/etc && cp -a /etc/passwd /etc/group /etc/ld.so.cache /etc/alternatives /tmp/etc
mkdir /tmp/etc/stackwell && mount --bind /tmp/etc /etc && mount -t tmpfs tmpfs /var/lib
({units})
PYTHONPATH={tests} {python} server.py & server=$!
until test -s /etc/stackwell/push.env; do kill -0 $server; sleep 1; done
container=test SYSTEMD_UNIT_PATH=/run/units \\
    unshare --pid --fork --kill-child --mount-proc /lib/systemd/systemd >&2 & manager=$!
trap 'kill -9 $manager; cat log >&2' EXIT
until test -e /tmp/seen; do kill -0 $server; sleep 1; done
systemctl="nsenter --target $(cat /proc/$manager/task/$manager/children) --pid --mount systemctl"
$systemctl stop stackwell
$systemctl show stackwell --property Result >&2
touch /tmp/stopped
wait $server
"""


def test_service_pushes_the_whole_machine_and_stops_cleanly(guest, run, system_python):
    need_command("systemctl")
    run("cmake", "--install", STACKWELL.parent, "--prefix", guest.scratch / "prefix")
    script = SCRIPT.format(units=UNITS, tests=ROOT / "tests", python=system_python)
    for name, text in {"server.py": SERVER, "app.py": WORKLOAD, "service.sh": script}.items():
        (guest.scratch / name).write_text(text)
    result = guest.run("unshare --mount sh service.sh", timeout=600)
    assert result.status == 0, result.stderr
    labels, headers, stacks, refusals = json.loads(result.stdout)
    assert (labels["service_name"], labels["zone"]) == ("machine", "eu")
    assert headers["Authorization"] == "Bearer secret"
    assert any(stack[:2] == ["python3", "_start"] for stack in stacks)
    assert not refusals
    assert "with the bpf sampler" in result.stderr
    assert "stackwell: pushed" in result.stderr
    assert "warning" not in result.stderr
    assert "Result=success" in result.stderr
