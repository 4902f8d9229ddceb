"""What the charts share: their look, the clusters' colours, and the way into the page."""

import colorsys
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from markupsafe import Markup
from matplotlib import colors, style
from matplotlib.figure import Figure

INK, GREY, ACCENT, WARM = "#1c2430", "#667085", "#2f6fb2", "#d9651f"
WIDTH = 10.0  # inches; the page scales a chart to its own width

_PALETTE = (
    *("#3b78b8", "#ec8a2b", "#3f9f5c", "#d94f52", "#8e6bbf"),
    *("#2aa7b0", "#c9a519", "#dd77ad", "#96664d", "#7d8794"),
)
_GOLDEN_RATIO = 0.618034
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#c9ced6",
    "axes.formatter.limits": (-4, 7),
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "figure.constrained_layout.use": True,
    "font.size": 9.5,
    "grid.color": "#eef0f3",
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, so every script has its glyphs
    "svg.hashsalt": "kmeans-spark",
    "text.color": INK,
    "text.parse_math": False,  # a column may be called "$ spent in $"
    "xtick.color": GREY,
    "ytick.color": GREY,
}


@dataclass(frozen=True)
class Chart:
    svg: Markup
    caption: str


def colour(cluster: int) -> str:
    if cluster < len(_PALETTE):
        return _PALETTE[cluster]
    lightness = (0.38, 0.5, 0.6)[cluster % 3]
    return colors.to_hex(colorsys.hls_to_rgb(cluster * _GOLDEN_RATIO % 1, lightness, 0.55))


@contextmanager
def canvas(height: float) -> Iterator[Figure]:
    """A figure in our style, whatever the user's matplotlibrc says. Call `finish` inside."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure((WIDTH, height))


def finish(figure: Figure, caption: str) -> Chart:
    text = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", dpi=130, metadata=unsigned)
    svg = text.getvalue()
    return Chart(Markup(svg[svg.index("<svg") :]), caption)  # matplotlib has escaped the text
