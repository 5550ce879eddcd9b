"""What `canvas.js` paints, drawn by Matplotlib."""

from math import ceil

import numpy as np
from bokeh.models import Plot
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from scipy import ndimage, spatial

from trustkit.plots.painting import FEW_CELLS, MAX_SITES, Painting
from trustkit.plots.still.glyphs import PIXEL
from trustkit.plots.style import INK, SELECTED

MAX_DOTS = 50_000  # More take long, and cover each other.
_HATCH_SPACING = 11  # pixels
_FADING = 0.75  # the share of white in dots that are not highlighted, as in canvas.js


def draw_canvas(axes: Axes, plot: Plot) -> None:
    painting = Painting.of(plot)
    if not len(painting.x):
        return
    rgba = painting.palette.reshape(-1, 4)[painting.point_shades] / 255
    if painting.selected >= 0:
        is_highlighted = painting.group == painting.selected
    else:
        is_highlighted = painting.chosen > 0
    draw = _draw_cells if painting.is_cells else _draw_dots
    draw(axes, plot, painting, rgba, is_highlighted)


def _draw_dots(
    axes: Axes, plot: Plot, painting: Painting, rgba: np.ndarray, is_highlighted: np.ndarray
) -> None:
    """Highlighted dots get a dark rim, and the others fade."""
    x, y = painting.x, painting.y
    has_highlight = is_highlighted.any()
    is_on_top = is_highlighted if has_highlight else painting.point_shades == painting.on_top
    stride = ceil(len(x) / MAX_DOTS)
    under = np.flatnonzero(~is_on_top)[::stride]
    over = np.flatnonzero(is_on_top)[::stride]
    if has_highlight and painting.others_fade:
        rgba[under, :3] = _FADING + (1 - _FADING) * rgba[under, :3]

    spacing = np.sqrt(plot.width * plot.height / len(x))
    size = np.clip(0.55 * spacing, 2.5, 9) * PIXEL
    axes.scatter(x[under], y[under], s=size**2, c=rgba[under], lw=0)
    if has_highlight:
        axes.scatter(x[over], y[over], s=(size + 2 * PIXEL) ** 2, c=INK, lw=0)
    axes.scatter(x[over], y[over], s=size**2, c=rgba[over], lw=0)


def _draw_cells(
    axes: Axes, plot: Plot, painting: Painting, rgba: np.ndarray, is_highlighted: np.ndarray
) -> None:
    """An image in which each pixel has the colour of its nearest site."""
    sites = np.column_stack([painting.x, painting.y])
    left, right, bottom, top = painting.box
    across = np.linspace(left, right, plot.width)
    up = np.linspace(bottom, top, plot.height)
    pixels = np.stack(np.meshgrid(across, up), axis=-1)
    _, owner = spatial.KDTree(sites / painting.scales).query(pixels / painting.scales)

    image = rgba[owner]
    if len(painting.group):
        _mark_groups(image, painting, painting.group[owner])
    if is_highlighted.any():
        image[ndimage.binary_dilation(_borders(is_highlighted[owner]))] = to_rgba_array(SELECTED)
    if painting.reach:
        gaps = np.linalg.norm((pixels - sites[owner]) / painting.reach_units, axis=-1)
        image[gaps > painting.reach] = 0

    box = (left, right, bottom, top)
    axes.imshow(image, extent=box, origin="lower", aspect="auto", interpolation="nearest")
    if painting.has_sites and len(sites) <= MAX_SITES:
        area = 20 if len(sites) <= FEW_CELLS else 1.5
        axes.scatter(painting.x, painting.y, s=area, c="#00000066", lw=0)


def _mark_groups(image: np.ndarray, painting: Painting, group: np.ndarray) -> None:
    """Hatch some groups, and draw the borders between all. `group` is that of each pixel."""
    ink = to_rgba_array(INK)
    row, column = np.indices(group.shape)
    is_on_stripe = (row - column) % _HATCH_SPACING == 0
    is_hatched = painting.hatched[group].astype(bool) & is_on_stripe
    image[is_hatched] = (image[is_hatched] + ink) / 2

    opacity = 0.9 if len(painting.x) <= MAX_SITES else 0.45
    is_border = _borders(group)
    image[is_border] += opacity * (ink - image[is_border])


def _borders(labels: np.ndarray) -> np.ndarray:
    """A mask of the pixels whose label differs from that of the pixel below or to the left."""
    is_border = np.zeros(labels.shape, bool)
    is_border[1:] = labels[1:] != labels[:-1]
    is_border[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return is_border
