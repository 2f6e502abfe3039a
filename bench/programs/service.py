"""service.py THREADS TASKS WORK: idle threads and asyncio tasks, to attach to.

WORK is `none`, `tasks` for a new task every 4 ms, or `busy` for a thread that formats source.
"""

import ast
import asyncio
import sys
import threading
from pathlib import Path


async def idle() -> None:
    await asyncio.sleep(1000)


async def serve(threads: int, count: int, work: str) -> None:
    for _ in range(threads):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    tasks = [asyncio.create_task(idle()) for _ in range(count)]
    await asyncio.sleep(0)
    print("ready", flush=True)
    while work == "tasks":
        await asyncio.create_task(asyncio.sleep(0.004))
    while work == "busy":
        ast.unparse(ast.parse(Path(ast.__file__).read_text()))
    await asyncio.gather(*tasks)
    await idle()


asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]))
