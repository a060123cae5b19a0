from typing import TYPE_CHECKING

from vecconv.cli.flags import AsJson
from vecconv.cli.terminal import print_json
from vecconv.core.printing import aligned

if TYPE_CHECKING:
    from vecconv.core.format import Format
    from vecconv.core.store import Store


def formats(as_json: AsJson = False) -> None:
    """List the formats and databases that can be read and written."""
    from vecconv.formats.registry import all_formats
    from vecconv.stores.registry import all_stores

    stores = all_stores()
    known: list[Format | Store] = [*all_formats().values(), *stores.values()]
    if as_json:
        print_json(
            [
                {
                    "name": format.name,
                    "description": format.description,
                    "suffixes": format.suffixes,
                    "writable": format.writable,
                    "keys": format.keys,
                    "dtypes": format.dtypes,
                    "database": format.name in stores,
                }
                for format in known
            ]
        )
        return
    rows = [(f.name, _written_for(f), f.description) for f in known]
    print(aligned([("name", "written for", "what it is"), *rows], wrap_last=True))


def _written_for(format: "Format | Store") -> str:
    if not format.writable:
        return "(read only)"
    addresses = [f"{scheme}://" for scheme in getattr(format, "schemes", ())[:1]]
    return " ".join([*format.suffixes, *addresses]) or "(--to only)"
