import platform

import pytest
from hypothesis import HealthCheck, settings

from vecconv.cli.main import run
from vecconv.core.wording import speaking_flags
from vecconv.kernels import active
from vecconv.streams import chunks

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


IS_ARM = platform.machine().lower() in ("aarch64", "arm64")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Relative names neither find what lies in the clone nor leave anything there."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_slow_kernel_notice(monkeypatch):
    """It tells of the install, not of a test's data, and warnings are errors here."""
    monkeypatch.setattr("vecconv.pipeline.slow_kernel.NOTICE_BYTES", float("inf"))


@pytest.fixture(autouse=True)
def messages_with_flags():
    """One wording serves the tests of both the commands and the functions. See `python_wording`."""
    with speaking_flags():
        yield


@pytest.fixture
def python_wording(messages_with_flags):
    """Messages name keyword arguments, as they do for a user of the functions."""
    with speaking_flags(False):
        yield


@pytest.fixture(params=["portable", "plain", *(["neon"] if IS_ARM else ["avx2", "avx512"])])
def kernel(request):
    """Each kernel in turn, for the whole library."""
    before = active.name
    if active.select(request.param) != request.param:
        active.select(before)
        pytest.skip(f"this machine or build has no {request.param} kernel")
    yield active.kernel
    active.select(before)


@pytest.fixture
def chunk_bytes(monkeypatch):
    return lambda size: monkeypatch.setattr(chunks, "CHUNK_BYTES", size)


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a new file and return its path."""

    def write(content, name="in.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def cli(capsys):
    """Run a command line in this process: (status, stdout, stderr)."""

    def invoke(*arguments):
        status = run(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return invoke


@pytest.fixture
def client_of(tmp_path):
    """A client of this class, with a folder of its own."""
    made = []

    def make(kind):
        kind.skip_if_missing()
        (folder := tmp_path / f"store{len(made)}").mkdir()
        made.append(kind(folder))
        return made[-1]

    yield make
    for client in made:
        client.close()
