"""What the explorers share: their settings as traits, and how a page hears of them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from os import PathLike
from typing import Any

import ipywidgets
import traitlets
from IPython import get_ipython

from trustkit.plots.changes import PAGE, apply
from trustkit.support.computing import progress
from trustkit.support.writing import html_target, write_whole
from trustkit.widgets import layout, page
from trustkit.widgets.parcel import Packer, Part, State, as_text, serialized

MIN_REPORTED_ROWS = 10  # The averages of fewer rows would all but give away single outcomes.
MAX_SAVED_ROWS = 100_000  # A map in a file draws a random sample beyond this, to stay small.
MAX_BYTES = 3_500_000  # With BokehJS, a file then stays under 5 MB.


class Outcome(traitlets.TraitType):
    """A read-only trait for arrays and Datasets, whose == is slow and is no test of change."""

    read_only, allow_none, default_value = True, True, None

    def set(self, obj: Any, value: Any) -> None:
        old, obj._trait_values[self.name] = obj._trait_values.get(self.name), value
        if value is not old:
            obj._notify_trait(self.name, old, value)


class Explorer(ipywidgets.VBox):
    """Controls and figures. The settings are traits here; the page keeps a copy, and reports back.

    A subclass names its `_settings`, fills `_blocks` and `_parts`, and says what to compute ahead.
    `for_report` leaves out what a report says itself, and the numbers of any handful of rows.
    """

    columns = traitlets.Any(help="The names of the one or two columns that are drawn.")
    result = Outcome()
    status = traitlets.Unicode(read_only=True, help="The last step's error or warning, if any.")
    _settings: tuple[str, ...]
    _blocks: list[layout.Block]
    _parts: list[Part]

    def __init__(self, name: str, for_report: bool) -> None:
        self._page = page.Page(self._answer)
        super().__init__([self._page])
        self._name, self._for_report = name, for_report
        self._min_rows = MIN_REPORTED_ROWS if for_report else 1
        self._packer: Packer | None = None  # Until a page listens.
        self._heard: str | None = None  # The page's last message.
        self._anchor: int | None = None  # The unit of the map by which a region was chosen.
        self._is_stepping = self._is_retired = False
        self._retire_when_cell_reruns()

    def __repr__(self) -> str:
        return f"<Explorer: {self._name}>"

    def close(self) -> None:
        """Release the figures too, which ipywidgets would keep alive."""
        self._page.close()
        super().close()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the explorer as one HTML file that works offline, with no kernel.

        It opens at the present settings, and holds what `to_html` does. Up to 10,000 rows it takes
        under 5 MB. It shows where rows lie in the columns that it offers, but not their labels,
        apart from those of a finding's typical rows.

        Parameters
        ----------
        path : str or path-like
            It must end in .html. If writing fails, a file that was already there stays as it was.

        Examples
        --------
        >>> import tempfile, trustkit as tk
        >>> groups = tk.group_regions(["a", "b"])
        >>> scored = tk.score_regions(groups, [0, 1], tk.Probabilities([0.5] * 2))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tk.explore(scored).save(f"{folder}/map.html")
        """
        target = html_target(path)
        write_whole(target, page.whole_page(self._name, self.to_html()))

    def to_html(self, *, max_bytes: int = MAX_BYTES) -> str:
        """The explorer as part of a page that has loaded BokehJS. It needs no kernel.

        A map draws at most 100,000 rows, chosen and ordered at random.

        Parameters
        ----------
        max_bytes : int
            The first slider, the colours and the findings are always there. Further stops and
            columns are added while they fit into this size, and the controls offer only those.

        Returns
        -------
        str

        Examples
        --------
        >>> import trustkit as tk
        >>> groups = tk.group_regions(["a", "b"])
        >>> scored = tk.score_regions(groups, [0, 1], tk.Probabilities([0.5] * 2))
        >>> "<script>" in tk.explore(scored).to_html(max_bytes=0)
        True
        """
        with self._page.lock:
            packer, state = Packer(self._parts), self._state(MAX_SAVED_ROWS)
            parcels, held = [as_text(packer.pack([state]))], [state]
            for number, states in enumerate(progress(self._ahead(state), "Computing stops")):
                parcel = as_text(packer.pack(states))
                if number and sum(map(len, parcels)) + len(parcel) > max_bytes:
                    break
                parcels.append(parcel)
                held += states
                if sum(map(len, parcels)) >= max_bytes:  # The next batch would be made in vain.
                    break
            plan = self._plan(state) | {"blocks": layout.offering(self._blocks, held)}
            return page.fragment([*parcels, as_text(packer.pack(**plan))])

    def _state(self, max_rows: int | None = None) -> State:
        return {name: getattr(self, name) for name in self._settings}

    def _ahead(self, state: State) -> Iterator[list[State]]:
        """Batches of states by priority. A notebook gets the first; a file, as many as fit."""
        raise NotImplementedError

    def _start_at(self, state: State) -> None:
        for name, value in state.items():
            if name not in self._settings:
                options = list(self._settings)
                raise TypeError(f"This explorer's options are {options}, but got {name!r}.")
            setattr(self, name, value)

    def _launch(self) -> None:
        """From now on, `_update` follows each change of a setting, whose name it is given."""

        def take_step(change: dict[str, Any]) -> None:
            with self._step():
                self._update(change["name"])

        self._update("")
        self.observe(take_step, list(self._settings))

    def _update(self, name: str) -> None:
        """Keep the read-only traits in step with the settings."""
        raise NotImplementedError

    @contextmanager
    def _step(self) -> Iterator[None]:
        """Tell the page of all changes at once, and of errors, which Jupyter would hide."""
        with self._page.lock:
            if self._is_stepping:
                yield
                return
            self._is_stepping, parcel = True, None
            try:
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always", UserWarning)
                    yield
                    parcel = self._packer.pack([self._state()]) if self._packer else None
                self.set_trait("status", " ".join(dict.fromkeys(str(w.message) for w in caught)))
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                self.set_trait("status", f"The picture is out of date. {cause}")
                raise
            finally:
                self._is_stepping = False
                self._send(parcel)

    def _send(self, parcel: bytes | None = None) -> None:
        if self._packer is not None:
            news = {"state": self._state(), "status": self.status, "isRetired": self._is_retired}
            self._page.send({"kind": "parcel", "heard": self._heard, **news}, parcel and [parcel])

    @property
    def _figures(self) -> list[Any]:
        """Block by block, the stacks of figures that stand side by side."""
        return [block["slots"] for block in self._blocks if block["kind"] == "figures"]

    @cached_property
    def _document(self) -> str:
        """The empty figures, as they are before a still picture fills them."""
        return serialized(page.document_of(chain.from_iterable(chain(*self._figures))))

    def _plan(self, state: State) -> dict[str, Any]:
        parts = [{"needs": part.needs, "isOptional": part.is_optional} for part in self._parts]
        return {"document": self._document, "blocks": self._blocks, "parts": parts, "state": state}

    def _answer(self, message: dict[str, Any]) -> None:
        if message["kind"] == "set":
            self._heard = message["token"]
            with self._step():
                self._anchor = message["anchor"]
                for name in filter(message["values"].__contains__, self._settings):
                    setattr(self, name, message["values"][name])
        elif message["kind"] == "hello" or self._packer is None:
            self._packer, state = Packer(self._parts), self._state()
            self._send(self._packer.pack([state], **self._plan(state)))
            self._answer({"kind": "ahead"})
        else:
            states = next(self._ahead(self._state()))
            self._send(self._packer.pack(progress(states, "Computing stops")))

    def _ipython_display_(self) -> None:
        page.display_live(self)
        with self._page.lock:
            self._is_retired = False
            self._answer({"kind": "hello"})
            state = self._state()
            changes = {key: value for part in self._parts for key, value in part.at(state).items()}
            apply(changes, state.get("region"))
        shown = {k: f"{v:.3g}" if isinstance(v, float) else repr(v) for k, v in state.items()}
        settings = ", ".join(f"{k}={shown[k]}" for k in self._settings if state[k] is not None)
        note = f"Still picture at {settings}. Run the cell for the live explorer."
        slots = {slot: words for (model, slot), words in changes.items() if model is PAGE}
        sentences = filter(None, layout.words_in(self._blocks, slots))
        page.display_still(self._figures, [note, *sentences])

    def _retire_when_cell_reruns(self) -> None:
        """A notebook saved earlier would bring this explorer back, in its successor's place."""
        shell = get_ipython()
        request = shell.get_parent() if hasattr(shell, "get_parent") else {}
        if (cell := request.get("metadata", {}).get("cellId")) is None:
            return

        def retire(run: Any) -> None:
            if run.cell_id == cell:
                shell.events.unregister("pre_run_cell", retire)
                self._is_retired = True
                self._send()

        shell.events.register("pre_run_cell", retire)
