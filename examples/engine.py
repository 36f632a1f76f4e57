"""A Hooke engine on port 9000. Run it as: ENGINE_SECRET=whsec_... python3 engine.py"""

import base64
import hmac
import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = base64.b64decode(os.environ["ENGINE_SECRET"].removeprefix("whsec_"))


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
        call = json.loads(body)
        output = {"done": call["task"]}  # Your work goes here, on call["input"].
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(output).encode())


ThreadingHTTPServer.request_queue_size = 128  # Hooke opens a connection for each slot.
ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "9000"))), Engine).serve_forever()
