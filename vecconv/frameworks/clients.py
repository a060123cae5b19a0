"""Python that reaches a database, for `open_with`. A secret is left to the environment."""

from urllib.parse import parse_qsl, urlencode

from vecconv.core.errors import UsageError
from vecconv.core.location import Location
from vecconv.core.urls import secrets_of, split_query
from vecconv.stores.support.documents.server import Address

_PUBLIC_SETTINGS = ("host", "port", "user", "dbname", "sslmode")


def call(function: str, *given: str, **literals: object) -> str:
    """A call with these arguments in code, and those of the literals that are not None."""
    named = (f"{name}={value!r}" for name, value in literals.items() if value is not None)
    return f"{function}({', '.join((*given, *named))})"


def local_path(location: Location) -> str:
    return str(location.path.absolute())


def lance_folder(location: Location, table: str) -> str:
    return local_path(location.folder if location.filename == f"{table}.lance" else location)


def chroma_client(location: Location) -> list[str]:
    if not location.is_remote:
        client = call("chromadb.PersistentClient", path=local_path(location))
        return ["import chromadb", f"client = {client}"]
    address = Address.parse(location, "CHROMA_API_KEY")
    key = ["headers={'x-chroma-token': os.environ['CHROMA_API_KEY']}"] * bool(address.key)
    place = dict(zip(("database", "tenant"), reversed(address.path), strict=False))
    port = address.port or (443 if address.tls else 8000)
    client = call(
        "chromadb.HttpClient", *key, host=address.host, port=port, ssl=address.tls, **place
    )
    return [f"import chromadb{', os' * len(key)}", f"client = {client}"]


def qdrant_client(location: Location) -> list[str]:
    imports = "from qdrant_client import QdrantClient"
    if not location.is_remote:
        return [imports, f"client = {call('QdrantClient', path=local_path(location))}"]
    address = Address.parse(location, "QDRANT_API_KEY")
    key = ["api_key=os.environ['QDRANT_API_KEY']"] * bool(address.key)
    client = call("QdrantClient", *key, url="/".join((address.url(6333), *address.path)))
    return [*["import os"] * len(key), imports, f"client = {client}"]


def milvus_connection(location: Location) -> tuple[list[str], str]:
    """The imports, and the keyword arguments of its client."""
    if not location.is_remote:
        if not location.filename.endswith(".db"):
            raise UsageError(f"pymilvus opens only a folder named NAME.db, unlike {location.name}")
        return [], f"uri={local_path(location)!r}"
    address = Address.parse(location, "MILVUS_TOKEN")
    given = [f"uri={address.url(443 if address.tls else 19530)!r}"]
    given += [f"db_name={name!r}" for name in address.path]
    key = ["token=os.environ['MILVUS_TOKEN']"] * bool(address.key)
    return ["import os"] * len(key), ", ".join((*given, *key))


def postgres_url(location: Location, driver: str = "psycopg") -> str:
    """For SQLAlchemy. The driver finds the password in PGPASSWORD or ~/.pgpass."""
    login = next((part for part in secrets_of(location.text) if part.endswith("@")), "")
    user = login.removesuffix("@").partition(":")[0]
    settings = parse_qsl(split_query(location.text)[1].removeprefix("?"))
    query = urlencode([pair for pair in settings if pair[0] in _PUBLIC_SETTINGS])
    place = location.name.partition("://")[2]
    return f"postgresql+{driver}://{user}{'@' * bool(user)}{place}{'?' * bool(query)}{query}"
