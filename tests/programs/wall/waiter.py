"""Has threads that wait in known ways, and two that compute, for a number of seconds."""

import os
import subprocess
import sys
import threading
import time

import workload

SECONDS = float(sys.argv[1])
lock = threading.Lock()
end = time.monotonic() + SECONDS


def napping():
    time.sleep(SECONDS)


def in_callback():
    workload.call(napping)


def locking():
    with lock:
        pass


def reading():
    os.read(silent, 1)


def parenting():
    subprocess.run(["sleep", str(SECONDS)], check=True)


def spinning():
    while time.monotonic() < end:
        pass


silent, other_end = os.pipe()
with lock:
    for target in (in_callback, locking, reading, parenting, spinning, spinning):
        threading.Thread(target=target).start()
    print("ready", flush=True)
    time.sleep(SECONDS)
os.close(other_end)
