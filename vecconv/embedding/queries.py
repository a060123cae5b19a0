"""Giving new texts the vectors that a table's rows would have got."""

from collections.abc import Sequence

import numpy as np

from vecconv.core.batch import Array, Schema
from vecconv.core.description import BEFORE_MAP, MODEL, PROMPT, STEPS
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.location import Location, PathOrUrl
from vecconv.embedding.model import Model, is_same_model, open_model, recorded_model
from vecconv.formats.map_file import map_step, read_map
from vecconv.numeric.norms import unit_rows
from vecconv.streams.inputs import open_source

# E5's and Nomic's, which their repositories do not state.
_QUERY_PROMPTS = {"": "", "passage: ": "query: ", "query: ": "query: "}
_QUERY_PROMPTS["search_document: "] = "search_query: "


def embed_queries(
    texts: Sequence[str],
    table: Schema,
    name: str,
    embed: PathOrUrl | None = None,
    prompt: str | None = None,
    map: PathOrUrl | None = None,
) -> Array:
    """A row for each text, to search the table `name` with. `embed` names the model, if given."""
    for number, text in enumerate(texts):
        if problem := text_problem(text):
            raise UsageError(f"query {number + 1} {problem}")
    models = models_of(table)
    if embed is None and not models:
        raise VecconvError(f"{name} does not record its model; name that with --embed MODEL")
    # With its map, a mapped table is asked by the model that its rows came from.
    recorded = list(models.values())[-1 if map else 0] if models else ""
    try:
        model = recorded_model(recorded) if embed is None else open_model(embed)
    except UsageError:
        raise
    except VecconvError as error:
        remedy = "; --embed MODEL names another" * (not embed and "cannot load" in str(error))
        raise VecconvError(f"{name}: {error}{remedy}") from None
    if table.model and not any(is_same_model(model.name, own) for own in models.values()):
        raise VecconvError(
            f"{name}: its model is {show(table.model, 200)}, not {show(model.name, 200)}; if they "
            "are the same, first convert it with --meta model=NAME"
        )
    used, steps = recipe(table, model)
    if prompt is None:
        prompt = model.query_prompt if used == model.document_prompt else _QUERY_PROMPTS.get(used)
    if prompt is None:
        raise VecconvError(
            f"{name}: its texts had the prompt {show(used, 200)}; give the questions theirs with "
            "--prompt, which may be the same or ''"
        )
    if not texts:
        return np.empty((0, table.dim), table.dtype)
    vectors = model.embed(list(texts), prompt, are_queries=True)
    vectors = replayed(vectors, steps, name, map)
    if vectors.shape[1] != table.width:
        raise VecconvError(
            f"{name}: its rows have {table.width:,} values, but {show(model.name, 200)} gives "
            f"{vectors.shape[1]:,}, and no cut or map is recorded that would explain it"
        )
    return np.packbits(vectors > 0, axis=1) if table.is_bits else vectors


def text_problem(text: object) -> str | None:
    if not isinstance(text, str) or not text.strip():
        return "has no text"
    return None if text.encode(errors="replace").decode() == text else "has text that is no Unicode"


def models_of(table: Schema) -> dict[int, str]:
    """The models that the metadata names, by how many maps ago, the latest first."""
    found = {e.count(BEFORE_MAP): name for e, name in table.metadata.items() if _is_model(e)}
    return dict(sorted(found.items()))


def _is_model(entry: str) -> bool:
    return entry == BEFORE_MAP * entry.count(BEFORE_MAP) + MODEL


def recipe(table: Schema, model: Model) -> tuple[str, list[str]]:
    """The prompt that the table's texts had under this model, and the steps that followed."""
    found = (maps for maps, own in models_of(table).items() if is_same_model(model.name, own))
    maps, steps = next(found, 0), list[str]()
    for ago in range(maps, -1, -1):
        steps += filter(None, table.metadata.get(BEFORE_MAP * ago + STEPS, "").split(", "))
        if ago and not (steps and steps[-1].startswith("map ")):
            steps.append("map")  # which one was not recorded
    return table.metadata.get(BEFORE_MAP * maps + PROMPT, model.document_prompt), steps


def replayed(vectors: Array, steps: list[str], name: str, map: PathOrUrl | None) -> Array:
    if map is not None and not any(step.startswith("map") for step in steps):
        raise UsageError(f"{name}: no map followed this model, so leave --map out")
    for step in steps:
        kind, _, value = step.partition(" ")
        if kind == "dim" and value.isdecimal() and len(value) < 10:
            vectors = vectors[:, : int(value)]
        elif kind == "normalize":
            vectors = unit_rows(vectors)
        elif kind == "map":
            vectors = _mapped(vectors, step, name, map)
        elif kind != "embed":
            raise VecconvError(f"{name}: its rows went through {show(step)}, which is not known")
    return vectors


def _mapped(vectors: Array, step: str, name: str, file: PathOrUrl | None) -> Array:
    if file is None:
        raise VecconvError(
            f"{name}: its rows went through --map or --pca, and so must new texts; pass that "
            "map's file as --map, which for --pca is the one from --map-out"
        )
    with open_source(location := Location.input(file)) as source:
        space_map, _ = read_map(source)
    if step not in ("map", map_step(space_map)) or space_map.dims[0] != vectors.shape[1]:
        raise VecconvError(f"{name}: its rows went through another map than {location.name}")
    return space_map.astype(np.float64).apply(vectors)
