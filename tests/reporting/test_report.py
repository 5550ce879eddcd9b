import json
import os
import re
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bokeh.document import Document
from bokeh.models import ColumnDataSource

import trustkit as tk
from tests.plots.cases import MARKUP, audited, disc, elce_tested, mixed, voronoi
from trustkit.reporting.document import report_html


def prose(page):
    return page[: page.index("<script")]


def figures(page):
    content = re.search('id="figures">(.*?)</script>', page, re.DOTALL)[1]
    return Document.from_json(json.loads(content))


def columns_in(page):
    sources = figures(page).select({"type": ColumnDataSource})
    return [np.asarray(column) for source in sources for column in source.data.values()]


def test_an_audits_report_has_every_part_also_after_reloading(tmp_path):
    audited().to_netcdf(tmp_path / "audit.nc")
    tk.report(xr.load_dataset(tmp_path / "audit.nc"), tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text("utf-8")
    finding = escape(audited().description.values[0]).replace("&#x27;", "&#39;")
    parts = ["1 finding", finding, "run high", "rows are independent", "alpha</th><td>0.05"]
    assert [part for part in [*parts, np.__version__] if part not in prose(page)] == []
    assert [plot.title.text for plot in figures(page).roots] == [
        "Regions by verdict",
        "Calibration of all rows",
        "Where it lies",
        "Calibration of finding 1",
    ]
    assert "<img src=x" not in page


def test_a_tests_report_gives_its_verdict_either_way():
    assert "is not locally calibrated (p = 0.005, 600 rows)" in report_html(elce_tested())
    sound = tk.elce_test([0, 1, 2, 3], [0, 1, 1, 0], tk.Probabilities([0.5] * 4), null="bound")
    assert "found no local miscalibration" in report_html(sound)
    assert tk.describe(sound).splitlines()[1].startswith("That is no proof of calibration")


def test_a_report_holds_only_the_columns_that_it_draws_and_in_no_order():
    x, y, base, _ = disc(300)
    x = x.assign(secret=np.random.default_rng(7).normal(size=300)).rename(index="patient{}".format)
    result = tk.score_regions(tk.kdtree_regions(x), y, base)
    page = report_html(result, columns=["east", "north"])
    long = [column for column in columns_in(page) if len(column) == 300]
    assert not any(np.isin(column, [*y, *x.secret]).any() for column in long)
    assert not any(np.array_equal(column, x.east) for column in long)
    assert any(np.array_equal(np.sort(column), np.sort(x.east)) for column in long)
    assert "patient1" not in page


@pytest.mark.parametrize("make", [audited, elce_tested, lambda: voronoi(500)])
def test_without_maps_only_summaries_remain(make):
    assert max(column.size for column in columns_in(report_html(make(), maps=False))) <= 30


def test_small_groups_are_counted_but_not_described():
    labels, y = ["crowd"] * 50 + ["loner"], [*np.linspace(-1.7, 1.7, 50), 987.0]
    scored = tk.score_regions(tk.group_regions(labels), y, tk.Normal(np.zeros(51), std=1))
    text = prose(report_html(scored, maps=False))
    assert "1 miscalibrated region of fewer than 10 rows" in text
    assert ("crowd" in text, "loner" in text, "987" in text) == (True, False, False)


def test_findings_measured_again_are_reported_and_explored():
    x, y, prediction = mixed(600)
    again = tk.remeasure(audited(), x, y, prediction)
    assert "Miscalibrated: 1 of" in prose(report_html(again))
    assert len(tk.explore(again, region=0).selection) == again.n_samples[0]


def test_results_from_dask_are_reported_without_rows():
    dd = pytest.importorskip("dask.dataframe")
    table = pd.DataFrame({"site": ["a", "b"] * 50, "x": np.linspace(0, 1, 100), "y": 1, "p": 0.5})
    table = dd.from_pandas(table, npartitions=2)
    scored = tk.score_regions(tk.group_regions(table.site), table.y, tk.Probabilities(table.p))
    tested = tk.elce_test(table[["x"]], table.y, tk.Probabilities(table.p), n_resamples=99)
    assert "Miscalibrated: 2 of 2 regions" in report_html(scored)
    assert "is not locally calibrated" in report_html(tested)
    for result in (scored, tested):
        with pytest.raises(ValueError, match="Dask"):
            tk.explore(result)


def test_a_failed_write_leaves_the_older_file(tmp_path, monkeypatch):
    def fill_the_disk(path, text, **_):
        path.write_bytes(text[:100].encode())
        raise OSError("No space left on device")

    (tmp_path / "audit.html").write_text("older")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        tk.report(audited(), tmp_path / "audit.html", maps=False)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("audit.html", "older")]


def test_writing_over_a_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "audit.html"
    path.touch(0o600)
    mode = os.stat(path).st_mode
    tk.report(audited(), path, title=MARKUP, maps=False)
    assert os.stat(path).st_mode == mode
    assert "<h1>&lt;img" in path.read_text("utf-8")


def test_bad_paths_and_results_are_named(tmp_path):
    with pytest.raises(IsADirectoryError, match="is a folder"):
        tk.report(audited(), tmp_path)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        tk.report(audited(), tmp_path / "none" / "audit.html")
    with pytest.raises(ValueError, match="got one of tessellate"):
        tk.report(tk.tessellate([0, 1]), tmp_path / "cells.html")
    assert list(tmp_path.iterdir()) == []
