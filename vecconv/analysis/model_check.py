"""Whether the vectors of a sample are those that a model gives for its texts."""

from dataclasses import dataclass

import numpy as np

from vecconv.core.analysis_options import InspectOptions
from vecconv.core.batch import Batch
from vecconv.core.reading import Reading
from vecconv.embedding.model import open_model
from vecconv.embedding.queries import recipe, replayed, text_problem
from vecconv.numeric.bits import as_signs
from vecconv.numeric.norms import unit_rows
from vecconv.steps.embed import texts_of, with_text_found
from vecconv.steps.sample import Reservoir

SAMPLED_ROWS = 500
"""So a fault in 1% of the rows is missed once in 150 times."""
# Rounding, other hardware and a store's normalising stay above these. A bit near 0 may flip.
_LOWEST_COSINE, _LOWEST_FOR_BITS = 0.995, 0.95


@dataclass(frozen=True)
class ModelCheck:
    model: str
    sampled_rows: int
    """Those of the sample that have a text."""
    wrong_rows: int
    first_wrong: list[str]
    """Up to five, each with its cosine to the model's vector."""


class ModelChecker:
    def __init__(self, reading: Reading, asked: InspectOptions) -> None:
        self._model, self._asked = open_model(asked.embed or ""), asked
        self._sample, reading = Reservoir(SAMPLED_ROWS, seed=0), with_text_found(reading)
        self.reading = reading.with_batches(map(self._sampled, reading.batches))
        """The same rows, to be read before `result`."""

    def _sampled(self, batch: Batch) -> Batch:
        self._sample.add(batch)
        return batch

    def result(self) -> ModelCheck:
        reading, model, asked, schema = self.reading, self._model, self._asked, self.reading.schema
        rows = [
            (text, batch.vectors[row], batch.place(row))
            for batch in self._sample.batches()
            for row, text in enumerate(texts_of(batch, schema.text_name))
            if not text_problem(text)
        ]
        if not rows:
            raise reading.notes.error("no sampled row has a text; name its column with --text")
        texts, stored, places = map(list, zip(*rows, strict=True))
        prompt, steps = recipe(schema, model)
        vectors = model.embed(texts, prompt if asked.prompt is None else asked.prompt)
        vectors, values = replayed(vectors, steps, reading.name, asked.map), np.array(stored)
        if vectors.shape[1] != schema.width:
            widths = f"{schema.width:,} values, where the model gives {vectors.shape[1]:,}"
            return ModelCheck(model.name, len(rows), len(rows), [f"{places[0]}: {widths}"])
        if schema.is_bits:
            vectors, values = np.where(vectors > 0, 1.0, -1.0), as_signs(values, schema.bits)
        with np.errstate(all="ignore"):
            cosines = np.vecdot(unit_rows(vectors), unit_rows(values))
        lowest = _LOWEST_FOR_BITS if schema.is_bits else _LOWEST_COSINE
        wrong = np.flatnonzero(~(cosines >= lowest))
        first = [f"{places[row]}: cosine {cosines[row]:.3f}" for row in wrong[:5]]
        return ModelCheck(model.name, len(rows), len(wrong), first)
