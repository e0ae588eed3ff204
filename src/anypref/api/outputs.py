"""The files that an analysis writes. Only those of an earlier analysis are ever replaced."""

from pathlib import Path
from typing import Any

from anypref.api.compare import Comparison
from anypref.api.report import page_of
from anypref.errors import AnyprefError, unknown
from anypref.report import latex, page, plots
from anypref.report.comparison import CSV_HEADER, CSV_MORE, csv_rows
from anypref.store.files import write_csv, write_text
from anypref.store.folder import RunFolder

# The bytes to search for the mark that an analysis leaves: a file's first, or a PDF's last.
HEAD, PDF_TAIL = 4096, 65_536


class Outputs:
    """The constructor checks every path, before any episode is played."""

    def __init__(
        self,
        own: RunFolder | None,
        out: str | Path | None,
        csv: str | Path | None,
        table: str | Path | None,
        pictures: str | Path | None,
        suffix: str,
    ) -> None:
        """`own` is the folder whose report this is, if any."""
        self.named, self.suffix = out is not None, suffix
        self.folder = own if out is None else RunFolder(out)
        self.csv, self.latex, self.plots = (
            None if path is None else Path(path).expanduser() for path in (csv, table, pictures)
        )
        if self.folder and (own is None or self.folder.path.resolve() != own.path.resolve()):
            if self.folder.settings.exists():
                raise AnyprefError(
                    f"{self.folder.path} holds a run and its report. Pick another --out."
                )
            _require_ours(self.folder.report, page.MARK, "--out")
        if self.csv:
            _require_ours(self.csv, ",".join(CSV_HEADER), "--csv")
        if self.latex:
            _require_ours(self.latex, latex.MARK, "--latex")
        if suffix not in plots.FORMATS:
            raise unknown("format", suffix, plots.FORMATS)
        if self.plots:
            plots.matplotlib()
            _require_ours(self.plots / "curves.csv", ",".join(plots.CURVES_HEADER), "--plots")

    def write(self, comparison: Comparison) -> dict[str, Any]:
        """Returns the paths of the report and of the other files."""
        files = self._write_plots(comparison, self.plots) if self.plots else []
        if self.csv:
            write_csv(self.csv, (*CSV_HEADER, *CSV_MORE), csv_rows(comparison.result))
        if self.latex:
            write_text(self.latex, latex.latex_table(comparison.result))
        written = {"files": [*(str(path) for path in (self.csv, self.latex) if path), *files]}
        text = page_of(comparison)
        try:
            folder = self.folder or RunFolder.unused("comparison")
            write_text(folder.report, text)
        except AnyprefError as error:
            if self.named:
                raise
            # Results can be read from a place that cannot be written to.
            advice = " Pick a folder with --out." if self.folder else ""
            return written | {"report": None, "report_error": f"{error}{advice}"}
        return written | {"report": str(folder.report)}

    def _write_plots(self, comparison: Comparison, folder: Path) -> list[str]:
        for name in ("front", *plots.plot_names(comparison.charts)):
            _require_ours(folder / f"{name}.{self.suffix}", plots.CREATOR, "--plots")
        entries, curves = comparison.entries, folder / "curves.csv"
        write_csv(curves, plots.CURVES_HEADER, plots.curve_rows(entries, comparison.seed_curves))
        drawn = comparison.result, [*entries.values()], comparison.charts
        return [str(curves), *plots.write_plots(folder, self.suffix, *drawn)]


def _require_ours(path: Path, mark: str, option: str) -> None:
    try:
        with path.open("rb") as file:
            if path.suffix == ".pdf":
                file.seek(max(path.stat().st_size - PDF_TAIL, 0))
            ours = mark.encode() in file.read(PDF_TAIL if path.suffix == ".pdf" else HEAD)
    except FileNotFoundError:
        return
    except OSError as error:
        raise AnyprefError(f"Cannot write {path}: {error.strerror}.") from error
    if not ours:
        raise AnyprefError(f"{path} exists, and no analysis wrote it. Pick another {option}.")
