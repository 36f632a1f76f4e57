"""A Hooke worker. Run it as: HOOKE_KEY=hk_... python3 worker.py POOL"""

import json
import os
import sys
import time
import uuid
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

POOL = f"{os.environ.get('HOOKE_URL', 'http://127.0.0.1:8080')}/v1/pools/{sys.argv[1]}"
HEADERS, NAME = {"Authorization": f"Bearer {os.environ['HOOKE_KEY']}"}, uuid.uuid4().hex[:8]


def work(call: dict[str, Any]) -> object:
    return {"done": call["task"]}  # Your work goes here, on call["input"].


def result(call: dict[str, Any]) -> dict[str, object]:
    attempt = {"attempt_id": call["attempt_id"], "token": call["callback"]["token"]}
    try:
        return attempt | {"output": json.loads(json.dumps(work(call), allow_nan=False))}
    except Exception as error:  # noqa: BLE001
        return attempt | {"error": repr(error), "retry": True}  # Hooke tries again, as the task's `retry` says.


results: list[dict[str, object]] = []
while True:
    try:  # One request reports the last task and takes the next. It is safe to repeat.
        body = json.dumps({"worker": NAME, "results": results}).encode()
        answer = json.load(urlopen(Request(f"{POOL}/claim?wait=30s", body, HEADERS), timeout=60))
        sys.stderr.writelines(f"refused: {it['detail']}\n" for it in answer["results"] if it["status"] != 200)
        if not answer["items"] and not results:  # It may hold a task from an answer that was lost.
            answer = json.load(urlopen(Request(f"{POOL}/claims?worker={NAME}", None, HEADERS), timeout=60))
        results = [result(call) for call in answer["items"]]
    except OSError as error:
        if isinstance(error, HTTPError) and error.code < 500 and error.code != 429:
            sys.exit(error.read().decode())
        time.sleep(1)
