"""The table of posterior summaries and convergence diagnostics."""

from collections.abc import Collection

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.posterior import Posterior
from fastirt.sampling.diagnostics import Diagnostics
from fastirt.sampling.stopping_rule import find_unconverged_parameters
from fastirt.table.table import Table
from fastirt.utils.arrays import Indices


def build_summary_table(
    posterior: Posterior,
    *,
    excluded_variables: Collection[str] = (),
    include_constants: bool = False,
) -> Table:
    """Return a row of diagnostics for each summarized parameter of `posterior`.

    The parameters of `excluded_variables` are omitted. So are those that the model fixes, unless
    `include_constants` is true.
    """
    variable_names = [name for name in posterior.summary if name not in excluded_variables]
    parameter_names = [
        parameter_name
        for variable_name in variable_names
        for parameter_name in posterior.run_file.format_parameter_names(variable_name)
    ]
    diagnostics = np.hstack([posterior.summary[name] for name in variable_names])
    table = Table(
        {
            "parameter": np.array(parameter_names, StringDType()),
            **dict(zip(Diagnostics._fields, diagnostics, strict=True)),
        }
    )
    return table if include_constants else table.take(table["sd"] != 0)


def build_parameter_table(posterior: Posterior) -> Table:
    """Return the summary table, with the column `mml` if the kind of run defines such estimates."""
    compute_mml_estimates = posterior.traits.compute_mml_estimates
    if compute_mml_estimates is None:
        return build_summary_table(posterior)
    table = build_summary_table(posterior, include_constants=True)
    return Table({**table.columns, "mml": compute_mml_estimates(posterior.compiled_model)})


def find_unconverged_rows(table: Table, target_ess: int) -> Indices:
    """Return the rows of the summary `table` that fail `target_ess` or the R-hat threshold."""
    diagnostics = Diagnostics(*(table[name] for name in Diagnostics._fields))
    return np.flatnonzero(find_unconverged_parameters(diagnostics, target_ess))
