"""Figures and explorers as HTML that needs neither a kernel nor a network."""

import json
from base64 import b64encode
from collections.abc import Iterable
from html import escape

from bokeh.resources import Resources

from trustkit.widgets.page import SHARED_SCRIPT, asset

MAX_ROWS = 100_000  # A map in a file draws a random sample beyond this.
MAX_BYTES = 3_500_000  # With BokehJS, a file then stays under 5 MB.


def encoded(parcel: bytes) -> str:
    return b64encode(parcel).decode()


def fragment(parcels: Iterable[str]) -> str:
    """HTML for a page that has loaded BokehJS."""
    return (
        f"<style>{asset('style.css')}</style>"
        "<div><noscript>These figures need JavaScript.</noscript></div>"
        f"<script>{{\n{SHARED_SCRIPT}\nopenOffline(document.currentScript.previousElementSibling, "
        f"{json.dumps(list(parcels))})}}</script>"
    )


def whole_page(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<title>{escape(title)}</title><link rel="icon" href="data:,">'
        f"{Resources(mode='inline', components=['bokeh']).render_js()}</head>"
        '<body style="max-width: 1000px; margin: 1em auto; font: 15px system-ui, sans-serif">'
        f"{body}</body></html>"
    )
