"""One HTML file that holds its own styles, scripts and data."""

import importlib.metadata
import importlib.resources
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from anypref.report.wording import labelled
from anypref.spec import Spec
from anypref.store.files import to_json

PLOTLY = "plotly/package_data/plotly.min.js"
SCRIPTS = {"run": ("picking", "front", "policy", "run"), "comparison": ("comparison",)}
MARK = '<meta name="generator" content="anypref">'  # tells our pages from a user's


def render(name: str, data: Mapping[str, Any] | None, **text: Any) -> str:
    """The page of templates/NAME.html. Its SCRIPTS draw any `data` on it."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("anypref.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    static = importlib.resources.files("anypref.report") / "static"
    # Found through its metadata, because importlib.resources would import plotly.
    plotly = Path(str(importlib.metadata.distribution("plotly").locate_file(PLOTLY)))
    own = [static / f"{script}.js" for script in ("charts", *SCRIPTS.get(name, ()))]
    scripts = (plotly, *own) if data else ()
    return templates.get_template(f"{name}.html").render(
        mark=MARK,
        style=(static / "style.css").read_text(encoding="utf-8"),
        scripts=[script.read_text(encoding="utf-8") for script in scripts],
        data=json.loads(to_json(data, indent=None)),
        **{"warnings": (), "summary": (), **text},
    )


def objectives(spec: Spec) -> dict[str, Any]:
    """What the scripts know of the objectives."""
    return {
        "objectives": spec.objectives,
        "labels": [labelled(name, spec.costs, spec.units) for name in spec.objectives],
        "units": [spec.units.get(name, "") for name in spec.objectives],
        "signs": spec.signs,
    }


def brief(values: np.ndarray) -> list[Any]:
    """Six digits are plenty for a chart, and take a third of the space."""
    rounded = [float(f"{value:.6g}") + 0.0 for value in values.ravel().tolist()]
    return np.reshape(rounded, values.shape).tolist()
