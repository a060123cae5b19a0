"""A Milvus server, over gRPC."""

import base64
from dataclasses import replace
from time import monotonic, sleep
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Attachments, Mode, Transaction
from vecconv.stores.milvus.service import MilvusService, imported
from vecconv.stores.milvus.writing import MilvusWrite, new_schema
from vecconv.stores.support.documents.lock import ServerLock
from vecconv.stores.support.documents.server import PATIENCE_SECONDS, Address, Guarded
from vecconv.stores.support.documents.temporary_names import is_temporary

KEY_VARIABLE, PORT = "MILVUS_TOKEN", 19530
_HTTP_STATUS = {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "RESOURCE_EXHAUSTED": 413}
_RATE_LIMIT = 8


class _Failure(Exception):
    """In the terms that `Guarded` knows."""

    def __init__(self, said: str, status_code: int | None) -> None:
        super().__init__(said)
        self.status_code = status_code


class MilvusServer(MilvusService):
    def __init__(self, location: Location, notes: Notes) -> None:
        address = Address.parse(location, KEY_VARIABLE)
        if len(address.path) > 1:
            raise UsageError(f"{location.name}: expected only /DATABASE after the port")
        super().__init__(notes)
        token = f"{address.user}:{address.key}" if address.user else address.key
        login = base64.b64encode(token.encode()).decode()
        headers = {"authorization": login, "dbname": "".join(address.path)}
        self._headers = [pair for pair in headers.items() if pair[1]]
        self._grpc = grpc = imported("grpc")
        place = f"{address.host}:{address.port or (443 if address.tls else PORT)}"
        limits = [("grpc.max_receive_message_length", -1)]
        self._channel = (
            grpc.secure_channel(place, grpc.ssl_channel_credentials(), limits)
            if address.tls
            else grpc.insecure_channel(place, limits)
        )
        self._stub = imported("pymilvus.grpc_gen.milvus_pb2_grpc").MilvusServiceStub(self._channel)
        self._guarded = Guarded(self, (login, token, address.key), KEY_VARIABLE)
        self._writers = ServerLock(self.names, self._create_lock, self._drop, notes, separator="_")

    def answer(self, method: str, request: Any) -> Any:
        return self._guarded.answer_once(method, request)

    def answer_once(self, method: str, request: Any) -> Any:
        try:
            reply = getattr(self._stub, method)(request, PATIENCE_SECONDS, self._headers)
        except self._grpc.RpcError as error:
            code, said = error.code().name, error.details()
            if code == "UNAVAILABLE":
                said = f"no server answers there ({said}); check that it runs, its port, and +https"
            raise _Failure(said, _HTTP_STATUS.get(code)) from None
        if (status := getattr(reply, "status", reply)).code == _RATE_LIMIT:
            raise _Failure(status.reason, 429)
        return reply

    def _create_lock(self, name: str) -> None:
        self.call("CreateCollection", name, schema=new_schema(name, "id", True, {"vector": 2}))

    def _drop(self, name: str) -> None:
        self.call("DropCollection", name)

    def lock(self, collection: str) -> None:
        self._writers.acquire(self.find(collection) or collection)

    def usual_properties(self) -> dict[str, str]:
        return self._writers.usual(lambda marker: self.described(marker).properties)

    def attachments(self, collection: str) -> Attachments:
        return replace(super().attachments(collection), is_ours=False)  # a refill keeps its grants

    def load(self, name: str) -> None:
        """It stays so, as another program may have begun to count on that."""
        super().load(name)
        if not is_temporary(name):
            self.notes.remark(f"{show(name, 200)} was loaded to be read, and is left loaded")
        deadline = monotonic() + PATIENCE_SECONDS
        while not self.is_loaded(name):
            if monotonic() > deadline:
                raise self.notes.error("the server is still loading the collection; try again")
            sleep(0.2)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        write = MilvusWrite(self, collection, schema, mode)
        write.lock = self._writers
        return write

    def reuse(self) -> bool:
        self._writers.release()
        return True

    def close(self) -> None:
        with self._channel:
            self._writers.release()
