import json

import numpy as np
import pytest
from bokeh.embed import file_html
from bokeh.layouts import row
from bokeh.plotting import figure

import trustkit as tk
from trustkit.widgets.bridge import BokehView


def listening(view):
    sent = []
    view.send = lambda message, buffers=None: sent.append((message, buffers))
    return sent


def ask_for_document(view):
    sent = listening(view)
    view._handle_custom_msg({"kind": "document", "view": "page"}, [])
    return json.loads(sent[0][1][0])


def test_a_step_is_one_message_with_only_the_changed_column_in_binary():
    plot = figure()
    source = plot.line(np.arange(1000.0), np.zeros(1000)).data_source
    view = BokehView([plot])
    ask_for_document(view)
    sent = listening(view)
    with view.updating():
        source.data.update(y=np.ones(1000))
        plot.title.text = "after"
    [(message, (patch, column))] = sent
    assert (message["kind"], column) == ("patch", np.ones(1000).tobytes())
    assert len(json.loads(patch)["events"]) == 2


def test_a_late_page_gets_the_present_figure_and_state_stays_small():
    plot = figure(title="before")
    plot.line(np.arange(100_000.0), np.zeros(100_000))
    view = BokehView([plot])
    plot.title.text = "after"
    assert '"text": "after"' in json.dumps(ask_for_document(view))
    assert len(json.dumps(view.get_state())) < 20_000


def test_a_figure_can_be_shown_twice():
    plot = figure(title="before")
    first, second = BokehView([plot]), BokehView([plot])
    plot.title.text = "after"
    assert '"text": "before"' in json.dumps(ask_for_document(first))
    assert '"text": "after"' in json.dumps(ask_for_document(second))


def test_show_names_what_is_no_figure():
    with pytest.raises(TypeError, match="got list"):
        tk.widgets.show([figure()])


def test_a_figure_that_was_saved_can_be_shown():
    plot = figure(title="saved")
    file_html(row(plot), "cdn")
    assert '"text": "saved"' in json.dumps(ask_for_document(BokehView([plot])))
