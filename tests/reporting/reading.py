"""A report as its reader sees it."""

import re
from html import unescape


def prose(page):
    return unescape(re.sub("<[^>]*>", "", re.sub(r"(?s)<(script|style).*?</\1>", "", page)))
