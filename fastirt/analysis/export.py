"""The registry of the tables that `fastirt export` and `Run.table` produce.

The command line's help reads this module, so each table's module is imported only when the table
is built.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastirt.errors import InputError
from fastirt.options.declaration import format_flag
from fastirt.utils.records import define_record

if TYPE_CHECKING:
    from fastirt.analysis.posterior import Posterior
    from fastirt.table.table import Table
    from fastirt.utils.threads import ParallelMap

# A table that accepts these options receives them together, as the `ReportingScale` `scale`.
SCALE_OPTION_NAMES = ("scale", "transform")
BANK_NAME = "bank"  # the command line writes it with `Run.export_bank`


@define_record
class TableSpec:
    """One exportable table.

    Parameters
    ----------
    name : str
        The name that `fastirt export` and `Run.table` accept.
    description : str
        The table's line in `fastirt export --help`.
    build_table : callable
        Called as ``build_table(posterior, parallel_map, **options)`` with the options that the
        user set. It returns the table.
    option_names : tuple of str, default ()
        The fields of `TableOptions` that the table accepts. Any other option is rejected.
    """

    name: str
    description: str
    build_table: Callable[..., Table]
    option_names: tuple[str, ...] = ()


def _build_items(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    from fastirt.analysis.parameters.items import build_item_table
    from fastirt.items.error_factors import build_correlation_columns

    table = build_item_table(posterior)
    table.columns |= build_correlation_columns(posterior.bank)
    return table


def _reject_bank_as_table(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    raise InputError("A bank is a file and not a table. Write it with run.export_bank('bank.h5').")


def _build_persons(posterior: Posterior, parallel_map: ParallelMap, **options: Any) -> Table:
    from fastirt.analysis.persons.scores import build_score_table

    return build_score_table(posterior, parallel_map, **options)


def _build_plausible(posterior: Posterior, parallel_map: ParallelMap, **options: Any) -> Table:
    from fastirt.analysis.persons.plausible_values import build_plausible_value_table

    return build_plausible_value_table(posterior, parallel_map, **options)


def _build_population(posterior: Posterior, parallel_map: ParallelMap, **options: Any) -> Table:
    from fastirt.analysis.parameters.population import build_population_table

    return build_population_table(posterior, **options)


def _build_imputed(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    from fastirt.analysis.persons.imputation import build_imputation_table

    return build_imputation_table(posterior)


def _build_drift(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    from fastirt.analysis.invariance.drift import build_drift_table

    return build_drift_table(posterior, parallel_map)


def _build_dif(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    from fastirt.analysis.invariance.dif import build_dif_table

    return build_dif_table(posterior)


def _build_ranks(posterior: Posterior, parallel_map: ParallelMap, **options: Any) -> Table:
    from fastirt.analysis.persons.ranks import build_rank_table

    return build_rank_table(posterior, parallel_map, **options)


def _build_pairwise(posterior: Posterior, parallel_map: ParallelMap, **options: Any) -> Table:
    from fastirt.analysis.persons.ranks import build_pairwise_table

    return build_pairwise_table(posterior, parallel_map, **options)


def _build_item_fit(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    from fastirt.analysis.model_fit.item_fit import build_item_fit_table

    return build_item_fit_table(posterior, parallel_map)


def _build_person_fit(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    from fastirt.analysis.model_fit.person_fit import build_person_fit_table

    return build_person_fit_table(posterior, parallel_map)


def _build_dependence(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    from fastirt.analysis.model_fit.local_dependence import build_local_dependence_table

    return build_local_dependence_table(posterior, parallel_map)


def _build_summary(posterior: Posterior, parallel_map: ParallelMap) -> Table:
    from fastirt.analysis.parameters.summary import build_summary_table

    return build_summary_table(posterior)


# The registry, in the order of the help text.
TABLE_SPECS = {
    spec.name: spec
    for spec in (
        TableSpec(
            "items", "item parameters with credible intervals; a bank for `score`", _build_items
        ),
        TableSpec(
            BANK_NAME,
            "the items' draws and coding rules, without persons; needs --out NAME.h5",
            _reject_bank_as_table,
        ),
        TableSpec(
            "persons",
            "EAP estimates, including the items' uncertainty",
            _build_persons,
            (*SCALE_OPTION_NAMES, "cut", "level"),
        ),
        TableSpec(
            "plausible", "plausible values", _build_plausible, (*SCALE_OPTION_NAMES, "values")
        ),
        TableSpec(
            "population",
            "group means and sds, latent regression, linking error",
            _build_population,
            SCALE_OPTION_NAMES,
        ),
        TableSpec(
            "imputed",
            "after `bones` or `score`: probabilities of missing responses",
            _build_imputed,
        ),
        TableSpec("drift", "after --anchor: item parameter drift of the anchors", _build_drift),
        TableSpec("dif", "after --dif: differential item functioning (DIF)", _build_dif),
        TableSpec(
            "ranks",
            "each person's rank, with a credible interval",
            _build_ranks,
            SCALE_OPTION_NAMES,
        ),
        TableSpec(
            "above",
            "the probability that one person's theta exceeds another's",
            _build_pairwise,
            ("persons",),
        ),
        TableSpec("itemfit", "item fit statistics", _build_item_fit),
        TableSpec("personfit", "person fit statistics", _build_person_fit),
        TableSpec("dependence", "local dependence between pairs of items", _build_dependence),
        TableSpec("summary", "every parameter, with convergence diagnostics", _build_summary),
    )
}


def list_tables_with_option(option_name: str) -> list[str]:
    """Return the names of the tables that accept `option_name`."""
    return [spec.name for spec in TABLE_SPECS.values() if option_name in spec.option_names]


def export_table(
    posterior: Posterior, name: str, threads: int | None = None, **options: Any
) -> Table:
    """Build the table `name` from `posterior` on `threads` threads.

    Entries of `options` that are None keep their defaults. The caller validates the others' types.
    """
    from fastirt.scoring.reporting_scale import parse_scale_request
    from fastirt.utils.threads import create_thread_pool

    if name not in TABLE_SPECS:
        raise InputError(f"There is no table {name!r}; the tables are {', '.join(TABLE_SPECS)}.")
    spec = TABLE_SPECS[name]
    set_options = {key: value for key, value in options.items() if value is not None}
    for option_name in set_options:
        if option_name not in spec.option_names:
            raise InputError(f"{format_flag(option_name)} does not apply to the table {name!r}.")
    if "scale" in spec.option_names:
        request = parse_scale_request(*(set_options.pop(key, None) for key in SCALE_OPTION_NAMES))
        set_options["scale"] = request.resolve_scale(posterior.get_reference_population)
    with create_thread_pool(threads) as parallel_map:
        return spec.build_table(posterior, parallel_map, **set_options)
