"""`score --out NAME.h5`: posterior draws of theta and of the missing responses."""

from collections.abc import Mapping

from fastirt.data.responses import Responses
from fastirt.items.bank import Bank
from fastirt.jobs.fixed_items import FixedItemJob
from fastirt.jobs.runner import run_job
from fastirt.options.banks import BankOptions
from fastirt.options.command_line import format_command_line, select_keywords
from fastirt.options.data import DataOptions
from fastirt.options.sampling import SamplingSettings
from fastirt.options.score import ScoreOptions
from fastirt.options.shared import DEFAULT_CHAIN_COUNT
from fastirt.store.inputs import RunInputs

# By default a chain draws about this many thetas in total, within the limits on its length.
DEFAULT_THETA_COUNT = 5_000_000
MIN_DEFAULT_DRAW_COUNT = 400
MAX_DEFAULT_DRAW_COUNT = 2000


def write_score_draws(
    responses: Responses, bank: Bank, options: ScoreOptions, keywords: Mapping[str, object]
) -> None:
    """Sample the persons of `responses` on the items of `bank` into the run file `options.out`.

    `keywords` are those of the call to `score`, which the run file records.
    """
    default_draw_count = min(
        max(DEFAULT_THETA_COUNT // responses.person_count, MIN_DEFAULT_DRAW_COUNT),
        MAX_DEFAULT_DRAW_COUNT,
    )
    settings = SamplingSettings(
        iter=options.iter or default_draw_count, chains=options.chains or DEFAULT_CHAIN_COUNT
    ).with_seed(options.seed)
    values = {
        **select_keywords(keywords, DataOptions),
        **options.get_values(BankOptions),
        "out": options.out,
    }
    command_line = format_command_line(
        "score", ScoreOptions, data=options.data, values=values, settings=settings
    )
    inputs = RunInputs(responses, bank=bank.select_items(responses.item_names))
    job = FixedItemJob(inputs, settings, {"command": command_line})
    run_job(
        job,
        options.out,
        overwrite=options.force,
        thread_count=options.threads,
        input_sources=options.input_sources,
    ).close()
