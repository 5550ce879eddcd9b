"""The lessons as they are saved: what a reader without a kernel gets. nbval runs them."""

import json
import re

import nbformat
import pytest

from tests.repository import ROOT, data_loaded_by

LESSONS = sorted(ROOT.glob("notebooks/[0-9]*.ipynb"))
LOCAL_PATH = re.compile(
    r"(?<![\w.])/(home|Users|root|tmp|work|opt|var)/|site-packages|\b[A-Z]:\\\\\w"
)
# Boosted trees round differently from one machine to the next.
LEARNED = re.compile(r"tk\.(audit|compare|describe|explore)\(|tk\.LocalRecalibrator(\(\)|\.)")


@pytest.fixture(params=LESSONS, ids=lambda path: path.stem)
def path(request):
    return request.param


@pytest.fixture
def lesson(path):
    return nbformat.read(path, as_version=4)


def code_cells(lesson):
    return [cell for cell in lesson.cells if cell.cell_type == "code"]


def tagged(lesson, tag):
    return [cell for cell in code_cells(lesson) if tag in cell.metadata.get("tags", [])]


def outputs(lesson):
    return [output for cell in code_cells(lesson) for output in cell.outputs]


def test_lessons_are_numbered_without_gaps():
    assert LESSONS
    assert [int(path.name[:2]) for path in LESSONS] == list(range(1, len(LESSONS) + 1))


def test_is_small_enough_to_browse(path):
    assert path.stat().st_size < 1_500_000


def test_was_saved_from_one_clean_run(lesson):
    counts = [cell.execution_count for cell in code_cells(lesson)]
    assert counts == list(range(1, len(counts) + 1))
    assert "error" not in {output.output_type for output in outputs(lesson)}


def test_shows_its_pictures_without_a_kernel(lesson):
    formats = {name for output in outputs(lesson) for name in output.get("data", {})}
    assert "image/png" in formats
    assert "application/vnd.jupyter.widget-view+json" not in formats
    assert "widgets" not in lesson.metadata


def test_has_exercises_with_hidden_solutions(lesson):
    solutions = tagged(lesson, "solution")
    assert solutions
    assert all(cell.metadata.get("jupyter", {}).get("source_hidden") for cell in solutions)


def test_declares_the_data_that_it_loads(lesson):
    loaded = data_loaded_by("\n".join(cell.source for cell in code_cells(lesson)))
    assert sorted(lesson.metadata.get("trustkit", {}).get("data", [])) == sorted(loaded)


def test_holds_no_path_of_the_machine_that_ran_it(lesson):
    for output in outputs(lesson):
        output.get("data", {}).pop("image/png", None)
    assert LOCAL_PATH.search(json.dumps(lesson)) is None
