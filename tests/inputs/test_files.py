"""One small table, saved in the ways that people save tables."""

import re

import numpy as np
import pandas as pd
import pytest

from trustkit.inputs import files
from trustkit.inputs.files import read_table
from trustkit.inputs.splitting import OPENING_LINES

CLEAN = "city,income,p,y\nZürich,1200.5,0.125,1\nKöln,-80,0.8,0\nNA,,0.05,1\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["Zürich", "Köln", "NA"],
        "income": [1200.5, -80, np.nan],
        "p": [0.125, 0.8, 0.05],
        "y": [1, 0, 1],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "spaces after separators": CLEAN.replace(",", ", "),
    "blank rows": "\n" + CLEAN.replace("\nKöln", "\n,,,\n  \nKöln") + ",,,\n\n",
    "dashes below the header": CLEAN.replace("y\n", "y\n,-,---,-\n"),
    "title": "Forecasts, spring\n\n" + CLEAN,
    "padded title": "Forecasts;;;\nSource:;our model;;\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "title and trailing separator": "Forecasts\n" + CLEAN.replace("\n", ",\n"),
    "leading separator": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "typographic minus": CLEAN.replace("-", "−"),
    "percent sign": CLEAN.replace("0.125", "12.5%"),
    "missing spelled out": CLEAN.replace("NA,,", "NA,#N/A,"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "table.CSV").write_bytes(text.encode(saved_as))
        return read_table(tmp_path / "table.CSV", **options)

    return read


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_text_variants_give_the_clean_table(read, variant):
    pd.testing.assert_frame_equal(read(SAME_TABLE[variant]), EXPECTED)


def test_parquet(tmp_path):
    EXPECTED.to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.parquet"), EXPECTED)


def test_excel_with_a_title_and_a_second_sheet(tmp_path):
    path = tmp_path / "table.xlsx"
    table = EXPECTED.assign(day=pd.to_datetime(["2024-01-02"] * 3), wet=[True, False, True])
    with pd.ExcelWriter(path) as workbook:
        table.to_excel(workbook, sheet_name="rows", index=False, startrow=2, startcol=1)
        workbook.sheets["rows"]["A1"] = "Forecasts"
        pd.DataFrame({"note": ["draft"]}).to_excel(workbook, sheet_name="notes")
    with pytest.raises(ValueError, match=r"sheets \['rows', 'notes'\]. Choose one with sheet="):
        read_table(path)
    assert read_table(path, sheet="rows").astype(object).equals(table.astype(object))


@pytest.mark.parametrize("separator, decimal", [(",", "."), (";", ","), ("\t", ".")])
def test_random_numbers_come_back_to_the_last_bit(read, separator, decimal):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 2)) * 10.0 ** rng.integers(-20, 20, (300, 2)))
    table.columns = ["a", "b"]
    assert read(table.to_csv(sep=separator, decimal=decimal, index=False)).equals(table)


@pytest.mark.parametrize(
    "text, message, options, first_value",
    [
        ("a;b\n1,234;x\n5,678;y", "line 2: '1,234'.*decimal=", {"decimal": ","}, 1.234),
        ("a;b\n1.234;x\n5;y", "line 2: '1.234'.*decimal=", {"decimal": ","}, 1234),
        ('a,b\n"1,234",x\n5,y', "line 2: '1,234'.*decimal=", {"decimal": "."}, 1234),
        ('a,b\n1.250,"1,2"\n2,3', "line 2: '1.250'.*decimal=", {"decimal": ","}, 1250),
        ('a,b\n1.250,"1,2"\n2,3', "line 2: '1.250'", {"text_columns": "b"}, 1.25),
        ("a,b\n3+,x\n1,y\n2,z", r"line 2: '3\+'.*text_columns=", {"text_columns": ["a"]}, "3+"),
        ("a,b\n$3,x\n$1,y", r"2 of 2 values are not plain", {"text_columns": "a"}, "$3"),
        ("0,1\n0.2,0.8\n0.3,0.7", "Line 1 should name.*header_line=", {"header_line": 1}, 0.2),
        ("p\n0,5\n0,25", "Line 1 names too few", {"separator": ";"}, 0.5),
        (
            "a,b\n01/02/2024,x\n03/04/2024,y",
            "day or the month first.*line 2: '01/02/2024'.*date_format=",
            {"date_format": "%d/%m/%Y"},
            pd.Timestamp("2024-02-01"),
        ),
    ],
)
def test_an_ambiguity_is_named_and_an_option_settles_it(read, text, message, options, first_value):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert read(text, **options).iloc[0, 0] == first_value


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "The file is empty"),
        ("a,b\n", "no rows below its header on line 1"),
        ("x,1,0.5\ny,2,0.25\n", "Line 1 should name the columns"),
        ("a,,,\n1,2,3,4\n4,5,6,7\n", "Line 1 names too few columns"),
        ("a,,c\nx,y,z\nu,v,w\n", "could be on line 1 or on line 2"),
        ("a,b\n12%,x\n15,y\n40%,z", "lack the % sign.*line 3: '15'"),
        ("a,b\n12%,x\n0.5,y\n40%,z", "lack the % sign.*line 3: '0.5'"),
        ("a,b\n12,x\n15,y\n40%,z", "lack the % sign.*line 2: '12'"),
        ("a,b\n28/03/2024,x\n29/03/2024,x\n03/28/2024,y", "not dates.*line 4"),
        ("a,b\n2024/03/28,x\n2024/28/03,y", "not dates.*line 3"),
        ("a,b\n28/03/24,x\n29/03/24,y", "not dates.*line 2"),
        ("a\n" + "unknown\n" * 30 + "\n".join(map(str, range(10))), "line 2: 'unknown'"),
        ("a,a\n1,2\n", "two columns the name 'a'"),
        (CLEAN + "Bern,3", "Line 5 has 2 fields, but the header on line 1 has 4"),
        (CLEAN + "Bern,3,0,5,1", "Line 5 has 5 fields"),
        (CLEAN + '"Bern,3,0.5,1\nGraz,1,0.5,1', "Line 5 cannot be split"),
        (CLEAN + "Total,1120.5,0.975,2", "Line 5 says 'Total'"),
        (CLEAN + '\n"Be\nrn",1,0.5,1\nGraz,#DIV/0!,0.5,1', "'income'.*line 8: '#DIV/0!'"),
        (GERMAN + "Bern;3;0.5;1", "decimal mark ','.*line 5: '0.5'"),
        ("a,b\n2024-01-02,x\n2024-02-30,y", "not dates.*line 3: '2024-02-30'"),
    ],
)
def test_a_broken_table_is_refused_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"])
def test_dates_are_read_when_one_of_them_shows_the_order(read, form):
    days = pd.to_datetime(["2024-02-01", "2024-03-28"])
    assert read("day\n" + "\n".join(days.strftime(form)))["day"].tolist() == days.tolist()


