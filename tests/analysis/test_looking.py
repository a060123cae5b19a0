"""The figures of how rows lie and how they moved, and the pictures of both."""

import re

import numpy as np
import pytest
from matplotlib import font_manager, rcParams
from sklearn.decomposition import PCA

import vecconv
from tests.support import any_warnings, command, random_table, refusal, warns

KEYS, NOISE = random_table(500, 32)
PLAIN_KEYS = [f"k{n}" for n in range(500)]


def spread_of(tmp_path, vectors):
    np.save(tmp_path / "t.npy", vectors)
    with any_warnings():
        return vecconv.inspect(tmp_path / "t.npy", check=True).check.spread


@pytest.mark.parametrize("rows", [500, 20])
def test_the_figures_of_a_healthy_table(tmp_path, rows):
    vectors = (NOISE * np.linspace(2, 0.5, 32) + 0.5)[:rows]
    spread = spread_of(tmp_path, np.vstack([vectors, np.zeros(32), np.full(32, np.nan)]))
    units, shares = (
        vectors / np.linalg.norm(vectors, axis=1)[:, None],
        PCA().fit(vectors).explained_variance_ratio_,
    )
    assert spread.sampled_rows == rows
    assert spread.mean_cosine == pytest.approx(
        (units @ units.T)[np.triu_indices(rows, 1)].mean(), abs=0.02
    )
    assert spread.variance_by_component == pytest.approx(shares[:10])
    assert spread.components_for_90_percent == np.argmax(shares.cumsum() >= 0.9) + 1
    assert not spread.collapsed


def test_a_collapsed_table_is_flagged(tmp_path):
    assert spread_of(tmp_path, np.outer(NOISE[:, 0], NOISE[0]) + NOISE / 20).collapsed
    assert spread_of(tmp_path, np.ones((30, 32))).collapsed
    spread = spread_of(tmp_path, NOISE + 7)
    assert (round(spread.mean_cosine, 2), spread.collapsed) == (0.98, True)
    printed = command("inspect", tmp_path / "t.npy", "--check", text=True).stdout
    assert re.search("collapsed +yes: the rows point nearly the same way", printed)
    assert spread_of(tmp_path, NOISE[:1]) is None


def test_percentiles_and_the_keys_that_moved_most(tmp_path):
    moved = NOISE.copy()
    moved[::2] += random_table(250, 32, seed=1)[1] * np.linspace(0, 1, 250)[:, None]
    for name, vectors in (("a.vecl", NOISE), ("b.vecl", moved)):
        vecconv.save(tmp_path / name, vectors, KEYS)
    found = vecconv.diff(tmp_path / "a.vecl", tmp_path / "b.vecl")
    cosines = (
        np.vecdot(NOISE, moved) / np.linalg.norm(NOISE, axis=1) / np.linalg.norm(moved, axis=1)
    )
    assert [row.key for row in found.moved_most] == [KEYS[n] for n in cosines.argsort()[:10]]
    wanted = {name: np.percentile(cosines, int(name)) for name in found.cosine_percentiles}
    assert found.cosine_percentiles == pytest.approx(wanted, abs=1e-6)
    assert not vecconv.diff(tmp_path / "a.vecl", tmp_path / "a.vecl").moved_most


@pytest.fixture
def texts_in(monkeypatch):
    monkeypatch.setitem(rcParams, "svg.fonttype", "none")
    return lambda path: [
        t.strip() for t in re.findall(r">([^<>]+)</text>", path.read_text("utf-8"))
    ]


