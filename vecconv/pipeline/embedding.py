"""What `--embed` needs to know of its job, so as to do no work twice."""

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from vecconv.core.context import Context
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.core.step_options import StepOptions
from vecconv.reading.inputs import Inputs
from vecconv.reading.open import open_inputs
from vecconv.steps.embed import Embed

if TYPE_CHECKING:
    from vecconv.writing.target import Target


def with_embedding_planned(
    steps: tuple[Step, ...], inputs: Inputs, options: StepOptions, target: "Target | None"
) -> tuple[Step, ...]:
    source = [first.absolute().name for first in (inputs.given or inputs.locations)[:1]]

    def planned(step: Embed) -> Embed:
        # A worker has another working directory.
        model = os.path.abspath(step.model) if os.path.isdir(step.model) else step.model
        return replace(
            step,
            model=model,
            job=repr((source, inputs.options.collection, model, step.prompt)),
            stored=partial(_stored_rows, target) if target and target.options.append else None,
            needs_own_values=options.near_duplicates is not None,
        )

    return tuple(planned(step) if isinstance(step, Embed) else step for step in steps)


def _stored_rows(target: "Target", source: Reading, context: Context) -> Reading:
    from vecconv.stores.connection import connected
    from vecconv.writing.database.application import usual_name

    context.notes, asked = Notes(target.name, quiet=True), target.options
    kept = target.suited_to(source.origin.format, source.schema).kept_names
    name = kept.get("collection_name") or usual_name(source.schema, target)
    if store := target.store:
        with connected(store, target.location, context.notes) as database:
            name = asked.collection_name or database.own_collection or name
            name = name or database.default_collection
    read = ReadOptions(on_bad_row="skip", ignore_count=True)
    read = replace(read, collection=name, vector=asked.vector_name) if store else read
    inputs = Inputs.of_file(target.location, target.format.name, read)
    return open_inputs(replace(inputs, store=store), context)
