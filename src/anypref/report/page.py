"""One HTML file that holds its own styles, scripts and data."""

import importlib.metadata
import importlib.resources
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from anypref.store.files import to_json

PLOTLY = "plotly/package_data/plotly.min.js"
MARK = '<meta name="generator" content="anypref">'  # tells our pages from a user's


def render(name: str, data: Mapping[str, Any] | None, **text: Any) -> str:
    """The page of templates/NAME.html. static/NAME.js draws any `data` on it."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("anypref.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    static = importlib.resources.files("anypref.report") / "static"
    # Found through its metadata, because importlib.resources would import plotly.
    plotly = Path(str(importlib.metadata.distribution("plotly").locate_file(PLOTLY)))
    scripts = (plotly, static / "charts.js", static / f"{name}.js") if data else ()
    return templates.get_template(f"{name}.html").render(
        mark=MARK,
        style=(static / "style.css").read_text(encoding="utf-8"),
        scripts=[script.read_text(encoding="utf-8") for script in scripts],
        data=json.loads(to_json(data, indent=None)),
        **{"warnings": (), **text},
    )


def brief(values: np.ndarray) -> list[Any]:
    """Six digits are plenty for a chart, and take a third of the space."""
    rounded = [float(f"{value:.6g}") for value in values.ravel().tolist()]
    return np.reshape(rounded, values.shape).tolist()
