"""A model behind OpenAI's API. The client's own variables give the address and the key."""

import os
import re

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.extras import import_extra
from vecconv.embedding.model import SERVICE, Model, TextRefused

# A request may have 2,048 inputs and 300,000 tokens, and a token takes a byte at least.
_MOST_TEXTS, _MOST_BYTES = 2048, 300_000
_RETRIES = 6  # a rate limit outlasts the client's two


class ServiceModel(Model):
    def __init__(self, name: str) -> None:
        self.name, self._library = name, import_extra("openai", "openai", "--embed openai:NAME")
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (key or os.environ.get("OPENAI_BASE_URL")):
            raise UsageError(f"{name} needs OPENAI_API_KEY, or OPENAI_BASE_URL for another server")
        if not (key.isascii() and key.isprintable()):
            raise UsageError("OPENAI_API_KEY has a character that no key has; set it again")
        self._client = self._library.OpenAI(api_key=key or "no-key", max_retries=_RETRIES)
        self.version = str(self._client.base_url)

    def embed(self, texts: list[str], prompt: str, *, are_queries: bool = False) -> Array:
        requests: list[list[str]] = [[]]
        size = 0
        for text in (prompt + text for text in texts):
            size += (own := len(text.encode()))
            if requests[-1] and (size > _MOST_BYTES or len(requests[-1]) == _MOST_TEXTS):
                requests.append([])
                size = own
            requests[-1].append(text)
        return np.concatenate(list(map(self._request, requests)))

    def _request(self, texts: list[str]) -> Array:
        try:
            reply = self._client.embeddings.create(input=texts, model=self.name[len(SERVICE) :])
            by_index = {item.index: item.embedding for item in reply.data}
            vectors = np.array([by_index[at] for at in range(len(texts))], np.float32)
            (dim,) = vectors.shape[1:]
            if not dim or len(reply.data) != len(texts) or self.dim not in (None, dim):
                raise ValueError
        except self._library.OpenAIError as error:
            raise self._failure(error) from None
        except (AttributeError, KeyError, TypeError, ValueError):
            problem = "the reply does not have one vector of the model's width for each text"
            raise VecconvError(f"{self.name}: {problem}") from None
        self.dim = dim
        return vectors

    def _failure(self, error: Exception) -> VecconvError:
        status, body = getattr(error, "status_code", None), getattr(error, "body", None)
        if status == 401:  # whose message quotes a part of the key
            return VecconvError(f"{self.name}: the service refused the key; check OPENAI_API_KEY")
        said = str(body.get("message", body) if isinstance(body, dict) else error)
        secret = rf"{re.escape(self._client.api_key)}|\b(sk-|Basic )\S+"
        said = show(re.sub(secret, "***", said), 300)
        if status is None:
            return VecconvError(f"{self.name}: no reply ({said}); check OPENAI_BASE_URL")
        is_of_text = status == 413 or (status in (400, 422) and _OF_TEXT.search(said))
        kind = TextRefused if is_of_text else VecconvError
        return kind(f"{self.name}: the service answered {status}: {said}")


_OF_TEXT = re.compile("token|length|too (long|large|many)|batch size", re.IGNORECASE)
