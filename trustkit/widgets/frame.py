"""What the explorers share: their layout, their status line, and how a step is taken."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import ipywidgets
import traitlets
from bokeh.models import LayoutDOM

from trustkit.plots.axes import choose_columns
from trustkit.rows.features import Features
from trustkit.widgets.bridge import BokehView

GIVEN = -1  # A slider's stop for a trait that is None.
NO_COLUMN = "(none: a curve)"


class Outcome(traitlets.TraitType):
    """A read-only trait for arrays and Datasets, whose == is slow and is no test of change."""

    read_only = True

    def set(self, obj: Any, value: Any) -> None:
        old, obj._trait_values[self.name] = obj._trait_values.get(self.name), value
        if value is not old:
            obj._notify_trait(self.name, old, value)


class Explorer(ipywidgets.VBox):
    """Controls above figures. The state is in traits, and the controls only mirror them."""

    columns = traitlets.Any(help="The names of the one or two columns that are drawn.")
    result = Outcome()
    status = traitlets.Unicode(read_only=True, help="The last step's error or warning, if any.")

    def __init__(self, name: str, features: Features) -> None:
        super().__init__()
        self._name, self._features = name, features
        self._summary, self._status = ipywidgets.HTML(), ipywidgets.HTML()
        self._figures = ipywidgets.Box()
        self._view: BokehView | None = None
        self._is_mirroring = False
        self.add_class("trustkit-explorer")
        self._status.add_class("trustkit-status")

    def __repr__(self) -> str:
        return f"<Explorer: {self._name}>"

    def close(self) -> None:
        """Release the figures and controls too, which ipywidgets would keep alive."""
        close_all(self.children)
        super().close()

    @traitlets.validate("columns")
    def _check_columns(self, proposal: Any) -> tuple[str, ...]:
        names = self._features.columns.names
        return tuple(names[j] for j in choose_columns(self._features, proposal["value"]))

    def _start_at(self, state: dict[str, Any], names: Sequence[str]) -> None:
        for name, value in state.items():
            if name not in names:
                raise TypeError(f"This explorer's options are {list(names)}, but got {name!r}.")
            setattr(self, name, value)

    def _arrange(self, controls: Sequence[ipywidgets.Widget], *above: ipywidgets.Widget) -> None:
        """The summary comes after the figures, so that they do not jump when it grows a line."""
        bar = ipywidgets.Box(controls).add_class("trustkit-controls")
        self.children = [*above, bar, self._status, self._figures, self._summary]

    def _show(self, figures: Sequence[LayoutDOM]) -> None:
        earlier, self._view = self._view, BokehView(figures, is_steered=True)
        self._figures.children = [self._view]
        if earlier is not None:
            earlier.close()

    @contextmanager
    def _mirroring(self) -> Iterator[None]:
        """Mark changes of controls that follow the traits, and so must not be fed back."""
        self._is_mirroring = True
        try:
            yield
        finally:
            self._is_mirroring = False

    def _mirror(self, name: str, control: ipywidgets.ValueWidget) -> ipywidgets.ValueWidget:
        control.style.description_width = "initial"
        traitlets.link((self, name), (control, "value"))
        return control

    def _slider(self, name: str, label: str, stops: Sequence[float]) -> ipywidgets.Widget:
        """A slider that mirrors a trait. A value between the stops becomes a stop for the while."""
        slider = ipywidgets.SelectionSlider(options=stops, description=label)
        slider.style.description_width = "initial"

        def mirror(_change: object = None) -> None:
            value = GIVEN if getattr(self, name) is None else getattr(self, name)
            options = tuple((_stop_label(stop), stop) for stop in sorted({*stops, value}))
            with self._mirroring():
                if options != slider.options:
                    slider.options = options
                slider.value = value

        def slide(change: dict[str, Any]) -> None:
            if not self._is_mirroring:
                setattr(self, name, None if change["new"] == GIVEN else change["new"])

        mirror()
        self.observe(mirror, name)
        slider.observe(slide, "value")
        return slider

    def _on_change(self, names: Sequence[str], step: Callable[[], None]) -> None:
        def take_step(_change: object) -> None:
            with self._step():
                step()

        self.observe(take_step, list(names))

    @contextmanager
    def _step(self) -> Iterator[None]:
        """Paint a change as one frame. Jupyter hides a callback's errors, so put them on the page.

        Steps never queue: while the kernel is busy, ipywidgets keeps only a control's last value.
        """
        assert self._view is not None
        with (
            self._summary.hold_sync(),  # Sent just after the figures, it joins their frame.
            self._view.updating(),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", UserWarning)
            try:
                yield
            except Exception as error:
                self._report(f"The picture is out of date. {type(error).__name__}: {error}")
                raise
        self._report(" ".join(dict.fromkeys(str(warning.message) for warning in caught)))

    def _report(self, text: str) -> None:
        self.set_trait("status", text)
        self._status.value = text and f'<div role="alert">{escape(text)}</div>'

    def _column_pickers(self) -> list[ipywidgets.Widget]:
        """Two menus that mirror the trait `columns`."""
        names = self._features.columns.names
        across = ipywidgets.Dropdown(options=list(names), description="Across")
        up = ipywidgets.Dropdown(
            options=[*((n, n) for n in names), (NO_COLUMN, "")], description="Up"
        )
        across.style.description_width = up.style.description_width = "initial"

        def mirror(_change: object = None) -> None:
            with self._mirroring():
                across.value, up.value = (*self.columns, "")[:2]

        def pick(change: dict[str, Any]) -> None:
            if not self._is_mirroring:
                other = up if change["owner"] is across else across
                chosen = {change["owner"]: change["new"], other: other.value}
                if across.value == up.value:  # Choosing the other axis's column swaps the two.
                    chosen[other] = change["old"]
                self.columns = tuple(name for name in (chosen[across], chosen[up]) if name)

        mirror()
        self.observe(mirror, "columns")
        across.observe(pick, "value")
        up.observe(pick, "value")
        return [across, up] if len(names) > 1 else []


def _stop_label(stop: float) -> str:
    return "given" if stop == GIVEN else f"{float(f'{stop:.3g}'):g}"


def close_all(widgets: Sequence[ipywidgets.Widget]) -> None:
    for widget in widgets:
        close_all(getattr(widget, "children", ()))
        widget.close()
