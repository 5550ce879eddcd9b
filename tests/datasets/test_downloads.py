"""Downloading and caching, against a server on the loopback interface."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from trustkit import datasets
from trustkit.datasets.downloads import SOURCES

DISTRICTS = "longitude,latitude\n-120.5,36.25\n-118.0,34.0\n"
# Like the original, this repeats two column names. Only the first two rows pass the filter.
DEFENDANTS = """\
name,sex,dob,age,race,juv_fel_count,decile_score,juv_misd_count,juv_other_count,priors_count,\
days_b_screening_arrest,c_charge_degree,is_recid,decile_score,score_text,priors_count,two_year_recid
PRIVATE,Male,1900-01-01,21,Other,0,3,1,2,4,-30,F,1,3,Low,4,1
PRIVATE,Female,1900-01-01,22,Asian,0,8,0,0,0,30,M,0,8,High,0,0
PRIVATE,Male,1900-01-01,23,Other,0,3,0,0,0,31,F,0,3,Low,0,0
PRIVATE,Male,1900-01-01,24,Other,0,3,0,0,0,,F,0,3,Low,0,0
PRIVATE,Male,1900-01-01,25,Other,0,3,0,0,0,0,O,0,3,Low,0,0
PRIVATE,Male,1900-01-01,26,Other,0,3,0,0,0,0,F,-1,3,Low,0,0
PRIVATE,Male,1900-01-01,27,Other,0,3,0,0,0,0,F,0,3,N/A,0,0
"""


class Publisher:
    """Serves a folder, and points trustkit's sources at it."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        self.server = HTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, name, text):
        (self.folder / name).write_bytes(text.encode())
        url = f"http://127.0.0.1:{self.server.server_port}/{name}"
        sha256 = hashlib.sha256(text.encode()).hexdigest()
        self.monkeypatch.setitem(SOURCES, name, replace(SOURCES[name], url=url, sha256=sha256))

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUSTKIT_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def publisher(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").mkdir()
    publisher = Publisher(tmp_path / "served", monkeypatch)
    yield publisher
    publisher.stop()


def test_one_download_serves_later_calls_offline(publisher, cache):
    publisher.publish("housing", DISTRICTS)
    first = datasets.housing()
    publisher.stop()
    assert first["latitude"].tolist() == [36.25, 34.0]
    assert datasets.housing().equals(first)
    assert [path.name for path in cache.iterdir()] == ["housing.csv"]


def test_compas_keeps_the_extract_and_nothing_personal(publisher, cache):
    publisher.publish("compas", DEFENDANTS)
    assert datasets.compas().to_numpy().tolist() == [
        ["Male", 21, "Other", 0, 1, 2, 4, "F", 3, 1],
        ["Female", 22, "Asian", 0, 0, 0, 0, "M", 8, 0],
    ]
    [kept] = cache.rglob("*")
    assert "PRIVATE" not in kept.read_text() and "1900" not in kept.read_text()


@pytest.mark.parametrize("name", SOURCES)
def test_a_download_with_another_hash_is_refused_and_not_kept(publisher, cache, name):
    publisher.publish(name, DEFENDANTS)
    (publisher.folder / name).write_text(DEFENDANTS[:-20])
    with pytest.raises(ValueError, match="hash differs"):
        getattr(datasets, name)()
    assert not list(cache.iterdir())


def test_a_changed_cache_file_is_refused_and_left_alone(publisher, cache):
    publisher.publish("housing", DISTRICTS)
    datasets.housing()
    (cache / "housing.csv").write_text("mine")
    with pytest.raises(ValueError, match="delete it to download it again"):
        datasets.housing()
    assert (cache / "housing.csv").read_text() == "mine"


def test_offline_one_line_says_how_to_get_the_data(publisher):
    publisher.publish("football", DISTRICTS)
    publisher.stop()
    with pytest.raises(OSError, match=r"datasets\.football\(\) once .* TRUSTKIT_DATA") as caught:
        datasets.football()
    assert "\n" not in str(caught.value)


@pytest.mark.data("housing", "football")
def test_the_quirks_that_the_docs_mention():
    housing = datasets.housing()
    assert (housing["median_house_value"] > 500_000).sum() == 965
    assert housing["total_bedrooms"].isna().sum() == 207
    assert len(housing[["longitude", "latitude"]].drop_duplicates()) == 12_590
    assert (datasets.football()["probtie"] == 0).sum() == 112
