"""Users' text in a picture: as text and never as a formula, and in a font that has its script."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from matplotlib import font_manager, ft2font
from matplotlib.text import Text

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#999999"
_USUAL_FONT = "DejaVu Sans"


def label(text: str, longest: int = 18) -> str:
    """Cut short, and with what does not print escaped."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(c if c.isprintable() else _escaped(c) for c in text) or "''"


def letter(figure: Any) -> list[str]:
    """Gives each text its fonts. Returns the characters that none has, which it has escaped."""
    texts = [text for text in figure.findobj(Text) if text.get_text()]
    missing = {c for text in texts for c in text.get_text() if not c.isascii()}
    families: list[str] = []
    for name, codes in _fonts():
        if covered := {c for c in missing if codes.get_char_index(ord(c))}:
            missing, families = missing - covered, [*families, name]
        if not missing:
            break
    for text in texts:
        if "$" in text.get_text() and not text.get_text().startswith("$\\mathdefault"):
            text.set_parse_math(False)
        if not text.get_text().isascii():
            text.set_fontfamily(list(dict.fromkeys([_USUAL_FONT, *families])))
            text.set_text("".join(_escaped(c) if c in missing else c for c in text.get_text()))
    return sorted(missing)


def _escaped(character: str) -> str:
    return character.encode("unicode_escape").decode()


def _fonts() -> Iterator[tuple[str, Any]]:
    """The usual one, then the upright sans-serif ones, then the rest."""
    manager = font_manager.fontManager
    yield _USUAL_FONT, ft2font.FT2Font(manager.findfont(_USUAL_FONT))
    # matplotlib's list is from its first run, and lacks any font that was installed since.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(RuntimeError, OSError, ValueError):
            manager.addfont(path)
    fonts = {f.name: f.fname for f in manager.ttflist if (f.style, f.weight) == ("normal", 400)}
    for name in sorted(fonts, key=lambda name: ("Sans" not in name, name)):
        # These have a box for every character, or are for formulas.
        if not name.startswith(("Last Resort", "LastResort", ".LastResort", "cm", "STIX")):
            with suppress(RuntimeError, OSError, ValueError):
                yield name, ft2font.FT2Font(fonts[name])
