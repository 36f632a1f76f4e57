"""Makes the dump by which later releases are tested against a released one.

Usage: make_dump.py PATH/TO/RELEASED/hooke FOLDER

It brings tickets into every state, kills the service, and writes `dump.sql`. It also writes `shown.json`: what the API
showed of each ticket, the request that made it, and the calls that the engine got.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

KEY = "the-admin-key-of-this-dump"
FAR = "2099-01-01T00:00:00Z"
RETRY = {"attempts": 2, "backoff": "5s"}
BOOK = {"id": "book", "undo": {"task": "unbook"}}
GO = {"id": "go", "signal": {"name": "go"}}
WORKFLOWS: list[dict[str, Any]] = [
    {"name": "order", "tasks": [BOOK, {"id": "pay", "after": ["book"], "retry": RETRY, "timeout": "876000h"}]},
    {"name": "queued", "tasks": [{"id": "a", "pool": "empty"}]},
    {"name": "approval", "tasks": [GO, {"id": "then", "after": ["go"], "signal": {"name": "then"}}]},
    {"name": "nap", "tasks": [{"id": "nap", "sleep": "5s"}, {"id": "pay", "after": ["nap"]}]},
    {
        "name": "items",
        "tasks": [{"id": "pay", "for_each": "data.lines", "input": {"data": "item"}, "timeout": "876000h"}],
    },
    {"name": "parent", "tasks": [{"id": "sub", "call": {"workflow": "order"}, "input": {"pay": "data.pay"}}]},
    {"name": "moving", "tasks": [BOOK, {**GO, "after": ["book"]}]},
    {"name": "moving", "tasks": [{"id": "other"}, GO]},
    {
        "name": "branch",
        "events": [{"id": "yes"}, {"id": "no"}, {"id": "oops"}],
        "tasks": [
            {"id": "ask", "emits": [{"event": "yes", "when": "true"}, {"event": "no", "otherwise": True}]},
            {"id": "skipped", "awaits": ["no"]},
            {"id": "bypassed", "awaits": ["yes"], "bypass_if": "true"},
            {"id": "pay", "emits": [{"event": "oops", "on_error": True}]},
            GO,
            {"id": "join", "after": ["bypassed", "go"], "awaits": ["oops"], "join": "all"},
        ],
    },
    # Later releases refuse to publish this: its timeout is too short, and its duration is in no unit.
    {
        "name": "dubious",
        "tasks": [
            GO,
            {"id": "a", "after": ["go"], "duration": "30m", "timeout": "5m"},
            {"id": "b", "after": ["a"], "bypass_if": "true || duration('5months') > duration('1h')"},
        ],
    },
]
calls: list[dict[str, Any]] = []


class Engine(BaseHTTPRequestHandler):
    """Answers with the status that the ticket's data gives for the task, and refuses every webhook."""

    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status = 500
        if "task" in call:
            calls.append({"key": self.headers["idempotency-key"], "call": call})
            status = call["input"].get("input", call["input"])["data"].get(call["task"], 200)
        if status == 0:
            threading.Event().wait()
        self.send_response(status)
        self.send_header("content-length", "14")
        self.end_headers()
        self.wfile.write(b'{"price":1.10}')

    def log_message(self, *_: Any) -> None:
        pass


def until(holds: Callable[[], Any]) -> None:
    for _ in range(600):
        try:
            if holds():
                return
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError


