"""A job whose `transform` spends its time in the standard library: job.py ROUNDS"""

import json
import sys
import time

ROWS = [{"id": number, "name": f"row {number}"} for number in range(300)]


def load():
    end = time.process_time() + 0.3
    while time.process_time() < end:
        sum(range(2000))


def transform(rounds):
    end = time.process_time() + rounds * 0.03
    while time.process_time() < end:
        json.loads(json.dumps(ROWS, indent=1))


load()
transform(int(sys.argv[1]))
