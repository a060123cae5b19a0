"""Writes the frames of test_pickled_frames.py. Run it with an older pandas to add to frozen/."""

import sys

import numpy as np
import pandas as pd


def write_frames(prefix):
    keys = ["oak", "élm", "山"]
    values = np.array([[0.5, -1.25, 2.0], [1.5, 0.25, -0.75], [-2.5, 3.0, 0.125]], np.float32)
    days = pd.to_datetime(["2020-01-02", "2020-01-02", None])
    columns = {
        "text": ["a", np.nan, "c"],
        "id": keys,
        "embedding": list(values),
        "n": [1, 2, 3],
        "score": [0.5, 1.5, 2.5],
        "flag": [True, False, True],
        "kind": pd.Categorical(["x", None, "x"]),
        "when": days,
        "zoned": days.tz_localize("UTC").tz_convert("Europe/Paris"),
        "count": pd.array([1, None, 3], "Int64"),
        "typed": pd.array(["a", None, "é"], "string"),
        "meta": [{"at": days[0]}, {"at": pd.NaT}, {"at": pd.NA}],
    }
    pd.DataFrame(columns).to_pickle(prefix + "columns.pkl")
    pd.DataFrame(values, keys).to_pickle(prefix + "wide.pkl")
    pd.Series(list(values), keys).to_pickle(prefix + "series.pkl")


if __name__ == "__main__":
    write_frames(sys.argv[1])
