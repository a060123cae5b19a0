"""Servers on loopback, and Qdrant's REST calls answered with its own engine."""

import json
import re
import socket
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote


class Loopback:
    """`answer(method, path, body, headers)` gives a status, bytes and any headers, or hangs up."""

    def __init__(self, answer):
        class Handler(BaseHTTPRequestHandler):
            timeout = 10  # a client that connects and sends nothing would block all others

            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if reply := answer(self.command, self.path, body, self.headers):
                    self.send_response(reply[0])
                    self.send_header("Content-Length", str(len(reply[1])))
                    for header in reply[2:]:
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(reply[1])

            do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = handle_any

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


class Refused(Exception):
    """A status and a message."""


class Collection:
    """Its points are in Qdrant's own engine. The rest follows the server's REST interface."""

    def __init__(self, folder, body):
        import qdrant_edge as edge

        def dense(its):
            multi = edge.MultiVectorConfig(edge.MultiVectorComparator.MaxSim)
            multi = multi if its.get("multivector_config") else None
            distance = getattr(edge.Distance, its["distance"])
            return edge.EdgeVectorParams(its["size"], distance, multivector_config=multi)

        self.body, self.indexes, self._folder, self._shard = body, {}, folder, None
        vectors = {"": body["vectors"]} if "size" in body["vectors"] else body["vectors"]
        self._config = edge.EdgeConfig(
            {name: dense(its) for name, its in vectors.items()},
            {name: edge.EdgeSparseVectorParams() for name in body.get("sparse_vectors") or ()},
            wal_enabled=False,
        )

    @property
    def shard(self):
        import qdrant_edge as edge

        if self._shard is None:
            self._shard = edge.EdgeShard.create(tempfile.mkdtemp(dir=self._folder), self._config)
        return self._shard

    def close(self):
        if self._shard is not None:
            self._shard.close()

    def info(self):
        body = self.body
        params = {n: body.get(n) for n in ("vectors", "sparse_vectors", "sharding_method")}
        hnsw = {"m": 16, "ef_construct": 100, "full_scan_threshold": 10000}
        config = {
            "params": {**params, "shard_number": body.get("shard_number", 1)},
            "hnsw_config": hnsw | body.get("hnsw_config", {}),
            "optimizer_config": {"default_segment_number": 0, "flush_interval_sec": 5},
            **{n: body.get(n) for n in ("quantization_config", "strict_mode_config", "metadata")},
        }
        state = {"status": "green", "optimizer_status": "ok", "segments_count": 1}
        return {**state, "config": config, "payload_schema": self.indexes}

    def check(self, size, setting, name):
        most = self.body.get("strict_mode_config", {}).get(setting)
        if most is not None and size > most:
            raise Refused(400, f'Bad request: Limit exceeded {size} > {most} for "{name}".')

    def answer(self, call, body):
        import qdrant_edge as edge

        change, parts = edge.UpdateOperation, (body.get("with_payload"), body.get("with_vector"))
        match call:
            case "PUT /points":
                points = list(points_of(body))
                self.check(len(points), "upsert_max_batchsize", "upsert limit")
                self.shard.update(change.upsert_points(points))
            case "POST /points/delete":
                self.shard.update(change.delete_points(body["points"]))
            case "PUT /index":
                self.indexes[body["field_name"]] = {"data_type": body["field_schema"], "points": 0}
            case "POST /points":
                return list(map(json_of, self.shard.retrieve(body["ids"], *parts)))
            case "POST /points/count":
                if self.body.get("strict_mode_config", {}).get("search_allow_exact") is False:
                    raise Refused(400, "Bad request: Exact search disabled!")
                return {"count": self.shard.count(edge.CountRequest())}
            case "POST /points/scroll":
                self.check(body["limit"], "max_query_limit", "limit")
                asked = edge.ScrollRequest(body.get("offset"), body["limit"], None, *parts)
                points, offset = self.shard.scroll(asked)
                return {"points": list(map(json_of, points)), "next_page_offset": offset}
            case "POST /points/query":
                nearest = edge.Query.Nearest(body["query"]["nearest"])
                asked = edge.QueryRequest(limit=body["limit"], query=nearest, with_payload=True)
                found = self.shard.query(asked)
                return {"points": [json_of(p) | {"score": p.score, "version": 0} for p in found]}
            case _:
                raise Refused(404, f"no such call: {call}")
        return {"operation_id": 0, "status": "completed"}


