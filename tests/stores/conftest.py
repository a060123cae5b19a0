import pytest

from tests.stores.clients import CLIENTS
from tests.stores.document_clients import DOCUMENT_CLIENTS


@pytest.fixture(
    params=[*CLIENTS, *DOCUMENT_CLIENTS],
    ids=lambda kind: kind.__name__.removesuffix("Client").lower(),
)
def db(request, client_of):
    """Each store in turn."""
    return client_of(request.param)
