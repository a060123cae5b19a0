import re

_NUMBERED = re.compile(r"(.*?)([0-9]{1,7})", re.DOTALL)


def numbered_series(names: list[str]) -> dict[str, list[str]]:
    """Columns such as d0, d1, d2 under `d*`, in order. A series with a gap has none."""
    series: dict[str, list[tuple[int, str]]] = {}
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            series.setdefault(f"{match[1]}*", []).append((int(match[2]), name))
    found = {}
    for pattern, numbered in series.items():
        numbers, ordered = zip(*sorted(numbered), strict=True)
        is_whole = numbers[0] <= 1 and numbers == tuple(range(numbers[0], numbers[-1] + 1))
        if len(numbers) > 1:
            found[pattern] = list(ordered) if is_whole else []
    return found
