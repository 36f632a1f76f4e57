"""A Hooke engine on port 9000. Run it as: ENGINE_SECRET=whsec_... python3 engine.py"""

import base64
import hmac
import json
import os
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

KEY = base64.b64decode(os.environ["ENGINE_SECRET"].removeprefix("whsec_"))


def work(call: dict[str, Any]) -> object:
    return {"done": call["task"]}  # Your work goes here, on call["input"].


class Engine(BaseHTTPRequestHandler):
    def is_from_hooke(self, body: bytes) -> bool:
        timestamp = self.headers.get("webhook-timestamp", "")
        signed = f"{self.headers['webhook-id']}.{timestamp}.".encode() + body
        expected = b"v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256"))
        signatures = self.headers.get("webhook-signature", "").encode().split()
        genuine = any(hmac.compare_digest(expected, given) for given in signatures)
        return genuine and abs(time.time() - int(timestamp)) < 300

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", "0")))
        if not self.is_from_hooke(body):
            self.send_error(401, "The signature does not verify with ENGINE_SECRET")
            return
        try:
            output = json.dumps(work(json.loads(body)), allow_nan=False).encode()
        except Exception as error:  # noqa: BLE001
            traceback.print_exc()
            self.answer(500, repr(error).encode())  # Hooke tries again, as the task's `retry` says.
        else:
            self.answer(200, output)

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))  # So that half an answer cannot pass for a whole one.
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer.request_queue_size = 128  # Hooke opens a connection for each slot.
ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "9000"))), Engine).serve_forever()
