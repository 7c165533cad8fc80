"""The `Study` class: the fits of `fit --each`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.dtypes import StringDType

from fastirt.options.export import TableOptions
from fastirt.options.sampling import SamplingSettings
from fastirt.options.signatures import document_options
from fastirt.report.console import HEAD_ROW_COUNT, MAX_PRINTED_ROW_COUNT
from fastirt.results.run import Run
from fastirt.store.reader import RunFile
from fastirt.table.table import Table
from fastirt.utils.arrays import Array
from fastirt.utils.formatting import format_count, format_name_list, format_remainder
from fastirt.utils.permissions import PermissionLimit

MAX_PRINTED_MESSAGE_COUNT = 10


class FitSummary(NamedTuple):
    """The results of one fit that a study keeps in memory."""

    parameter_table: Table
    person_count: int
    draw_count: int
    reliability: float
    is_converged: bool

    @classmethod
    def from_run(cls, run: Run) -> Self:
        """Summarize the finished fit `run`."""
        return cls(
            parameter_table=run.summary(),
            person_count=run.file.person_count,
            draw_count=run.file.draw_count,
            reliability=run.attrs["reliability"],
            is_converged=run.converged,
        )


class LazyRuns(Mapping[str, Run]):
    """Runs by label. Each is opened on access, because a process has a limit on open files.

    Parameters
    ----------
    sources : mapping
        For each label, the path of its run file or the file's contents.
    permission_limit : PermissionLimit
        The widest permissions of what is exported from a run in memory.
    """

    def __init__(
        self, sources: Mapping[str, Path | bytes], permission_limit: PermissionLimit
    ) -> None:
        self._permission_limit = permission_limit
        self._sources = sources

    def __getitem__(self, label: str) -> Run:
        source = self._sources[label]
        if isinstance(source, Path):
            return Run(RunFile.open(source))
        run_file = RunFile.from_image(source)
        run_file.permission_limit = self._permission_limit
        return Run(run_file)

    def __contains__(self, label: object) -> bool:
        return label in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __repr__(self) -> str:
        return f"<runs of {format_name_list(list(self)) or 'nothing'}>"


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A separate fit for each value of a column, as returned by ``fit(data, each=column)``.

    The column's values, as strings, are the labels of the fits.

    Parameters
    ----------
    column : str
        The column that splits the data.
    path : Path or None
        The output directory, or None for a study that is kept in memory.
    settings : SamplingSettings
        The sampling options. Each fit's seed is derived from ``settings.seed`` and its label.
    runs : mapping of str to Run
        The successful fits by label. Each run is opened on access.
    failures : dict of str to str
        The error message for each label that has no run.
    fit_summaries : dict of str to FitSummary
        The summary of each run.
    permission_limit : PermissionLimit
        The widest permissions of a file that one of the study's tables is written to.
    """

    column: str
    path: Path | None
    settings: SamplingSettings
    runs: LazyRuns
    failures: dict[str, str]
    fit_summaries: dict[str, FitSummary]
    permission_limit: PermissionLimit

    @property
    def converged(self) -> bool:
        """Whether every label has a run that has converged."""
        return not self.failures and all(fit.is_converged for fit in self.fit_summaries.values())

    def summary(self) -> Table:
        """Summarize the parameters of every fit.

        Returns
        -------
        Table
            The fits' `Run.summary` tables, with the labels in the first column. It is the table
            that the output directory holds as summary.csv.
        """
        return self._stack_tables(
            {label: fit.parameter_table for label, fit in self.fit_summaries.items()}
        )

    @document_options(TableOptions)
    def table(self, name: str, **keywords: Any) -> Table:
        """Build one of the tables of ``fastirt export`` for all the fits.

        Parameters
        ----------
        name : str
            The table, such as "items" or "persons".
        {options}

        Returns
        -------
        Table
            The fits' tables, with the labels in the first column.
        """
        tables = {}
        for label in self.runs:
            with self.runs[label] as run:
                tables[label] = run.table(name, **keywords)
        return self._stack_tables(tables)

    def __repr__(self) -> str:
        clauses = [f"{format_count(len(self.runs), 'fit')}, one for each {self.column}"]
        if self.failures:
            clauses.append(f"{len(self.failures):,} failed")
        clauses.append(f"seed {self.settings.seed}")
        paragraphs = ["; ".join(clauses)]
        if self.runs:
            paragraphs += [self._format_overview(), self._format_convergence_status()]
        if self.failures:
            lines = format_labeled_messages(self.failures.items())
            paragraphs.append("\n".join(f"Failed: {line}" for line in lines))
        return "\n\n".join(paragraphs)

    def _format_convergence_status(self) -> str:
        labels = [label for label, fit in self.fit_summaries.items() if not fit.is_converged]
        if labels:
            return f"Not converged: {format_name_list(labels)}."
        return "Incomplete: only the fits above have converged." if self.failures else "Converged."

    def _format_overview(self) -> str:
        labels = list(self.runs)
        if len(labels) > MAX_PRINTED_ROW_COUNT:
            labels = labels[:HEAD_ROW_COUNT]
        rows = {label: _build_overview_row(self.fit_summaries[label]) for label in labels}
        text = self._stack_tables(rows).text({"ess": 0})
        omitted_count = len(self.runs) - len(labels)
        return f"{text}\n...{format_remainder(omitted_count)}" if omitted_count else text

    def _stack_tables(self, tables: Mapping[str, Table]) -> Table:
        """Concatenate `tables` after a column of labels. Cells of missing columns are empty."""
        dtypes = {name: table[name].dtype for table in tables.values() for name in table}
        label_column_name = self.column
        while label_column_name in dtypes:
            label_column_name += "_"
        row_counts = [len(table) for table in tables.values()]
        labels = np.repeat(np.array(list(tables), StringDType()), row_counts)
        columns: dict[str, Array] = {label_column_name: labels}
        for name, dtype in dtypes.items():
            fill_value = "" if dtype.kind in "UT" else np.nan
            columns[name] = np.concatenate(
                [
                    table.columns.get(name, np.full(len(table), fill_value))
                    for table in tables.values()
                ]
            )
        stacked = Table(columns, next((table.decimal_places for table in tables.values()), None))
        stacked.permission_limit = self.permission_limit
        return stacked


def format_labeled_messages(messages: Iterable[tuple[str, str]]) -> list[str]:
    """Return a line for each distinct message of the (label, message) pairs, with its labels.

    After `MAX_PRINTED_MESSAGE_COUNT` lines, one more line names the labels of the other messages.
    """
    labels_by_message: dict[str, list[str]] = {}
    for label, message in messages:
        labels_by_message.setdefault(message, []).append(label)
    groups = list(labels_by_message.items())
    lines = [
        f"{format_name_list(labels)}: {message}"
        for message, labels in groups[:MAX_PRINTED_MESSAGE_COUNT]
    ]
    omitted_labels = dict.fromkeys(
        label for _, labels in groups[MAX_PRINTED_MESSAGE_COUNT:] for label in labels
    )
    if omitted_labels:
        lines.append(f"{format_name_list(list(omitted_labels))}: (not shown)")
    return lines


def _build_overview_row(fit: FitSummary) -> Table:
    row = {"persons": fit.person_count, "draws": fit.draw_count, "reliability": fit.reliability}
    parameters = fit.parameter_table
    if len(parameters):
        row["ess"] = np.minimum(parameters["ess_bulk"], parameters["ess_tail"]).min()
        row["rhat"] = parameters["rhat"].max()
    return Table({name: [value] for name, value in row.items()})