def points_of(body):
    import qdrant_edge as edge

    def vector(its):
        if isinstance(its, list):
            return its
        return {n: edge.SparseVector(**v) if isinstance(v, dict) else v for n, v in its.items()}

    for point in body.get("points", ()):
        yield edge.Point(point["id"], vector(point["vector"]), point.get("payload"))
    if batch := body.get("batch"):
        for row, point_id in enumerate(batch["ids"]):
            payload = batch["payloads"][row] if "payloads" in batch else None
            all_ = batch["vectors"]
            its = all_[row] if isinstance(all_, list) else {n: v[row] for n, v in all_.items()}
            yield edge.Point(point_id, vector(its), payload)


def json_of(point):
    vector = point.vector
    if isinstance(vector, dict):
        vector = {
            name: its if isinstance(its, list) else {"indices": its.indices, "values": its.values}
            for name, its in vector.items()
        }
    return {"id": point.id, "vector": vector, "payload": point.payload}


class QdrantMock:
    def __init__(self, folder):
        self.collections, self.aliases, self._folder = {}, {}, folder
        self.keeps_metadata = True
        self._one_at_a_time = threading.Lock()

    def __call__(self, method, path, body, headers):
        from pydantic_core import to_json

        path, _, query = path.partition("?")
        name, rest = re.fullmatch(r"(?:/collections/(?!aliases$)([^/]+))?(.*)", path).groups()
        call, name, body = f"{method} {rest}", unquote(name or ""), json.loads(body or "{}")
        if not self.keeps_metadata:
            body.pop("metadata", None)
        try:
            with self._one_at_a_time:
                if rest.startswith("/points"):
                    timeout = int(dict(parse_qsl(query)).get("timeout", 0))
                    self._found(name).check(timeout, "max_timeout", "timeout")
                result = self._result(call, name, body)
        except Refused as error:
            return error.args[0], to_json({"status": {"error": error.args[1]}})
        return 200, to_json({"result": result, "status": "ok", "time": 0})

    def close(self):
        for collection in self.collections.values():
            collection.close()

    def _found(self, name):
        if (collection := self.collections.get(self.aliases.get(name, name))) is None:
            raise Refused(404, f"Not found: Collection `{name}` doesn't exist!")
        return collection

    def _result(self, call, name, body):
        match call:
            case "GET /collections":
                return {"collections": [{"name": name} for name in self.collections]}
            case "GET /aliases":
                pairs = self.aliases.items()
                return {"aliases": [{"alias_name": a, "collection_name": n} for a, n in pairs]}
            case "POST /collections/aliases":
                for action in body["actions"]:
                    if new := action.get("create_alias"):
                        if new["alias_name"] in self.collections:
                            raise Refused(409, "Wrong input: Collection already exists!")
                        self.aliases[new["alias_name"]] = new["collection_name"]
                    else:
                        del self.aliases[action["delete_alias"]["alias_name"]]
            case "GET ":
                return self._found(name).info()
            case "PUT ":
                if name in self.collections or name in self.aliases:
                    raise Refused(409, f"Wrong input: Collection `{name}` already exists!")
                self.collections[name] = Collection(self._folder, body)
            case "PATCH ":
                stored = self._found(name).body
                merged = (stored.get("metadata") or {}) | body.get("metadata", {})
                stored["metadata"] = {n: v for n, v in merged.items() if v is not None} or None
            case "DELETE ":
                if name not in self.collections:  # as for an alias
                    return False
                self.collections.pop(name).close()
                self.aliases = {a: its for a, its in self.aliases.items() if its != name}
            case _:
                return self._found(name).answer(call, body)
        return True
