import _thread
import signal
import threading

import pytest
from tqdm import tqdm

from trustkit.support.computing import bar_options, clock, interruptibly


def test_a_long_call_gives_its_result_or_its_error():
    assert interruptibly(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        interruptibly(lambda: 1 / 0)


def test_an_interrupt_does_not_wait_for_the_call(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    release, finished = threading.Event(), threading.Event()

    def work():
        _thread.interrupt_main()
        release.wait(60)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        interruptibly(work)
    assert not finished.is_set()
    release.set()


def test_a_clock_runs_during_the_work_and_stops_with_its_error(monkeypatch, capsys):
    def without_delay(**options):
        return tqdm(**options | {"delay": 0, "disable": False})

    monkeypatch.setattr("trustkit.support.computing.tqdm", without_delay)
    with pytest.raises(ZeroDivisionError), clock("Working"):
        _ = 1 / 0
    assert "Working: 00:00" in capsys.readouterr().err
    assert not [thread for thread in threading.enumerate() if "tick" in thread.name]


@pytest.mark.parametrize(
    ("module", "is_terminal", "is_drawn"),
    [("io", False, False), ("io", True, True), ("ipykernel.iostream", False, True)],
)
def test_bars_are_drawn_only_where_someone_watches(monkeypatch, module, is_terminal, is_drawn):
    stream = type("Stream", (), {"__module__": module, "isatty": lambda self: is_terminal})
    monkeypatch.setattr("sys.stderr", stream())
    assert bar_options().get("disable", False) is not is_drawn
