import _thread
import signal
import threading

import pytest

from trustkit.inputs.progress import patiently


def test_a_long_call_gives_its_result_or_its_error():
    assert patiently(lambda: 7, "Working") == 7
    with pytest.raises(ZeroDivisionError):
        patiently(lambda: 1 / 0, "Working")


def test_an_interrupt_does_not_wait_for_the_call(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    release, finished = threading.Event(), threading.Event()

    def work():
        _thread.interrupt_main()
        release.wait(60)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        patiently(work, "Working")
    assert not finished.is_set()
    release.set()
