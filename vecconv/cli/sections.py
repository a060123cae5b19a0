"""The headings under which the help and the reference put flags, by what a user is doing."""

_SECTIONS = {
    "Choosing what to read": "from a-format b-format vector key keys-file keep collection member "
    "text bytes-as subwords limit",
    "Reading odd or damaged input": "encoding encoding-errors has-header on-bad-row ignore-count",
    "Joining and filtering rows": "join join-on where duplicates near-duplicates sample seed",
    "Building an embedding layer": "select fallback missing missing-out pad",
    "Shrinking and changing values": "dtype dim pca map-out map normalize decimals binarize",
    "Writing": "to force append verify meta header on-bad-key keys-out drop-keys spreadsheet-safe",
    "Naming and typing fields": "key-name vector-name keep-names fixed-size",
    "Writing a database or an index": "collection-name metric index",
    "Splitting and sharing the work": "shard-rows suffix threads workers scheduler resume",
}
_OF_FLAG = {f"--{flag}": title for title, flags in _SECTIONS.items() for flag in flags.split()}
_FOR_READING = list(_SECTIONS)[:2]
OWN = "Options"
TITLES = ["Arguments", OWN, *_SECTIONS]


def section_of(command: str, flag: str) -> str:
    """Outside `convert`, flags such as --seed and --metric are the command's own."""
    title = _OF_FLAG.get(flag, OWN)
    if command == "convert" or title in _FOR_READING:
        return title
    return _FOR_READING[0] if flag in ("--dtype", "--threads") else OWN