class Hooke:
    def __init__(self, url: str) -> None:
        self.url = url
        self.requests: dict[str, dict[str, Any]] = {}

    def send(self, path: str, body: Any = None, method: str | None = None, **headers: str) -> Any:
        headers |= {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(urllib.request.Request(self.url + path, data, headers, method=method)) as answer:
            return json.load(answer)

    def ticket(self, key: str, workflow: str, *steps: str, **fields: Any) -> str:
        """Each step is a command to send, a status to wait for, or `task=status` to wait for."""
        request = {"workflow": workflow, "key": key, "deadline": FAR, "labels": {"team": "é"}, **fields}
        path = "tickets/" + str(self.send("tickets", request)["id"])
        self.requests[path] = request
        for step in steps:
            self.take(path, step)
        return path

    def take(self, path: str, step: str) -> None:
        task, _, status = step.rpartition("=")
        if step in ("cancel", "undo", "pause"):
            self.send(f"{path}/{step}", {})
        else:
            until(lambda: (self.send(path)["tasks"][task] if task else self.send(path))["status"] == status)


def fill(hooke: Hooke, engine_url: str) -> str:
    """Returns an API key."""
    hooke.send("engines/main", {"url": engine_url, "slots": 50}, "PUT")
    hooke.send("subscriptions/all", {"url": engine_url, "events": ["ticket.completed"]}, "PUT")
    for workflow in WORKFLOWS:
        hooke.send("workflows", workflow)
    hooke.ticket("completed", "order", "completed", data={"text": "ü\u0000", "big": 12345678901234567891})
    hooke.ticket("failed", "order", "failed", data={"pay": 400})
    hooke.ticket("cancelled", "order", "failed", "cancel", "cancelled", data={"pay": 400})
    hooke.ticket("undone", "order", "completed", "undo", "failed")
    hooke.ticket("compensation failed", "order", "completed", "undo", "failed", data={"unbook": 400})
    hooke.ticket("accepted", "order", "pay=running", data={"pay": 202})
    hooke.ticket("call open", "order", "pay=running", data={"pay": 0})
    hooke.ticket("undoing", "order", "completed", "undo", data={"unbook": 0})
    hooke.ticket("queued", "queued", when_late="keep_place")
    hooke.ticket("late", "queued", deadline="2020-01-01T00:00:00Z")
    hooke.ticket("paused", "queued", "pause")
    hooke.send(hooke.ticket("clock stopped", "approval") + "/pause", {"stop_clock": True})
    hooke.send(hooke.ticket("early signal", "approval") + "/signals/then", {"ok": 1}, **{"idempotency-key": "once"})
    hooke.ticket("items", "items", "pay=running", data={"lines": [{"pay": 200}, {"pay": 202}, {"pay": 0}]})
    hooke.ticket("large", "order", "pay=running", data={"pay": 0, "text": "long " * 4000})
    hooke.ticket("child running", "parent", "sub=running", data={"pay": 0})
    hooke.ticket("child failed", "parent", "failed", data={"pay": 400})
    hooke.ticket("branches", "branch", "pay=failed", "bypassed=bypassed", data={"pay": 400})
    hooke.ticket("dubious", "dubious")
    hooke.send(hooke.ticket("migrated", "moving", "go=running", version=1) + "/migrate", {"version": 2})
    patched = hooke.ticket("patched", "order", "pay=running", data={"pay": 0})
    hooke.send(patched, {"data": {"more": 1}}, "PATCH")
    hooke.ticket("backing off", "order", "book=succeeded", data={"pay": 500})
    hooke.ticket("asleep", "nap")
    return str(hooke.send("keys", {"name": "reader", "role": "viewer"})["key"])


def main(binary: str, folder: Path) -> None:
    engine = ThreadingHTTPServer(("127.0.0.1", 0), Engine)
    threading.Thread(target=engine.serve_forever, daemon=True).start()
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as data:
        service = subprocess.Popen([binary, "serve", "--listen", address, "--data-dir", data, "--admin-key", KEY])
        try:
            hooke = Hooke(f"http://{address}/v1/")
            until(lambda: hooke.send("workflows"))
            key = fill(hooke, f"http://127.0.0.1:{engine.server_port}/")
            time.sleep(1.5)
            paths = [f"tickets/{ticket['id']}" for ticket in hooke.send("tickets?limit=1000")["items"]]
            tickets = [
                {
                    "request": hooke.requests.get(path),
                    "ticket": hooke.send(path),
                    "history": hooke.send(f"{path}/history")["items"],
                }
                for path in paths
            ]
            service.kill()
            dump = ["pg_dump", "--no-owner", "--inserts", "-h", f"{data}/postgres", "-U", "hooke", "postgres"]
            lines = subprocess.check_output(dump, text=True).splitlines(keepends=True)
        finally:
            service.kill()
            os.kill(int(Path(data, "postgres/postmaster.pid").read_text().split()[0]), signal.SIGINT)
            until(lambda: not Path(data, "postgres/postmaster.pid").exists())
    # Without psql's own commands, any client can run it.
    (folder / "dump.sql").write_text("".join(line for line in lines if not line.startswith("\\")))
    (folder / "shown.json").write_text(json.dumps({"key": key, "tickets": tickets, "calls": calls}) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
