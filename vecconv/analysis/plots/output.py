"""The file that `--plot` names."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from vecconv.core.errors import UsageError, listed, os_errors
from vecconv.core.extras import how_to_install
from vecconv.core.location import Location, PathOrUrl
from vecconv.core.notes import Notes
from vecconv.pipeline.job import refuse_to_replace
from vecconv.streams.outputs import check_target, open_output

_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Plot:
    location: Location
    overwrite: bool

    def write(self, figure: Any, notes: Notes | None = None) -> None:
        from vecconv.analysis.plots.lettering import letter

        if (escaped := letter(figure)) and notes:
            notes.about(self.location.name).warn(
                f"no installed font has {listed(escaped, 3)}, so such characters are shown by "
                "their codes; Noto's fonts cover most scripts"
            )
        with (
            os_errors(self.location.name, "write"),
            open_output(self.location, overwrite=self.overwrite) as output,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore", UserWarning)  # about layout, or a script's shaping
            figure.savefig(output.stream, format=self.location.filename.lower().rpartition(".")[2])
            output.commit()


def check_plot(
    path: PathOrUrl | None, overwrite: bool, inputs: Iterable[Location] = ()
) -> Plot | None:
    """Refuses now what would otherwise fail once all has been read."""
    if path is None:
        return None
    if not find_spec("matplotlib"):
        raise UsageError(f"--plot needs matplotlib; {how_to_install('plot')}")
    location = Location.output(path)
    if not location.filename.lower().endswith(_SUFFIXES):
        raise UsageError(f"--plot writes {', '.join(_SUFFIXES)}; {location.name} is none of them")
    refuse_to_replace([location], list(inputs))
    check_target(location, overwrite)
    with open_output(location, overwrite=overwrite):
        return Plot(location, overwrite)
