import pytest

from tests.stores.clients import CLIENTS
from tests.stores.document_clients import DOCUMENT_CLIENTS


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


@pytest.fixture(
    params=[*CLIENTS, *DOCUMENT_CLIENTS],
    ids=lambda kind: kind.__name__.removesuffix("Client").lower(),
)
def db(request, client_of):
    """Each store in turn."""
    return client_of(request.param)
