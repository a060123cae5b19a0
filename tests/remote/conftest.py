"""Real servers on loopback."""

import re
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from vecconv.streams import retries


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        # The look for a description that is not there stays out of the counts and the faults.
        asked = Path(self.translate_path(urlsplit(self.path).path))
        is_absent = asked.name.endswith(".meta.json") and not asked.exists()
        if is_absent and asked.name not in self.server.statuses:
            return self.send_error(404)
        self.server.requests.append(self.path)
        if self.server.before(self):
            return None
        # A proxy is asked for the whole URL.
        server, path = self.server, Path(self.translate_path(urlsplit(self.path).path))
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
        for header in server.validators.items():
            self.send_header(*header)
        sent = content if server.cut_at is None else content[: max(0, server.cut_at - start)]
        if server.chunked:
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%s\r\n" % (len(content), content) + b"0\r\n\r\n"
            body = body if sent == content else body[: len(sent)]
        elif server.unframed:
            body = sent
        else:
            body = sent
            self.send_header("Content-Length", str(len(sent if server.admits_cut else content)))
        self.end_headers()
        server.bytes_sent += len(body)
        self.wfile.write(body)
        self.close_connection = sent != content or server.unframed

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for header in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))
        return True

    def hang_up(self):
        self.close_connection = True
        return True

    def do_HEAD(self):
        if self.server.before(self):
            return None
        status = self.server.statuses.get(Path(self.translate_path(self.path)).name)
        if status or self.server.chunked:
            return self.send_error(status or 405)
        super().do_HEAD()

    def log_message(self, *_):
        pass


class _Web(ThreadingHTTPServer):
    ranges, chunked, cut_at, admits_cut, bytes_sent = True, False, None, False, 0
    unframed = False

    def before(self, request):
        """A test's own handling of a request, which returns True if it has answered."""

    def handle_error(self, *_):
        pass  # a client may hang up on a reply that it does not need


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that would have been waited between tries."""
    asked = []

    async def note(seconds):
        asked.append(seconds)

    monkeypatch.setattr(retries, "sleep", note)
    return asked


@pytest.fixture
def start_web(tmp_path, monkeypatch, pauses):
    """Starts a server of `tmp_path`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def start():
        server = stack.enter_context(_Web(("127.0.0.1", 0), partial(_Handler, directory=tmp_path)))
        server.url, server.statuses = f"http://127.0.0.1:{server.server_port}", {}
        server.requests, server.validators = [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def web(start_web):
    """Serves `tmp_path` at `web.url`."""
    return start_web()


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


@pytest.fixture
def cluster(tmp_path):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path / "dask"),
    ) as cluster:
        yield cluster
