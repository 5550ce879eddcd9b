"""The README's examples run, and print what it shows."""

import re

import pytest

from tools.refresh_readme import README, run_examples

NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def n_decimals(number):
    return len(number.partition(".")[2])


def says_the_same(shown, printed):
    """The words are equal. Another processor or release may move a number's last digit, or 2%."""
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    for first, second in zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True):
        last_digit = 10.0 ** -max(n_decimals(first), n_decimals(second))
        if float(second) != pytest.approx(float(first), rel=0.02, abs=1.5 * last_digit):
            return False
    return True


@pytest.mark.parametrize(
    ("printed", "is_same"),
    [
        ("A gain of 0.699 in 7% of rows.", True),
        ("A gain of 0.62 in 6% of rows.", False),
        ("A gain of -0.7 in 6% of rows.", False),
        ("A gain of 0.7 in 1% of rows.", False),
        ("A loss of 0.7 in 6% of rows.", False),
    ],
)
def test_only_rounding_is_forgiven(printed, is_same):
    assert says_the_same("A gain of 0.7 in 6% of rows.", printed) == is_same


@pytest.mark.data("housing")
def test_the_examples_print_what_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = run_examples(README.read_text(encoding="utf-8"))
    assert any(printed for _, printed in outputs)
    for example, printed in outputs:
        shown = example["shown"] or ""
        if not says_the_same(shown, printed):
            assert printed == shown, "If the change is meant, run: python -m tools.refresh_readme"
