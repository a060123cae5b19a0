import os
from urllib.parse import unquote, urlsplit

import pytest

from tests.frameworks.applications import Places


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """It lasts for a module, so that a source is written once for all its targets."""
    with pytest.MonkeyPatch.context() as patch:
        if password := urlsplit(os.environ.get("VECCONV_TEST_POSTGRES", "")).password:
            patch.setenv("PGPASSWORD", unquote(password))  # which `open_with` leaves out
        patch.setenv("ANONYMIZED_TELEMETRY", "False")
        yield (made := Places(tmp_path_factory.mktemp("places")))
        made.close()
