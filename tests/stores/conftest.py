import pytest

from tests.stores.clients import CLIENTS
from tests.stores.document_clients import DOCUMENT_CLIENTS
from tests.stores.milvus_clients import MILVUS_CLIENTS


@pytest.fixture(
    params=[*CLIENTS, *DOCUMENT_CLIENTS, *MILVUS_CLIENTS],
    ids=lambda kind: kind.__name__.removesuffix("Client").lower(),
)
def db(request, client_of):
    """Each store in turn."""
    return client_of(request.param)
