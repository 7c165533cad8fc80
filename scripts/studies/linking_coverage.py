"""Coverage of a linked cohort's 95% intervals, and the detection rate of anchor drift."""

from typing import Any

import click
import numpy as np

from tests.support.linking import LinkingDesign, run_linking_study


def declare_design_option(flag: str, field_name: str, help_text: str = "", **settings: Any) -> Any:
    default = getattr(LinkingDesign, field_name)
    return click.option(flag, field_name, default=default, help=help_text, **settings)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--replications", "replication_count", default=400)
@declare_design_option("--earlier", "calibration_size", "Persons who calibrate the anchors.")
@declare_design_option("--later", "cohort_size", "Persons in the linked cohort.")
@declare_design_option("--anchors", "anchor_count")
@declare_design_option("--new", "new_item_count", "Items that only the later cohort takes.")
@declare_design_option("--model", "model")
@declare_design_option("--drifted", "drifted_count", "Anchors that have become more difficult.")
@declare_design_option("--shift", "drift", "The increase in their difficulty.")
@declare_design_option("--sampler", "sampler")
@declare_design_option("--iter", "iteration_count", "[default: until converged]", type=int)
@declare_design_option("--only", "anchor_kinds", "A kind of bank, as printed.", multiple=True)
@click.option("--seed", default=1)
def main(replication_count: int, seed: int, **design_fields: Any) -> None:
    results = run_linking_study(LinkingDesign(**design_fields), replication_count, seed)
    for bank_kind, outcomes in results.items():
        click.echo(f"{bank_kind.capitalize()}: average, and its standard error")
        for name, values in outcomes.items():
            standard_error = np.std(values, ddof=1) / np.sqrt(len(values))
            click.echo(f"  {name:<25}{np.mean(values):7.3f}{standard_error:7.3f}")


if __name__ == "__main__":
    main()
