"""The `Run` class: the public view of a run file."""

import warnings
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fastirt.analysis.parameters.summary import build_summary_table
from fastirt.errors import RunNotice
from fastirt.options.export import TableOptions
from fastirt.options.parsing import parse_cuts, validate_level
from fastirt.options.signatures import document_options
from fastirt.options.type_checks import validate_type
from fastirt.report.console import format_convergence_status, format_sampling_summary
from fastirt.results.run_kinds import get_run_kind
from fastirt.store.draws import Draws
from fastirt.store.reader import RunFile
from fastirt.table.table import Table
from fastirt.utils.output_paths import FileFormat, FilePath, OutputTarget, validate_format_suffix

if TYPE_CHECKING:
    from fastirt.model.compiled import CompiledModel


class Run:
    """Posterior draws and their summaries.

    `fit`, `lsat`, `bones`, `resume` and `load` return a run. ``print(run)`` shows what the command
    line prints. A run is a context manager that closes its file.

    Parameters
    ----------
    file : RunFile
        The open run file, which the run takes ownership of.
    compiled_model : CompiledModel, optional
        The model that was sampled, if it is available. Otherwise it is compiled when needed.
    """

    def __init__(self, file: RunFile, compiled_model: "CompiledModel | None" = None) -> None:
        self.file = file
        try:
            self.kind = get_run_kind(file)
            self.posterior_view = self.kind.create_posterior(file, compiled_model)
        except BaseException:
            file.close()
            raise

    @property
    def path(self) -> Path | None:
        """The run file, or None for a run that is kept in memory."""
        return self.file.path

    @property
    def posterior(self) -> Draws:
        """Each variable as a (chain, draw, ...) array; ``labels(name)`` names its last axis."""
        return self.file.posterior

    @property
    def posterior_predictive(self) -> Draws:
        """The draws of imputed responses, as (chain, draw, ...) arrays."""
        return self.file.posterior_predictive

    @property
    def posterior_persons(self) -> Draws:
        """The retained draws of theta, as (chain, draw, person) arrays."""
        return self.file.posterior_persons

    @property
    def attrs(self) -> dict[str, Any]:
        """The file's root attributes, such as `seed`, `sampler`, `reliability` and `G2`."""
        return self.file.attrs

    @property
    def converged(self) -> bool:
        """Whether every parameter meets the thresholds on effective sample size and R-hat."""
        return self.posterior_view.is_converged

    def summary(self) -> Table:
        """Summarize the posterior of every parameter.

        Returns
        -------
        Table
            Each parameter's mean, sd, Monte Carlo error, median, 95% credible interval, ESS and
            R-hat.
        """
        table = build_summary_table(self.posterior_view)
        table.permission_limit = self.file.permission_limit
        return table

    @document_options(TableOptions)
    def table(self, name: str, **keywords: Any) -> Table:
        """Build one of the tables of ``fastirt export``.

        Each keyword applies only to some tables; ``fastirt export --help`` lists them.

        Parameters
        ----------
        name : str
            The table, such as "items", "persons" or "itemfit".
        {options}

        Returns
        -------
        Table
            The requested table.
        """
        from fastirt.analysis.export import export_table

        table_options = _parse_table_options(keywords)
        warn_if_unfinished(self.file)
        table = export_table(self.posterior_view, name, **table_options)
        table.permission_limit = self.file.permission_limit
        return table

    def export_bank(self, out: FilePath, force: bool = False) -> None:
        """Write a bank file, which replaces this run in `score`, `anchor` and `simulate`.

        It holds the items' draws, the population and the coding rules, including any answer key.
        It holds nothing about any person, and no path.

        Parameters
        ----------
        out : str or PathLike
            The HDF5 file to write, such as "bank.h5".
        force : bool, default False
            Replace `out` if it exists.
        """
        from fastirt.store.bank_file import write_bank_file

        validate_type("force", force, bool)
        OutputTarget(out, force, [self]).validate(FileFormat.RUN_FILE)
        self.posterior_view.validate_has_draws()
        warn_if_unfinished(self.file)
        write_bank_file(self.posterior_view.bank, out, force, self.file.permission_limit)

    def report(self, out: FilePath, force: bool = False, *, show_ids: bool = False) -> None:
        """Write a self-contained HTML report.

        Parameters
        ----------
        out : str or PathLike
            The HTML file to write.
        force : bool, default False
            Replace `out` if it exists.
        show_ids : bool, default False
            Identify persons by their IDs, and files by their paths.
        """
        from fastirt.report.html.page import write_report

        validate_type("force", force, bool)
        validate_type("show_ids", show_ids, bool)
        validate_format_suffix(out, FileFormat.HTML)
        write_report(self.posterior_view, out, force, show_ids=show_ids)

    def close(self) -> None:
        """Close the run file."""
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def __repr__(self) -> str:
        posterior = self.posterior_view
        header = f"{self.kind.format_title(posterior)}\n{format_sampling_summary(posterior)}"
        body = self.kind.format_body(posterior)
        return "\n\n".join([header, *body, format_convergence_status(posterior)])


def warn_if_unfinished(run_file: RunFile) -> None:
    """Issue a `RunNotice` if sampling into `run_file` has not finished.

    A run can be opened by its name without the suffix .partial, so the caller may not know.
    """
    if not run_file.is_finished:
        warnings.warn(
            f"{run_file.path} is not finished: these results are based on "
            f"{run_file.draw_count:,} draws from each chain, which may not have converged.",
            RunNotice,
            stacklevel=3,
        )


def _parse_table_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Validate the `keywords` that are set. `export_table` rejects those that a table lacks."""
    values = {name: value for name, value in keywords.items() if value is not None}
    declared_names = {member.name for member in fields(TableOptions)}
    options = TableOptions(**{name: values[name] for name in values if name in declared_names})
    validate_level(options.level)
    if options.cut is not None:
        values["cut"] = parse_cuts(options.cut)
    return values
