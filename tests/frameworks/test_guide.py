"""The lines that the guide shows open the application that it has moved."""

from textwrap import dedent

from tests.docs.runner import Runner, blocks
from tests.docs.sample_tables import TEXTS, VECTORS
from tests.frameworks.langchain_application import LangChain, Model, driver_url

PAGE = "docs/move-an-application.md"


class PaymentModel(Model):
    def embed_query(self, text):
        return VECTORS[1].tolist()


def test_the_shown_lines_find_the_moved_documents(cli, places):
    place = places.new("postgres")
    next(Runner(cli, lambda: place.location).sections(PAGE))
    lines = dedent(next(blocks(PAGE))[2].partition("open it with:\n")[2])
    names = {"embeddings": PaymentModel()}
    exec(lines.replace("postgresql+psycopg://localhost/app", driver_url(place)), names)
    with LangChain("postgres", names) as moved:
        assert moved.search("paying", 1) == [("billing-2", TEXTS[1], {"lang": "en"})]
