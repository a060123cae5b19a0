from vecconv.cli.flags import AsJson
from vecconv.cli.terminal import print_columns, print_json


def formats(as_json: AsJson = False) -> None:
    """List the formats that can be read and written."""
    from vecconv.formats.registry import all_formats

    known = all_formats().values()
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
                }
                for format in known
            ]
        )
        return
    rows = [
        (f.name, " ".join(f.suffixes) if f.writable else "(read only)", f.description)
        for f in known
    ]
    print_columns([("name", "written for", "what it is"), *rows])
