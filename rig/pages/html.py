"""Templates, and pictures to embed in them."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from lfrig.decode.errors import counted
from lfrig.decode.sensor.images import encode_jpeg
from lfrig.decode.support.arrays import Array, linear_to_display

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True, undefined=StrictUndefined
)


def prose(message: str) -> Markup:
    """A message that was written for a terminal, with its `commands` set as code."""
    parts = [escape(part) for part in message.split("`")]
    return Markup("").join(Markup("<code>{}</code>").format(part) if k % 2 else part for k, part in enumerate(parts))


_TEMPLATES.filters |= {"prose": prose, "counted": counted}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def png_of(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def picture(linear: Array) -> str:
    return data_url(encode_jpeg(linear_to_display(linear)), "jpeg")


def figures(tree: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """A calibration's summary as one flat table of text."""

    def text(value: Any) -> str:
        match value:
            case list() | tuple():
                return ", ".join(map(text, value))
            case bool():
                return "yes" if value else "no"
            case float():
                return f"{value:.4g}"
        return "unknown" if value is None else str(value)

    rows = {}
    for name, value in tree.items():
        if isinstance(value, dict) and "sigma" in value:
            rows[prefix + name] = f"{value['value']:.5g} \N{PLUS-MINUS SIGN} {value['sigma']:.2g}"
        elif isinstance(value, dict):
            rows |= figures(value, prefix if name == "parameters" else f"{prefix}{name}.")
        else:
            rows[prefix + name] = text(value)
    return rows
