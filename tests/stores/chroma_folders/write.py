"""Run with an old Chroma installed, this freezes two folders that it wrote, as *VERSION.tar.xz."""

import json
import struct
import tarfile
import tempfile
from pathlib import Path

import chromadb
from history import NAMES, write_history


def anonymous(member):
    member.uname = member.gname = ""
    member.uid = member.gid = member.mtime = 0
    return member


def write_few(client):
    for space in ("cosine", "ip", "l2"):
        # Some rows are then in a saved index, and the last only in the log.
        metadata = {"hnsw:space": space, "hnsw:batch_size": 3, "hnsw:sync_threshold": 3}
        collection = client.create_collection(f"by_{space}", metadata=metadata)
        for key, vector in zip("abcd", ([1.0, 0.0], [0.0, 2.0], [-4.0, 0.0], [0.0, -8.0])):  # noqa: B905
            collection.add([key], [vector], documents=[key.upper()])
    client.get_collection("by_ip").modify(metadata={"owner": "me"})  # its space stays


def write_vectors(client, folder):
    """What this version itself reads."""
    vectors = {}
    for space in NAMES:
        collection = client.get_collection(f"by_{space}")
        rows = {
            key: collection.get([key], include=["embeddings"]) for key in collection.get()["ids"]
        }
        vectors[space] = {key: list(map(float, row["embeddings"][0])) for key, row in rows.items()}
    Path(folder, "vectors.json").write_text(json.dumps(vectors))


def freeze(folder, stem):
    for header in Path(folder).glob("*/header.bin"):  # unused room has stray bytes of memory
        rows, row_bytes = struct.unpack_from("<20xQQ", header.read_bytes())
        for name, used in (("data_level0.bin", rows * row_bytes), ("length.bin", rows * 4)):
            content = header.with_name(name).read_bytes()
            header.with_name(name).write_bytes(content[:used].ljust(len(content), b"\0"))
    with tarfile.open(Path(__file__).with_name(f"{stem}.tar.xz"), "w:xz") as frozen:
        frozen.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    settings = chromadb.Settings(anonymized_telemetry=False)
    with tempfile.TemporaryDirectory() as folder:
        write_few(chromadb.PersistentClient(folder, settings))
        freeze(folder, chromadb.__version__)
    with tempfile.TemporaryDirectory() as folder:
        write_history(client := chromadb.PersistentClient(folder, settings), seed=1)
        write_vectors(client, folder)
        freeze(folder, f"history-{chromadb.__version__}")
