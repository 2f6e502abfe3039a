"""Serves its own clients until there is a file named "end", and fails on a wrong answer."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

REQUEST = os.urandom(1 << 18)
warm = threading.Barrier(3)


def serve(connection):
    while request := connection.recv(len(REQUEST), socket.MSG_WAITALL):
        while len(request) < len(REQUEST):
            print("short", flush=True)
            request += connection.recv(len(REQUEST) - len(request), socket.MSG_WAITALL)
        connection.sendall(request)


def ask(connection):
    with connection:
        rounds = 0
        while not os.path.exists("end"):
            connection.sendall(REQUEST)
            answer = b""
            while len(answer) < len(REQUEST):
                answer += connection.recv(len(REQUEST))
            assert answer == REQUEST
            rounds += 1
            if rounds == 100:
                warm.wait()


with ThreadPoolExecutor(4) as pool:
    pairs = [socket.socketpair() for _ in range(2)]
    tasks = [pool.submit(*task) for pair in pairs for task in zip((serve, ask), pair, strict=True)]
    warm.wait()
    print("ready", flush=True)
    for task in tasks:
        task.result()