@pytest.mark.parametrize(
    "dates",
    [
        {"02-May-2024": "2024-05-02", "03-Jun-2024": "2024-06-03"},
        {"3/28/2024 1:05 PM": "2024-03-28 13:05", "3/4/2024 11:05 AM": "2024-03-04 11:05"},
        {"Mar 28, 2024": "2024-03-28", "September 1, 2024": "2024-09-01"},
        {"28.03.2024": "2024-03-28", "01.02.2024 10:00": "2024-02-01 10:00"},
        {"28/03/2024": "2024-03-28", "2024-02-01T23:30-05:00": "2024-02-02 04:30"},
    ],
)
def test_no_date_depends_on_the_first_row(read, dates):
    for written in (list(dates), list(dates)[::-1]):
        table = read("day;y\n" + "".join(f"{day};1\n" for day in written))
        assert table["day"].tolist() == [pd.Timestamp(dates[day]) for day in written]


@pytest.mark.parametrize("form", ["%Y/%d/%m", "%Y-%m-%d %H:%M:%S UTC", "%d%m%Y", "%d/%m/%y"])
def test_a_date_format_is_obeyed_in_the_columns_that_it_fits(read, form):
    day = pd.Timestamp("2024-02-01")
    table = read(f"day,iso,n\n{day:{form}},2024-03-04,7\n", date_format=form)
    assert table.iloc[0].tolist() == [day, pd.Timestamp("2024-03-04"), 7]


def test_a_workbooks_own_numbers_and_dates_are_never_reinterpreted(tmp_path):
    day = pd.Timestamp("2024-02-01")
    cells = {"a": [1.234, 2.5], "b": ["0,5", 1.125], "day": [day.date(), "2024-01-02"]}
    pd.DataFrame(cells).to_excel(tmp_path / "table.xlsx", index=False)
    table = read_table(tmp_path / "table.xlsx", date_format="%Y-%d-%m")
    assert table.to_dict("list") == {"a": [1.234, 2.5], "b": [0.5, 1.125], "day": [day, day]}


@pytest.mark.parametrize("word", ["-", "None", "n.a."])
def test_a_placeholder_is_missing_among_numbers_and_text_among_words(read, word):
    table = read(f"a,b\n{word},mild\n{word},{word}\n1.5,{word}\n")
    np.testing.assert_array_equal(table["a"], [np.nan, np.nan, 1.5])
    assert table["b"].tolist() == ["mild", word, word]


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("options", [{}, {"header_line": 1}])
def test_r_writes_a_header_that_is_one_field_short(read, separator, options):
    text = '"city" "p"\n"1" "Bern" NA\n"2" "Graz" 0.5\n"3" "Linz" 0.25\n'
    table = read(text.replace(" ", separator), **options)
    assert (len(table), table.iloc[1].to_dict()) == (3, {"column 1": 2, "city": "Graz", "p": 0.5})


def test_a_column_without_a_name_gets_its_number(read):
    assert read("a,,c\n1,,3\n4,5,6\n7,8,9").iloc[1].to_dict() == {"a": 4, "column 2": 5, "c": 6}


