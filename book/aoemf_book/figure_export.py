"""Renders a figure as SVG, in its own layout and in a single-column layout for phones."""

import io
from collections import defaultdict

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PHONE_WIDTH = 4.9  # inches; at 358 CSS pixels, one point of text is about one pixel
PHONE_PANEL_HEIGHT = (2.3, 6.0)  # inches, minimum and maximum
LEGEND_ROW_HEIGHT = 0.22  # inches
LEGEND_ROW_CHARACTERS = 56
MAX_VECTOR_ELEMENTS = 1000  # larger collections are rasterized, to keep the file small
RASTER_DPI = 150


def render_svg(figure: Figure) -> bytes:
    """The figure as SVG. Equal figures give equal bytes."""
    for collection in (collection for axes in figure.axes for collection in axes.collections):
        element_count = max(
            len(collection.get_offsets()), getattr(collection.get_array(), "size", 0)
        )
        if element_count > MAX_VECTOR_ELEMENTS:
            collection.set_rasterized(True)
    if layout_engine := figure.get_layout_engine():
        layout_engine.execute(figure)
    figure.set_layout_engine(None)  # savefig draws twice if the figure has a layout engine
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "aoemf"}):
        figure.savefig(buffer, format="svg", dpi=RASTER_DPI, metadata={"Date": None})
    figure.set_layout_engine(layout_engine)
    return buffer.getvalue()


def apply_phone_layout(figure: Figure) -> None:
    """Stack the panels of ``figure`` in one column of width ``PHONE_WIDTH``, in place."""
    panels: dict[object, list[Axes]] = defaultdict(list)  # twin axes share a subplot spec
    for axes in list(figure.axes):
        if not (axes.get_visible() and (axes.axison or axes.has_data() or axes.get_legend())):
            axes.remove()
        elif axes.get_subplotspec():
            panels[axes.get_subplotspec()].append(axes)
    row_count = max(spec.get_gridspec().nrows for spec in panels)
    low, high = PHONE_PANEL_HEIGHT
    height = len(panels) * min(max(0.85 * figure.get_figheight() / row_count, low), high)
    grid = figure.add_gridspec(len(panels), 1)
    for index, group in enumerate(panels.values()):
        _restore_shared_labels(group[0])
        for axes in group:
            axes.set_subplotspec(grid[index])
            for text in (axes.title, axes.xaxis.label):
                text.set_wrap(True)
    for text in figure.texts:
        text.set_wrap(True)
    for legend in list(figure.legends):
        labels = [text.get_text() for text in legend.get_texts()]
        column_count = max(1, LEGEND_ROW_CHARACTERS // (max(map(len, labels), default=0) + 6))
        title = legend.get_title().get_text()
        legend.remove()
        options = {"loc": "outside lower center", "ncols": column_count, "title": title}
        figure.legend(legend.legend_handles, labels, **options)
        height += LEGEND_ROW_HEIGHT * len(labels) / column_count
    figure.set_size_inches(PHONE_WIDTH, height)


def _restore_shared_labels(axes: Axes) -> None:
    """A panel that shares an axis gets the labels that only the outer panel showed."""
    for name, side in (("x", "labelbottom"), ("y", "labelleft")):
        siblings = getattr(axes, f"get_shared_{name}_axes")().get_siblings(axes)
        if len(siblings) > 1:
            axes.tick_params(name, **{side: True})
            labels = [getattr(sibling, f"get_{name}label")() for sibling in [axes, *siblings]]
            axes.set(**{f"{name}label": next(filter(None, labels), "")})
