import gzip
import json

import numpy as np
import pytest
from bokeh.embed import file_html
from bokeh.layouts import row
from bokeh.plotting import figure

import trustkit as tk
from trustkit.widgets.bridge import BokehView


def document_for_a_new_page(view):
    sent = []
    view.send = lambda message, buffers=None: sent.append(buffers)
    view._handle_custom_msg({"kind": "hello"}, [])
    return json.loads(gzip.decompress(sent[0][0])[4:])["document"]


def test_a_late_page_gets_the_present_figure_and_state_stays_small():
    plot = figure(title="before")
    plot.line(np.arange(100_000.0), np.zeros(100_000))
    view = BokehView([plot])
    plot.title.text = "after"
    assert '"text":"after"' in document_for_a_new_page(view)
    assert len(json.dumps(view.get_state())) < 30_000


def test_a_figure_can_be_shown_twice():
    plot = figure(title="before")
    first, second = BokehView([plot]), BokehView([plot])
    plot.title.text = "after"
    assert '"text":"before"' in document_for_a_new_page(first)
    assert '"text":"after"' in document_for_a_new_page(second)


def test_show_names_what_is_no_figure():
    with pytest.raises(TypeError, match="got list"):
        tk.widgets.show([figure()])


def test_a_figure_that_was_saved_can_be_shown():
    plot = figure(title="saved")
    file_html(row(plot), "cdn")
    assert '"text":"saved"' in document_for_a_new_page(BokehView([plot]))
