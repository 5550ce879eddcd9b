"""The blocks that a page is made of, and their controls, as `layout.js` reads them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bokeh.models import LayoutDOM

from trustkit.widgets.parcel import State

Block = dict[str, Any]


def text(words: str = "", *, slot: str = "", tag: str = "p") -> Block:
    """Fixed words, or those that the changes give for a slot. They are never read as markup."""
    return {"kind": "text", "words": words, "slot": slot, "tag": tag}


def paragraphs(lines: Iterable[str], heading: str = "") -> list[Block]:
    return [text(heading, tag="h4")] * bool(heading) + [text(line) for line in lines if line]


def table(rows: Sequence[Sequence[str]]) -> Block:
    """The first row is the header."""
    return {"kind": "table", "rows": rows}


def figures(*columns: LayoutDOM | Sequence[LayoutDOM], per_row: int | None = None) -> Block:
    """Figures side by side. Those in a list stand above each other."""
    stacks = [[column] if isinstance(column, LayoutDOM) else column for column in columns]
    return {"kind": "figures", "slots": stacks, "perRow": per_row}


def controls(*items: Block) -> Block:
    """A menu with nothing to choose is left out."""
    useful = [item for item in items if item["kind"] not in ("menu", "axes") or item["options"][1:]]
    return {"kind": "controls", "items": useful}


def control(kind: str, name: str, label: str, options: Iterable[Any] = ()) -> Block:
    """A "slider", "menu", "axes", "switch" or "next". A menu's options map labels to values."""
    named = options.items() if isinstance(options, Mapping) else ((o, o) for o in options)
    return {"kind": kind, "name": name, "label": label, "options": list(named)}


def choices(options: Sequence[tuple[str, State]]) -> Block:
    """A list in which each line makes some settings."""
    return {"kind": "choices", "options": options}


def words_in(blocks: Sequence[Block], slots: Mapping[str, Any]) -> Iterator[str]:
    """What a still picture's caption keeps of a page: its sentences, tables and findings."""
    for block in blocks:
        if block["kind"] == "text" and block["tag"] in ("p", "strong"):
            words = slots.get(block["slot"], block["words"])
            yield words if isinstance(words, str) else ""
        elif block["kind"] == "table":
            header, *rows = block["rows"]
            for name, *cells in rows:
                yield f"{name}: {', '.join(map(' '.join, zip(header[1:], cells, strict=True)))}"
        elif block["kind"] == "choices":
            yield from (line for line, its in block["options"] if its.get("finding") is not None)


def offering(blocks: Sequence[Block], states: Sequence[State]) -> list[Block]:
    """The blocks, with only those controls, stops and options that some of the states have."""

    def narrowed(item: Block) -> Block:
        known = {state[item["name"]] for state in states}
        known = set().union(*known) if item["kind"] == "axes" else known
        return item | {"options": [pair for pair in item["options"] if pair[1] in known]}

    def is_offered(item: Block) -> bool:
        return item["kind"] in ("slider", "next") or len({s[item["name"]] for s in states}) > 1

    return [
        controls(*map(narrowed, filter(is_offered, b["items"]))) if "items" in b else b
        for b in blocks
    ]
