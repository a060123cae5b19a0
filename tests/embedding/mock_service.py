"""OpenAI's API for embeddings, with its documented limits, indexes and errors."""

import base64
import json
from http.server import BaseHTTPRequestHandler

from tests.embedding.stand_in import vectors_of

KEY = "made-up-key-0123456789"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts, tokens = asked["input"], [len(text.encode()) for text in asked["input"]]
        if self.server.failures and (status := self.server.failures.pop(0)):
            return self.reply(status, {"error": {"message": f"{self.headers['Authorization']}!"}})
        if not (0 < len(texts) <= 2048 and all(tokens) and sum(tokens) <= 300_000):
            return self.reply(400, {"error": {"message": "invalid input"}})
        if max(tokens) > 8192:
            return self.reply(400, {"error": {"message": "maximum context length is 8192 tokens"}})
        self.server.sent += texts
        coded = (base64.b64encode(vector.tobytes()).decode() for vector in vectors_of(texts))
        data = [{"object": "embedding", "index": at, "embedding": v} for at, v in enumerate(coded)]
        return self.reply(200, {"object": "list", "model": asked["model"], "data": data[::-1]})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *parts):
        pass
