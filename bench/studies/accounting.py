"""How much of real programs' CPU time is in the profile, and how much of it samples have placed.

    ./dev bench accounting [--busy] [PROGRAM]...

Each runs as root, as a user, and as a user for whom perf_event_open fails. The truth is getrusage
of the process tree. With --busy, a loop runs on each core. It needs root, and Debian's postgresql,
gunicorn and wrk. The last row attaches to gunicorn, whose client shares its CPU, and gives the
largest difference between a function's own share and the one that bpf gives at the same time.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from harness.tools import PYTHON, ROOT, STACKWELL, TEST_PROGRAMS, compile_c, output_of

USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PORT = 18431

SERVER = """
import http.server, json, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/stop":
            threading.Thread(target=server.shutdown).start()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(list(range(300))).encode())
    def log_message(self, *arguments): pass
server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
server.handle_error = lambda *arguments: None
server.serve_forever()
""".replace("PORT", str(PORT))

APPLICATION = """
import json
def application(environ, start):
    body = json.dumps([{"id": i, "name": f"item {i}"} for i in range(40)]).encode()
    start("200 OK", [("Content-Length", str(len(body)))])
    return [body]
"""

# Each is a script for bash, and what prepares for it.
SCRIPTS = {
    "make": (
        "make -s -j4 -C build stackwell > /dev/null",
        "rm -rf build; cmake -S source -B build -G 'Unix Makefiles' -DCMAKE_BUILD_TYPE=Debug",
    ),
    "pgbench": (
        """postgres -D base -k $PWD -c listen_addresses= -c fsync=off 2> /dev/null &
        until pg_isready -q -h $PWD; do sleep 0.1; done
        pgbench -h $PWD -i postgres 2> /dev/null
        pgbench -h $PWD -C -c 2 -T 4 postgres > /dev/null
        kill -INT $!; wait""",
        "rm -rf base; initdb -N -A trust base",
    ),
    "shell": ("for i in $(seq 1500); do env true; done", ""),
    "threads": (
        f"""{PYTHON} server.py &
        sleep 1; wrk -t1 -c2 -d4 http://127.0.0.1:{PORT}/ > /dev/null
        wrk -t1 -c1 -d1 http://127.0.0.1:{PORT}/stop > /dev/null; wait""",
        "",
    ),
}


def recorders(folder: Path) -> dict[str, list[str]]:
    copy = str(folder / "stackwell")
    sandbox = compile_c(TEST_PROGRAMS / "sandbox.c", folder / "sandbox")
    return {"root": [copy], "user": [*USER, copy], "no perf": [*USER, sandbox, copy]}


def measure_script(name: str, who: str, recorder: list[str], folder: Path) -> str:
    script, preparation = SCRIPTS[name]
    output_of([*USER, "bash", "-c", preparation], folder)
    command = [*(USER if who == "root" else []), "bash", "-c", f"{script}\ntimes"]
    output = f"{name} {who}.data"
    printed = output_of([*recorder, "record", "-o", output, "--", *command], folder)
    times = re.findall(r"(\d+)m([\d.]+)s", printed)
    truth = sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)
    report = json.loads(output_of([STACKWELL, "report", "--json", output], folder))
    total = report["events"][0]["total"]
    return (
        f"{total / 1e9:6.2f} of {truth:6.2f} s ({total / 1e9 / truth - 1:+.1%}), "
        f"{1 - report['unsampled'] / total:6.1%} placed, by {report['sampler']}"
    )


def own_shares(path: str, folder: Path) -> dict[str, float]:
    """By the innermost frame outside the kernel."""
    weights: Counter[str] = Counter()
    for line in output_of([STACKWELL, "convert", path, "-o", "-"], folder).splitlines():
        stack, weight = line.rsplit(" ", 1)
        frames = [frame for frame in stack.split(";") if not frame.endswith("_[k]")]
        weights[frames[-1]] += int(weight)
    return {name: 100 * weight / weights.total() for name, weight in weights.items()}


def start(running: ExitStack, command: list[str], folder: Path) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    process = running.enter_context(
        subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
    )
    running.callback(process.terminate)
    return process


def measure_attaching(who: str, recorder: list[str], folder: Path) -> str:
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with ExitStack() as running:
        address = f"127.0.0.1:{PORT + 1}"
        server = start(running, [*USER, *one_cpu, "gunicorn", "-b", address, "wsgi"], folder)
        time.sleep(2)
        start(running, [*one_cpu, "wrk", "-t1", "-c1", "-d60", f"http://{address}/"], folder)
        attach = ["record", "-d", "20", "-p", str(server.pid), "-o"]
        judge = start(running, [STACKWELL, *attach, "judge.data"], folder)
        output_of([*recorder, *attach, f"{who}.data"], folder)
        judge.wait()
    truth, found = own_shares("judge.data", folder), own_shares(f"{who}.data", folder)
    worst = max(truth | found, key=lambda name: abs(truth.get(name, 0) - found.get(name, 0)))
    return f"{found.get(worst, 0):.1f}% for {truth.get(worst, 0):.1f}% in {worst}"


def main(arguments: list[str]) -> None:
    wanted = [word for word in arguments if word != "--busy"] or [*SCRIPTS, "gunicorn"]
    postgres = max(Path("/usr/lib/postgresql").glob("*/bin"), default="")
    os.environ |= {"PATH": f"/usr/bin:/usr/sbin:{postgres}", "LC_ALL": "C"}
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o777)
        for file in Path(STACKWELL).parent.glob("*stackwell*"):
            shutil.copy(file, folder)
        output_of(
            ["git", "-C", str(ROOT), "checkout-index", "-a", f"--prefix={folder}/source/"],
            folder,
        )
        (folder / "server.py").write_text(SERVER)
        (folder / "wsgi.py").write_text(APPLICATION)
        for _ in os.sched_getaffinity(0) if "--busy" in arguments else ():
            start(running, ["sh", "-c", "while :; do :; done"], folder)
        for name in wanted:
            for who, recorder in recorders(folder).items():
                if name != "gunicorn":
                    row = measure_script(name, who, recorder, folder)
                elif who != "root":
                    row = measure_attaching(who, recorder, folder)
                else:
                    continue
                print(f"{name:9}{who:8}{row}", flush=True)
