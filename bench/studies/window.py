"""`record --last 30 --wall` on Debian's Redis under a light load: window [MINUTES]

redis-benchmark sends 2,000 requests twice a second. Each minute this prints the recorder's memory.
Halfway, DEBUG SLEEP stalls the server for 200 ms, and SIGUSR2 follows five seconds later.
"""

import json
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness.timing import cpu_seconds, megabytes
from harness.tools import STACKWELL, output_of

SOCKET = "redis.socket"
LOAD = ["redis-benchmark", "-s", SOCKET, "-q", "-c", "8", "-n", "1000", "-t", "set,get"]


def load(folder: Path, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        output_of([*LOAD, "-r", "10000"], folder)
        time.sleep(0.5)


def describe(folder: Path, name: str) -> None:
    def report(*flags: str) -> str:
        return output_of([STACKWELL, "report", name, "--json", *flags], folder)

    whole = json.loads(report())
    stall = sum(row["total"] for row in whole["functions"] if row["name"] == "debugCommand")
    threads = [row["total"] / whole["duration"] for row in whole["threads"] if row["tid"]]
    print(
        f"{name}: {whole['duration'] / 1e9:.2f} s, {whole['lost']} lost, "
        f"{stall / 1e6:.1f} ms under debugCommand, "
        f"threads have {min(threads):.1%} to {max(threads):.1%} of the window"
    )


def main(arguments: list[str]) -> None:
    minutes = int(arguments[0]) if arguments else 10
    server = ["redis-server", "--port", "0", "--unixsocket", SOCKET, "--save", ""]
    server += ["--enable-debug-command", "yes"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        redis = subprocess.Popen(server, cwd=folder, stdout=subprocess.DEVNULL)
        time.sleep(1)
        record = [STACKWELL, "record", "-p", str(redis.pid), "--wall", "--last", "30"]
        recorder = subprocess.Popen(record, cwd=folder, stderr=subprocess.DEVNULL)
        try:
            for minute in range(1, minutes + 1):
                stalls = minute == (minutes + 1) // 2
                load(folder, 55)
                if stalls:
                    output_of(["redis-cli", "-s", SOCKET, "debug", "sleep", "0.2"], folder)
                load(folder, 5)
                if stalls:
                    recorder.send_signal(signal.SIGUSR2)
                print(
                    f"minute {minute}: heap {megabytes(recorder.pid, 'RssAnon'):.1f} MB, "
                    f"resident {megabytes(recorder.pid, 'VmRSS'):.1f} MB",
                    flush=True,
                )
            time.sleep(3)
            print(f"CPU: {cpu_seconds(recorder.pid):.1f} s; Redis {cpu_seconds(redis.pid):.1f} s")
        finally:
            for process in (recorder, redis):
                process.terminate()
                process.wait()
        describe(folder, "stackwell.1.data")
        describe(folder, "stackwell.data")
