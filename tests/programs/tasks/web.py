"""FastAPI under uvicorn, with a slow await and a blocking call. A thread is its client."""

import asyncio
import os
import socket
import threading
import time
import urllib.request

import anyio
import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.middleware.base import RequestResponseEndpoint

app = FastAPI()


async def slow_query() -> None:
    await asyncio.sleep(0.2)


@app.middleware("http")
async def passes_on(request: Request, call_next: RequestResponseEndpoint) -> Response:
    return await call_next(request)


@app.get("/slow")
async def slow() -> None:
    async with anyio.create_task_group() as group:
        group.start_soon(slow_query)


@app.get("/blocking")
async def blocking() -> None:
    time.sleep(0.1)


def client(port: int) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for path in ["slow", "blocking"] * 4:
        opener.open(f"http://127.0.0.1:{port}/{path}").read()
    os._exit(0)


listener = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=client, args=(listener.getsockname()[1],)).start()
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
