"""The app without a browser: its choices, its messages and what it hands back."""

import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import trustkit as tk
from trustkit.app import job as app_job
from trustkit.app import page as app_module
from trustkit.app.examples import EXAMPLES
from trustkit.app.job import Job, spreadsheet_safe_csv
from trustkit.app.page import App

SMALL = b"x,p,y\n0.5,0.2,0\n1.5,0.7,1\n2.5,0.4,0\n"


def biased_table(n_rows=400):
    """A model that says N(0, 1) of outcomes that are N(1, 1), in each way that the app takes."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=n_rows), "y": rng.normal(1, 1, n_rows)})
    members = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("member")
    sign = np.where(table["y"] > 0, "up", "down")
    return table.join(members).assign(sign=sign, p=0.5, q=0.5, m=0.0, s=1.0, low=-1.645, high=1.645)


MEMBERS = tuple(f"member{k}" for k in range(8))
JOBS = {
    "event": (
        Job(biased_table(), "sign", app_job.EVENT, ("p",), ("x",), classes=("down",)),
        [0.16],
    ),
    "classes": (
        Job(biased_table(), "sign", app_job.CLASSES, ("p", "q"), ("x",), classes=("up", "down")),
        [0.84, 0.16],
    ),
    "normal": (Job(biased_table(), "y", app_job.NORMAL, ("m", "s"), ("x",)), [1, 1]),
    "interval": (
        Job(biased_table(), "y", app_job.INTERVAL, ("low", "high"), ("x",)),
        [-2.28, 2.28],  # An interval keeps its centre, and this one holds 90% of N(1, 1).
    ),
    "ensemble": (Job(biased_table(), "y", app_job.ENSEMBLE, MEMBERS, ("x",)), [1] * 8),
}


@pytest.mark.parametrize("kind", JOBS)
def test_each_kind_is_found_wrong_and_moved_to_the_truth(kind):
    job, truth = JOBS[kind]
    result = job.run_audit()
    assert result.overall_pvalue < 0.05
    table = job.recalibrated(result)
    assert table[job.table.columns].equals(job.table)
    added = table[[f"{name} (recalibrated)" for name in job.predicted]]
    assert added.mean().tolist() == pytest.approx(truth, abs=0.06 if job.classes else 0.3)


def test_a_row_is_never_corrected_by_its_own_outcome():
    job = JOBS["normal"][0]
    result = job.run_audit()
    changed = replace(job, table=job.table.assign(y=job.table["y"].mask(job.table.index == 0, 4.0)))
    before, after = (each.recalibrated(result)["m (recalibrated)"] for each in (job, changed))
    assert before[0] == after[0]
    assert (before != after).mean() == pytest.approx(1 - 1 / app_job.N_FOLDS)


def test_rows_without_an_outcome_are_corrected_and_rows_without_a_feature_are_kept():
    job = replace(JOBS["normal"][0], table=biased_table())
    job.table.loc[3, "y"] = job.table.loc[5, "x"] = np.nan
    with pytest.warns(UserWarning, match="Omitted 2 of 400"):
        result = job.run_audit()
    corrected = job.recalibrated(result)["m (recalibrated)"]
    assert corrected[3] == pytest.approx(1, abs=0.3)
    assert corrected.index[corrected.isna()].tolist() == [5]


def test_text_cannot_run_as_a_formula_and_numbers_stay_numbers():
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "a;=1", "a\n=1", "well-known", None]
    table = pd.DataFrame({"=name": texts, "category": pd.Categorical(texts), "number": -1.5})
    header, *rows = csv.reader(io.StringIO(spreadsheet_safe_csv(table).decode("utf-8-sig")))
    safe = [
        "'=1+1",
        "'+A1",
        "'-A1",
        "'@SUM(A1)",
        " '=1",
        "\t'=1",
        "a;'=1",
        "a\n'=1",
        "well-known",
        "",
    ]
    assert header == ["'=name", "category", "number"]
    assert rows == [[text, text, "-1.5"] for text in safe]


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.data("football")) if "Foot" in n else n for n in EXAMPLES],
)
def test_an_example_fills_in_the_form(name):
    app, example = App(), EXAMPLES[name]()
    app.example.label = name
    job = app.form.job()
    assert app.table_message.value == ""
    assert (job.outcome, job.kind, job.features) == (
        example.outcome,
        example.kind,
        example.features,
    )
    assert set(job.predicted) == set(example.predicted)
    if example.classes:
        assert set(zip(job.classes, job.predicted, strict=True)) == set(
            zip(example.classes, example.predicted, strict=True)
        )


@pytest.mark.parametrize(
    "content, outcome, predicted, features, words",
    [
        (SMALL, None, None, (), "Choose the column that holds the outcome"),
        (SMALL, "y", None, ("x",), "Choose the columns that hold the prediction"),
        (SMALL, "y", "p", (), "Choose at least one column"),
        (SMALL, "y", "p", ("x", "y"), "is the outcome"),
        (SMALL, "y", "y", ("x",), "is chosen twice"),
        (SMALL, "y", "x", ("p",), "divide by 100"),
        (b"x,p,y\n1,low,0\n2,high,1\n", "y", "p", ("x",), "should hold numbers"),
    ],
)
def test_a_wrong_choice_shows_in_words(content, outcome, predicted, features, words):
    app = App()
    app.open_file("table.csv", content)
    app.form.outcome.value, app.form.features.value = outcome, features
    app.form.predicted[0].value = predicted
    app.run.click()
    assert words in app.audit_message.value and 'role="alert"' in app.audit_message.value


def test_a_reading_option_settles_an_ambiguous_file():
    app = App()
    app.open_file("table.csv", b"p;y\n2.500;1\n1.000;0\n2;0\n")
    assert "decimal=" in app.table_message.value
    app.reading.controls["decimal"].value = "."
    assert app.table_message.value == ""
    assert app.form.job().table["p"].tolist() == [2.5, 1, 2]
    app.open_file("another.csv", b"p;y\n2.500;1\n")
    assert "decimal=" in app.table_message.value


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(app_module, "MAX_UPLOADED_ROWS", 2)
    app = App()
    app.open_file("table.csv", SMALL)
    assert "The limit is 2 rows, but there are 3" in app.table_message.value


def test_the_page_audits_as_the_library_does():
    job = EXAMPLES["Rain forecasts (simulated)"]()
    forecast = tk.Probabilities(job.table["forecast"], classes=["dry", "rain"])
    direct = tk.audit(job.table[list(job.features)], job.table["weather"], forecast, rng=0)
    result = job.run_audit()
    assert np.array_equal(result.sample_region, direct.sample_region)
    assert "coast" in result.description[0].item() and "wind" in result.description[0].item()
