"""Check a false-alarm rate with as few simulated runs as the evidence allows.

This is Wald's sequential probability ratio test (1945, "Sequential Tests of Statistical
Hypotheses") of a rate of 5% against one of 15%. It separates them as well as 200 fixed runs would,
but needs 42 runs if none raises an alarm, and about 100 at a rate of 5%. The arena measures the
rates themselves.
"""

import math
from collections.abc import Callable

NOMINAL_RATE = 0.05
INFLATED_RATE = 0.15
FALSE_FAILURE = 0.001  # at most this chance of failing at the nominal rate
FALSE_PASS = 0.01  # at most this chance of passing at the inflated rate


def assert_level_holds(raises_alarm: Callable[[], bool]) -> None:
    """`raises_alarm` makes one new run under the null hypothesis."""
    n_runs = 0
    n_alarms = 0
    log_ratio = 0.0  # of the likelihoods: inflated over nominal
    while log_ratio > math.log(FALSE_PASS):
        n_runs += 1
        if raises_alarm():
            n_alarms += 1
            log_ratio += math.log(INFLATED_RATE / NOMINAL_RATE)
        else:
            log_ratio += math.log((1 - INFLATED_RATE) / (1 - NOMINAL_RATE))
        assert log_ratio < -math.log(FALSE_FAILURE), f"{n_alarms} false alarms in {n_runs} runs"
