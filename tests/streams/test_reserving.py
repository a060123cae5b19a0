import os

from vecconv.streams.reserving import ReservingFile


def test_only_what_is_written_takes_room(tmp_path):
    content = os.urandom(300_000)
    with ReservingFile(path := tmp_path / "file", "w") as file:
        file.write(content)
        file.seek(5)
        file.write(content)
    assert path.read_bytes() == content[:5] + content
    assert getattr(path.stat(), "st_blocks", 0) * 512 < 1.5 * len(content)
