"""Servers on loopback, and Qdrant's REST calls answered by its client's local mode."""

import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote


class Loopback:
    """`answer(method, path, body, headers)` gives a status and bytes, or None to hang up."""

    def __init__(self, answer):
        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if reply := answer(self.command, self.path, body, self.headers):
                    self.send_response(reply[0])
                    self.send_header("Content-Length", str(len(reply[1])))
                    self.end_headers()
                    self.wfile.write(reply[1])

            do_GET = do_PUT = do_POST = do_DELETE = handle_any

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def bound_socket():
    """It holds a port of loopback, and accepts no connection."""
    (held := socket.socket()).bind(("127.0.0.1", 0))
    return held


class QdrantMock:
    def __init__(self):
        from qdrant_client import QdrantClient

        self.local = QdrantClient(":memory:")

    def __call__(self, method, path, body, headers):
        from pydantic_core import to_json

        path = path.partition("?")[0]
        name, rest = re.fullmatch(r"(?:/collections/(?!aliases$)([^/]+))?(.*)", path).groups()
        try:
            result = self._result(f"{method} {rest}", unquote(name or ""), json.loads(body or "{}"))
        except ValueError as error:
            return 400, to_json({"status": {"error": str(error)}})
        return 200, to_json({"result": result, "status": "ok", "time": 0})

    def _result(self, call, name, body):
        from qdrant_client import models

        local = self.local
        match call:
            case "GET /collections":
                return local.get_collections()
            case "GET /aliases":
                return local.get_aliases()
            case "POST /collections/aliases":
                return local.update_collection_aliases(
                    models.ChangeAliasesOperation(**body).actions
                )
            case "GET ":
                return local.get_collection(name)
            case "PUT ":
                config = models.CreateCollection(**body)
                return local.create_collection(name, config.vectors, metadata=config.metadata)
            case "DELETE ":
                return local.delete_collection(name)
            case "PUT /points":
                return local.upsert(name, models.Batch(**body["batch"]))
            case "POST /points":
                return local.retrieve(name, body["ids"])
            case "POST /points/delete":
                return local.delete(name, body["points"])
            case "POST /points/count":
                return local.count(name)
            case "POST /points/scroll":
                body["with_vectors"] = body.pop("with_vector")
                points, offset = local.scroll(name, **body)
                return {"points": points, "next_page_offset": offset}
        raise ValueError(f"no such call: {call}")
