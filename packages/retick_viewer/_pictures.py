"""Frames as PNG, SVG and GIF, with no browser."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray
from PIL import Image

from retick._errors import printable
from retick_viewer._colours import Legend
from retick_viewer._frames import AXES, Frame
from retick_viewer._shapes import Bodies, Shape

Box = tuple[NDArray[np.float64], NDArray[np.float64]]

_INCHES = 8.0
_MOST_OUTLINES = 20_000  # beyond this, an SVG holds its bodies as an image
# Labels come from files, so none is read as mathematics.
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "retick",
    "font.size": 9,
}


def still(frame: Frame, title: str, kind: str, width: int) -> bytes:
    """The bytes of a "png" or an "svg"."""
    output = io.BytesIO()
    with rc_context(_STYLE):
        figure = _figure(frame, title, (frame.low, frame.high), width)
        blank = {"Software": None} if kind == "png" else {"Date": None, "Creator": None}
        figure.savefig(output, format=kind, metadata=blank)
    return output.getvalue()


def film(frames: Iterable[tuple[Frame, str]], box: Box, width: int, rate: float) -> bytes:
    """The bytes of a GIF that shows `box` at `rate` frames a second."""

    def image(frame: Frame, title: str) -> Image.Image:
        canvas = FigureCanvasAgg(_figure(frame, title, box, width))
        canvas.draw()  # type: ignore[no-untyped-call]
        pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        return Image.fromarray(pixels[:, :, :3]).quantize(method=Image.Quantize.FASTOCTREE)

    output = io.BytesIO()
    with rc_context(_STYLE):
        images = (image(*each) for each in frames)
        first = next(images)
        first.save(output, "GIF", save_all=True, append_images=images, duration=1000 / rate, loop=0)
    return output.getvalue()


def _figure(frame: Frame, title: str, box: Box, width: int) -> Figure:
    depth = AXES.index(frame.choice.axis)
    plane = [axis for axis in range(3) if axis != depth]
    low, high = box[0][plane], box[1][plane]
    sides = np.maximum(high - low, max(1e-3 * float((high - low).max()), 1e-6))
    height = 0.7 * _INCHES * float(np.clip(sides[1] / sides[0], 0.5, 1.2)) + 0.8
    figure = Figure((_INCHES, height), dpi=width / _INCHES)
    bottom, tall = 0.4 / height, 1 - 0.8 / height
    axes = figure.add_axes((0.07, bottom, 0.7, tall), aspect="equal")
    axes.set_title(_label(title, 80), loc="left")
    if sheet := frame.sheet:
        start, end = sheet.corner[plane], (sheet.corner + sheet.across + sheet.up)[plane]
        extent = (start[0], end[0], start[1], end[1])
        axes.imshow(sheet.image, origin="lower", extent=extent, interpolation="nearest")
    _draw_bodies(axes, frame, plane, depth, 0.7 * width / sides.max())
    axes.add_collection(LineCollection(list(frame.walls[:, :, plane]), colors="#444", lw=1.2))
    middle = (low + high) / 2
    axes.set_xlim(middle[0] - 0.51 * sides[0], middle[0] + 0.51 * sides[0])
    axes.set_ylim(middle[1] - 0.51 * sides[1], middle[1] + 0.51 * sides[1])
    for place, legend in enumerate(frame.legends):
        _draw_legend(figure, legend, bottom + tall * (1 - place / 2), tall / 2)
    return figure


def _draw_bodies(axes: Axes, frame: Frame, plane: list[int], depth: int, zoom: float) -> None:
    is_many = sum(len(bodies.ids) for bodies in frame.bodies) > _MOST_OUTLINES
    for bodies, colours in zip(frame.bodies, frame.colours, strict=True):
        order = np.argsort(bodies.centre[:, depth], stable=True)
        outlines = _outlines(bodies, plane, 0.6 / zoom, 3 if is_many else 7)[order]
        fill = colours[order] / 255
        is_large = float(np.median(bodies.radius)) * zoom > 2
        shapes = PolyCollection(
            outlines,  # type: ignore[arg-type]
            facecolors=fill,
            edgecolors=fill * 0.5 if is_large else "none",
            linewidths=0.4,
            rasterized=is_many,
        )
        axes.add_collection(shapes, autolim=False)


def _outlines(bodies: Bodies, plane: list[int], least: float, arc: int) -> NDArray[np.float64]:
    """A polygon for each body, no thinner than `least`, with `arc` corners to a cap."""
    axis = bodies.axis[:, plane].astype(np.float64)
    length = np.linalg.norm(axis, axis=1, keepdims=True)
    along = np.where(length > 0, axis / np.maximum(length, 1e-30), (1.0, 0.0))
    across = along[:, ::-1] * (-1.0, 1.0)
    radius = np.maximum(bodies.radius, least)[:, None]
    if bodies.shape is Shape.ARROW:
        forward = np.maximum(length, radius) * (1.0, -1.0, -0.5, -1.0)
        sideways = radius * (0.0, 1.0, 0.0, -1.0)
    else:
        cap = np.linspace(-np.pi / 2, np.pi / 2, arc)
        angles = np.concatenate([cap, cap + np.pi])
        forward = length * np.repeat((1.0, -1.0), arc) + radius * np.cos(angles)
        sideways = radius * np.sin(angles)
    offsets = forward[:, :, None] * along[:, None] + sideways[:, :, None] * across[:, None]
    return np.asarray(bodies.centre[:, None, plane] + offsets, np.float64)


def _draw_legend(figure: Figure, legend: Legend, top: float, room: float) -> None:
    title = _label(legend.title, 26)
    if legend.bounds is None:
        entries = zip(legend.colours, legend.names, strict=True)
        patches = [Patch(fc=fill, ec="#888", label=_label(name, 22)) for fill, name in entries]
        patches += [Patch(color="none", label=f"and {legend.more} more")] * bool(legend.more)
        labels = [str(patch.get_label()) for patch in patches]
        figure.legend(
            patches, labels, title=title, loc="upper left", bbox_to_anchor=(0.775, top)
        ).set(frame_on=False, alignment="left")
        return
    bar = figure.add_axes((0.8, top - 0.9 * room, 0.02, 0.72 * room))
    low, high = (float(np.clip(bound, -1e300, 1e300)) for bound in legend.bounds)
    ramp = LinearSegmentedColormap.from_list("ramp", legend.colours)
    scale = Normalize(low, high if high > low else low + max(1.0, abs(low)))
    figure.colorbar(ScalarMappable(scale, ramp), cax=bar)
    bar.set_title(title, loc="left", fontsize=9, pad=14)


def _label(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