def test_codes_keep_their_digits(read):
    table = read("zip,id\n01067,12345678901234567\n80331,1\n")
    assert table.iloc[0].tolist() == ["01067", "12345678901234567"]


def test_unnamed_row_labels_and_classes_named_by_numbers(read):
    table = read(",y,0,1\n7,1,0.25,0.75\n9,0,0.5,0.5\n")
    assert table.iloc[0].to_dict() == {"column 1": 7, "y": 1, "0": 0.25, "1": 0.75}


def test_another_encoding_must_be_named(read):
    with pytest.raises(ValueError, match=r"not utf-8 text.*encoding='cp1252'"):
        read(CLEAN, saved_as="cp1252")
    assert read(CLEAN, saved_as="cp1252", encoding="cp1252").equals(EXPECTED)


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_MEGABYTES", 0)
    with pytest.raises(ValueError, match="over the limit"):
        read(CLEAN)


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.pdf"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    with pytest.raises(ValueError, match=name):
        read_table(tmp_path / name)


def test_what_cannot_be_seen_does_not_split_a_category(tmp_path):
    (tmp_path / "a.csv").write_text("city,p\nNew York,1\nNew\xa0York,2\nNew York\0,3\n", "utf-8")
    assert read_table(tmp_path / "a.csv").city.tolist() == ["New York"] * 3


@pytest.mark.parametrize("n_rows", [1, 2])
def test_a_header_may_leave_a_name_empty(read, n_rows):
    table = read("a,,b\n" + "1,2,3\n" * n_rows)
    assert table.to_dict("records") == [{"a": 1, "column 2": 2, "b": 3}] * n_rows


def test_a_stray_separator_does_not_split_a_single_column(read):
    assert read("note\nfine\nlate; wet\nfine\n").note.tolist() == ["fine", "late; wet", "fine"]


def test_a_header_that_lacks_a_name_is_not_taken_for_rs(read):
    with pytest.raises(ValueError, match="Line 2 has 3 fields"):
        read("city,p\nBern,0.1,1\nBern,0.2,0\n")


# Beyond its opening lines, a regular file is split by Arrow.

N_COPIES = OPENING_LINES  # of the clean table's three rows


def lengthened(text):
    """The text with its three rows of data many times over."""
    lines = text.splitlines(keepends=True)
    first, *_, last = (k for k, line in enumerate(lines) if re.search("rich|Köln|NA", line))
    return "".join(lines[:first] + lines[first : last + 1] * N_COPIES + lines[last + 1 :])


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_long_variants_give_the_clean_table(read, variant):
    expected = pd.concat([EXPECTED] * N_COPIES, ignore_index=True)
    pd.testing.assert_frame_equal(read(lengthened(SAME_TABLE[variant])), expected)


@pytest.mark.parametrize(
    "ending, lines_on, message",
    [
        ("Bern,3", 0, "Line {} has 2 fields"),
        ("Bern,3,0,5,1", 0, "Line {} has 5 fields"),
        ('"Bern,3,0.5,1\nGraz,1,0.5,1', 0, "Line {} cannot be split"),
        ('"Be"rn,3,0.5,1', 0, "Line {} cannot be split"),
        ("B" * 200_000 + ",3,0.5,1", 0, "Line {} cannot be split"),
        ("Bern,+-3,0.5,1", 0, r"line {}: '\+-3'"),
        ('\n"Be\r\nrn",1,0.5,1\nGraz,#DIV/0!,0.5,1', 3, "line {}: '#DIV/0!'"),
    ],
    ids=["short", "long", "open quote", "inner quote", "huge", "signs", "after line breaks"],
)
def test_a_fault_at_the_end_of_a_long_file_has_its_line(read, ending, lines_on, message):
    with pytest.raises(ValueError, match=message.format(2 + 3 * N_COPIES + lines_on)):
        read(lengthened(CLEAN) + ending)


@pytest.mark.parametrize(
    "written, meant",
    [('"a, ""b"""', 'a, "b"'), (' "a"', "a"), ('5" pipe', '5" pipe'), ('"a\nb"', "a\nb")],
)
def test_quotes_at_the_end_of_a_long_file(read, written, meant):
    assert read(lengthened(CLEAN) + f"{written},1,0.5,1\n")["city"].iloc[-1] == meant


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S"]
)
def test_times_round_the_clock(read, form):
    times = pd.date_range("2024-02-01", periods=500, freq="127min")
    assert read("time\n" + "\n".join(times.strftime(form)))["time"].tolist() == times.tolist()


@pytest.mark.parametrize("time", ["30.02.2024 10:00:00", "28.02.2024 10:00:61"])
def test_a_time_that_does_not_exist_is_not_rolled_over(read, time):
    with pytest.raises(ValueError, match=r"not dates.*line 3"):
        read(f"time\n28.03.2024 10:00:00\n{time}\n")
