"""Real servers on loopback."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server, path = self.server, Path(self.translate_path(self.path))
        if status := server.statuses.get(path.name):
            return self.send_error(status)
        if not path.is_file():
            return super().do_GET()
        content, start = path.read_bytes(), 0
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if asked and server.ranges:
            start, size = int(asked[1]), len(content)
            content = content[start : int(asked[2]) + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{start + len(content) - 1}/{size}")
        else:
            self.send_response(200)
        sent = content if server.cut_at is None else content[: max(0, server.cut_at - start)]
        if server.chunked:
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%s\r\n" % (len(content), content) + b"0\r\n\r\n"
            body = body if sent == content else body[: len(sent)]
        else:
            body = sent
            self.send_header("Content-Length", str(len(sent if server.admits_cut else content)))
        self.end_headers()
        server.bytes_sent += len(body)
        self.wfile.write(body)
        self.close_connection = sent != content

    def do_HEAD(self):
        status = self.server.statuses.get(Path(self.translate_path(self.path)).name)
        if status or self.server.chunked:
            return self.send_error(status or 405)
        super().do_HEAD()

    def log_message(self, *_):
        pass


class _Web(ThreadingHTTPServer):
    ranges, chunked, cut_at, admits_cut, bytes_sent = True, False, None, False, 0

    def handle_error(self, *_):
        pass  # a client may hang up on a reply that it does not need


@pytest.fixture
def web(tmp_path, monkeypatch):
    """Serves `tmp_path` at `web.url`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with _Web(("127.0.0.1", 0), partial(_Handler, directory=tmp_path)) as server:
        server.url, server.statuses = f"http://127.0.0.1:{server.server_port}", {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def _s3_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(_s3_server, monkeypatch, tmp_path):
    """The URL of a new bucket, with the environment pointing at its server."""
    import s3fs

    for name, value in {
        "AWS_ENDPOINT_URL": _s3_server,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    name = f"b{abs(hash(tmp_path))}"
    s3fs.S3FileSystem().mkdir(name)
    return f"s3://{name}"