def test_the_page_has_keys_and_a_legend(tmp_path, texts_in):
    columns = {"meta": [{"kind": ["_a", "$x$", None][n % 3], "n": n} for n in range(500)]}
    vecconv.save(
        path := tmp_path / "t.parquet", NOISE, [f"${k}^$" for k in PLAIN_KEYS], columns=columns
    )
    vecconv.inspect(path, plot=(page := tmp_path / "p.svg"), color="meta.kind")
    texts = texts_in(page)
    assert {
        "_a",
        "$x$",
        "(null)",
        "meta.kind",
        "Norms of all rows",
        "Variance by component",
    } <= set(texts)
    assert sum(text.startswith("$k") for text in texts) > 10
    assert "--force" in refusal(vecconv.inspect, path, plot=page)
    vecconv.inspect(path, plot=page, color="meta.n", overwrite=True)
    assert "meta.n" in texts_in(page)
    assert "its other columns: 'meta'" in refusal(
        vecconv.inspect, path, plot=page, color="kind", overwrite=True
    )
    assert "no value" in refusal(vecconv.inspect, path, plot=page, color="meta.x", overwrite=True)
    assert ".png, .svg, .pdf" in refusal(vecconv.inspect, path, plot=tmp_path / "p.gif")


def test_the_points_are_labelled_by_a_column(tmp_path, texts_in):
    columns = {"meta": [{"title": f"$t{n}" if n % 2 else None} for n in range(500)]}
    vecconv.save(path := tmp_path / "t.parquet", NOISE, PLAIN_KEYS, columns=columns)
    vecconv.inspect(path, plot=(page := tmp_path / "p.svg"), label="meta.title")
    texts = texts_in(page)
    assert sum(text.startswith("$t") for text in texts) > 10
    assert not {*PLAIN_KEYS, "None"} & set(texts)
    vecconv.inspect(path, plot=page, label="id", overwrite=True)
    assert set(PLAIN_KEYS) & set(texts_in(page))
    assert "'x' for --label" in refusal(vecconv.inspect, path, plot=page, label="x", overwrite=True)
    assert "applies to --plot" in refusal(vecconv.inspect, path, label="meta")


def test_the_legend_of_a_diff_is_clear_of_its_lines(monkeypatch):
    figures = []
    monkeypatch.setattr(
        "vecconv.analysis.plots.output.Plot.write", lambda _, figure, *__: figures.append(figure)
    )
    vecconv.save("a.vecl", NOISE, PLAIN_KEYS)
    vecconv.save("b.vecl", NOISE.round(), PLAIN_KEYS)
    vecconv.diff("a.vecl", "b.vecl", plot="p.png")
    figures[0].draw_without_rendering()
    (legend,) = figures[0].legends
    assert len(legend.texts) == 3
    assert not any(legend.get_window_extent().overlaps(a.get_tightbbox()) for a in figures[0].axes)


def test_a_script_that_no_font_has_is_shown_by_its_codes(tmp_path, texts_in, monkeypatch):
    own = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    vecconv.save(tmp_path / "t.vecl", NOISE, KEYS)
    with warns("no installed font has '词'"):
        vecconv.inspect(tmp_path / "t.vecl", plot=tmp_path / "p.svg")
    assert any(text.startswith("\\u8bcd") for text in texts_in(tmp_path / "p.svg"))


@pytest.mark.parametrize(
    "vectors", [NOISE[:2], NOISE[:, :1], np.ones((5, 3)), NOISE.astype("f8") * 1e200], ids=range(4)
)
def test_odd_tables_get_a_page_too(tmp_path, vectors):
    np.save(tmp_path / "t.npy", vectors)
    vecconv.inspect(tmp_path / "t.npy", plot=tmp_path / "p.png")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_the_picture_of_a_diff_names_the_key_that_moved(tmp_path, texts_in):
    vecconv.save(a := tmp_path / "a.vecl", NOISE, PLAIN_KEYS)
    vecconv.save(
        b := tmp_path / "b.vecl", NOISE * np.where(np.arange(500) == 77, -1, 1)[:, None], PLAIN_KEYS
    )
    vecconv.diff(a, b, plot=tmp_path / "p.svg")
    assert "k77" in texts_in(tmp_path / "p.svg")
    vecconv.diff(a, a, plot=tmp_path / "same.svg")
    assert "No key moved" in texts_in(tmp_path / "same.svg")
