"""Writing to a stand-in for the Hub, on loopback."""

import base64
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

ROWS = 5000
SAVE = f"""
import builtins, io, sys, numpy, vecconv

class Interrupted(io.BufferedReader):
    def read(self, size=-1):
        data = super().read(size)
        if self.tell() > 1 << 23:
            raise KeyboardInterrupt
        return data

def opened(file, mode="r", *more, plain=open, **options):
    is_cut = sys.argv[1] == "cut" and mode == "rb" and ".vecconv-" in str(file)
    return Interrupted(io.FileIO(file)) if is_cut else plain(file, mode, *more, **options)

builtins.open = opened
vecconv.save("hf://datasets/me/data/t.npy", numpy.ones(({ROWS}, 512), "f4"))
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer([] if "/tree/" in self.path else {"id": "me/data", "sha": "0" * 40})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            self.answer({"files": [file | mode for file in json.loads(body)["files"]]})
        elif "/commit/" in self.path:
            for file in (json.loads(line)["value"] for line in body.splitlines()[1:]):
                self.server.files[file["path"]] = base64.b64decode(file["content"])
            url = f"http://{self.headers['Host']}/datasets/me/data/commit/0"
            self.answer({"commitUrl": url, "commitOid": "0"})
        else:
            self.answer([])

    def answer(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


@pytest.mark.parametrize("how", ["whole", "cut"])
def test_an_upload_is_whole_or_absent(tmp_path, how):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.files = {}
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_TOKEN": "none",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-c", SAVE, how]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        hub.shutdown()
    if how == "cut":
        assert done.stderr.rstrip().endswith("KeyboardInterrupt")
        assert list(hub.files) == []
    else:
        assert done.returncode == 0, done.stderr
        assert np.array_equal(np.load(io.BytesIO(hub.files["t.npy"])), np.ones((ROWS, 512)))
