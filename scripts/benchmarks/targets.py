"""The suite `targets`: each figure that fastirt aims for, on fixed data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import nan
from pathlib import Path

import numpy as np
import pandas

from scripts.benchmarks import peer_runners as peers
from scripts.benchmarks.commands import (
    RUN_FILE,
    TABLE_FILE,
    Command,
    build_fit_command,
    create_run_file,
    measure_python,
    measure_sampling,
    run_microbenchmark,
)
from scripts.benchmarks.context import FASTIRT, BenchmarkContext, Cost
from scripts.benchmarks.draws import read_draws
from scripts.benchmarks.results import (
    CPU_TIME,
    ESS_RATE,
    MEMORY,
    NO_PEER,
    WALL_TIME,
    WORK_TIME,
    Metric,
    Row,
    check_bound,
    check_growth,
    check_maximum,
    check_speedup,
)
from scripts.benchmarks.workloads import (
    LONG_RESPONSES_PER_PERSON,
    MISSING,
    Workload,
    format_wide_lines,
    write_lines,
)

type Rows = Iterator[Row]

ONE_PL = Workload(2_000, 30, "1pl", seeds=(101, 201))
TWO_PL = Workload(2_000, 30, seeds=(102, 202))
GRADED = Workload(2_000, 20, "grm", 5, seeds=(103, 203))
THREE_PL = Workload(2_000, 30, "3pl", seeds=(106, 206))
LARGE = Workload(100_000, 50, seeds=(104, 204))
HUGE = replace(LARGE, person_count=1_000_000)
SCORING = replace(GRADED, person_count=100_000, seeds=(103, 205))
WIDE = Workload(500, 40_000, reversed_proportion=0.03)
SPARSE = Workload(200_000, 10_000)
LONG_COLUMNS = "person,item,response"
PEER_PRIORS = ["slope=lognormal(0,1)", "intercept=normal(0,3)"]


def measure_lsat(context: BenchmarkContext) -> Rows:
    label = "lsat --iter 2000 --burn 1000"
    command = Command("lsat", iter=2000, burn=1000, seed=1)
    cost = measure_sampling(context, command, ["alpha", "beta"])
    lengths = context.scale_length(1000), context.scale_length(2000)
    yield check_speedup(
        label, ESS_RATE, cost, peers.measure_jags(context, "lsat", 4, *lengths), 200
    )
    yield check_maximum(label, MEMORY, cost, 200)


def measure_bones(context: BenchmarkContext) -> Rows:
    cost = Command("bones").measure_cli(context)
    import_cost = measure_python(context, "imports", "import numpy, h5py, click")
    yield check_growth("bones", WALL_TIME, cost, import_cost, 2.5)
    yield check_maximum("bones", MEMORY, cost, 200)
    draw_count = context.scale_length(100_000)
    cost = measure_sampling(context, Command("bones", iter=draw_count, seed=1), ["theta"])
    jags = peers.measure_jags(context, "bones", 1, 1000, context.scale_length(40_000))
    yield check_speedup(f"bones --iter {draw_count}", ESS_RATE, cost, jags, 50)
    yield check_maximum(f"bones --iter {draw_count}", MEMORY, cost, 200)


def measure_ess_rate(
    workload: Workload,
    draw_count: int,
    min_ratio: float,
    marginal_peers: Sequence[Callable[..., Cost]],
    context: BenchmarkContext,
) -> Rows:
    """Each of fastirt's four chains keeps as many draws as the peer's one, under equal priors."""
    workload = workload.scale_size(context)
    model = workload.model
    responses = workload.simulate_responses()[1]
    draw_count = context.scale_length(draw_count)
    label = f"{model} {workload}"
    variables = ["slope", "intercept", "guessing"] if model == "3pl" else ["slope", "intercept"]
    command = build_fit_command(context, workload, iter=draw_count, seed=1, prior=PEER_PRIORS)
    cost = measure_sampling(context, command, variables)
    burn_count = min(max(draw_count // 2, context.scale_length(500)), 1000)
    for measure_peer in marginal_peers:
        peer_cost = measure_peer(context, model, responses, burn_count, draw_count)
        yield check_speedup(label, ESS_RATE, cost, peer_cost, min_ratio)
    lengths = context.scale_length(150), context.scale_length(200)
    stan = peers.measure_stan(context, model, responses, *lengths)
    yield check_speedup(label, ESS_RATE, cost, stan)


def measure_converged_small(context: BenchmarkContext) -> Rows:
    for base_workload, min_ratio in [(TWO_PL, 4), (GRADED, 3)]:
        workload = base_workload.scale_size(context)
        options = {"data": workload.write_wide(context), "model": workload.model}
        label = f"{workload.model} {workload}, file to converged posterior"
        cost = build_fit_command(context, workload).measure_cli(context)
        mirt = peers.measure_r(context, "mirt", job="fit", errors=1, **options)
        mirt = replace(mirt, program="mirt with errors")
        yield check_speedup(label, CPU_TIME, cost, mirt, min_ratio)
        if workload.model == "2pl":
            tam = peers.measure_r(context, "TAM", **options)
            yield check_speedup(label, CPU_TIME, cost, tam, 1)


def measure_converged_large(context: BenchmarkContext) -> Rows:
    large = LARGE.scale_size(context)
    huge = HUGE.scale_size(context)
    label = f"2pl {large}, file to converged posterior"
    cost = build_fit_command(context, large).measure_cli(context)
    tam = peers.measure_r(context, "TAM", data=large.write_wide(context), model="2pl")
    yield check_speedup(label, CPU_TIME, cost, tam, 2)
    yield check_speedup(label, CPU_TIME, cost, tam, 4)
    yield check_maximum(label, MEMORY, cost, 300)
    huge_cost = build_fit_command(context, huge).measure_cli(context)
    yield check_growth(f"2pl {huge}", CPU_TIME, huge_cost, replace(cost, program=str(large)), 12)
    yield check_maximum(f"2pl {huge}", MEMORY, huge_cost, 1000)


def measure_two_cores(context: BenchmarkContext) -> Rows:
    for workload in (LARGE.scale_size(context), HUGE.scale_size(context)):
        command = build_fit_command(context, workload, seed=1)
        # A virtual machine's first use of its memory is much slower, so one run is discarded.
        command.measure_cli(context, core_count=2)
        parallel_cost = command.measure_cli(context, core_count=2)
        serial_cost = command.measure_cli(context, "one core")
        label = f"2pl {workload} on two cores"
        yield check_growth(label, WALL_TIME, parallel_cost, serial_cost, 0.6)


def _measure_reader(
    context: BenchmarkContext, path: Path, long: str | None = None, program: str = FASTIRT
) -> Cost:
    code = (
        "from fastirt.options.data import DataOptions; "
        "from fastirt.readers.responses.reader import read_responses; "
        f"read_responses({str(path)!r}, DataOptions(long={long!r}))"
    )
    return measure_python(context, program, code)


def measure_reading_wide(context: BenchmarkContext) -> Rows:
    for base_workload in (HUGE, replace(HUGE, has_ids=True), Workload(300, 30_000)):
        workload = base_workload.scale_size(context)
        label = f"reading {workload} with IDs" if workload.has_ids else f"reading {workload}"
        path = workload.write_wide(context)
        cost = _measure_reader(context, path)
        pandas_cost = peers.measure_pandas(context, path)
        yield check_speedup(label, CPU_TIME, cost, pandas_cost, 1)
        yield check_speedup(label, MEMORY, cost, pandas_cost, 2)


def measure_reading_long(context: BenchmarkContext) -> Rows:
    workload = SPARSE.scale_size(context)
    path = workload.write_long(context)
    small_path = replace(workload, person_count=workload.person_count // 10).write_long(context)
    label = f"reading {workload.person_count * LONG_RESPONSES_PER_PERSON:,} rows in random order"
    cost = _measure_reader(context, path, LONG_COLUMNS)
    small_cost = _measure_reader(context, small_path, LONG_COLUMNS, "a tenth of the rows")
    yield check_growth(label, CPU_TIME, cost, small_cost, 10)
    yield check_speedup(label, CPU_TIME, cost, peers.measure_pandas(context, path))


def measure_score(context: BenchmarkContext) -> Rows:
    workload = SCORING.scale_size(context)
    data = workload.write_wide(context)
    bank = workload.write_bank(context)
    cost = Command("score", data, bank=bank).measure_cli(context)
    mirt = peers.measure_r(context, "mirt", job="score", data=data, bank=bank)
    yield check_speedup(f"score {workload}, file to file", CPU_TIME, cost, mirt, 20)
    huge = replace(SCORING, person_count=1_000_000).scale_size(context)
    huge_cost = Command("score", huge.write_wide(context), bank=bank).measure_cli(context)
    yield check_maximum(f"score {huge}", MEMORY, huge_cost, 500)


def measure_score_one_person(context: BenchmarkContext) -> Rows:
    data = GRADED.write_wide(context)
    bank = GRADED.write_bank(context)
    call_count = 500
    mirt = peers.measure_r(context, "mirt", job="one", data=data, bank=bank, calls=call_count)
    mirt = mirt.add_metrics(seconds=mirt.work_seconds / call_count)
    cost = run_microbenchmark(context, "time_single_score", bank, data)
    metric = Metric("microseconds a call", lambda cost: cost.work_seconds * 1e6)
    yield check_speedup("score one person", metric, cost, mirt, 100)


def measure_score_promis(context: BenchmarkContext) -> Rows:
    data = context.find_real_data("promis_anxiety.csv")
    bank = context.find_real_data("promis_anxiety_bank.csv")
    options = {"model": "grm", "categories": "1,2,3,4,5", "id": "prosettaid", "items": "EDANX*"}
    cost = Command("score", data, bank=bank, **options).measure_cli(context)
    items = pandas.read_csv(bank)
    peer_data = _write_peer_data(context, pandas.read_csv(data)[items["item"]] - 1)
    items["item"] = [f"item{index + 1}" for index in items.index]
    items.to_csv(context.working_directory / "bank.csv", index=False)
    mirt = peers.measure_r(context, "mirt", job="score", data=peer_data, bank="bank.csv")
    yield check_speedup("score PROMIS Anxiety, file to file", CPU_TIME, cost, mirt)


def measure_plausible(context: BenchmarkContext) -> Rows:
    workload = SCORING.scale_size(context)
    cost = Command("export", create_run_file(context, workload), "plausible").measure_cli(context)
    files = {"data": workload.write_wide(context), "bank": workload.write_bank(context)}
    mirt = peers.measure_r(context, "mirt", job="plausible", **files)
    yield check_speedup(f"ten plausible values, {workload}", WORK_TIME, cost, mirt, 20)


def measure_timss(context: BenchmarkContext) -> Rows:
    data = context.find_real_data("timss2011_austria.csv")
    fit = Command("fit", data, id="IDSTUD", items="M*", weight="TOTWGT", regress="female")
    design = {"jackknife": "JKCZONE,JKCREP", "method": "timss2011"}
    pool = Command("pool", RUN_FILE, by="female", data=data, id="IDSTUD", **design)
    cost = fit.measure_cli(context).add_process(pool.measure_cli(context))
    table = pandas.read_csv(data)
    responses = table.filter(regex="^M")
    peer_data = _write_peer_data(context, responses, weight=table["TOTWGT"], x1=table["female"])
    tam = peers.measure_r(context, "TAM", data=peer_data, model="2pl", values=10)
    yield check_speedup("TIMSS: fit, then pool by sex", WORK_TIME, cost, tam, 1)


def measure_iteration(context: BenchmarkContext) -> Rows:
    """Take the difference between two lengths of run that keep equally many draws."""
    workload = WIDE.scale_size(context)

    def measure_difference(
        measure_run: Callable[[int], Cost], short_count: int, long_count: int
    ) -> Cost:
        short_cost = measure_run(short_count)
        long_cost = measure_run(long_count)
        seconds = (long_cost.work_seconds - short_cost.work_seconds) / (long_count - short_count)
        return short_cost if short_cost.status else long_cost.add_metrics(seconds=seconds)

    def measure_gibbs(count: int) -> Cost:
        options = {"chains": 1, "burn": 20, "iter": count, "thin": count // 10, "keep_theta": 0}
        command = build_fit_command(context, workload, sampler="gibbs", seed=1, **options)
        return command.measure_cli(context)

    def measure_mcmcpack(count: int) -> Cost:
        return peers.measure_mcmcpack(context, workload.write_wide(context), count, 1)

    mcmcpack = measure_difference(measure_mcmcpack, 1, 13)
    cost = measure_difference(measure_gibbs, 10, 210)
    cell_count = workload.person_count * workload.item_count
    metric = Metric("ns a cell", lambda cost: cost.work_seconds * 1e9 / cell_count)
    yield check_speedup(f"a Gibbs iteration, {workload}", metric, cost, mcmcpack, 30)


def measure_senate(context: BenchmarkContext) -> Rows:
    data = context.find_real_data("senate109.csv")
    command = Command("fit", data, id="legislator", items="rc*", signed=True, seed=1)
    cost = measure_sampling(context, command, ["slope", "intercept"])
    votes = pandas.read_csv(data).filter(regex="^rc")
    lengths = context.scale_length(150), context.scale_length(300)
    stan = peers.measure_stan(
        context, "signed", np.asarray(votes.fillna(MISSING), np.int8), *lengths
    )
    yield check_speedup("Senate", ESS_RATE, cost, stan, 100)
    stan = replace(stan.add_metrics(seconds=stan.cpu_seconds), note="with its warm-up")
    yield check_speedup("Senate", ESS_RATE, cost, stan, 100)
    lengths = context.scale_length(500), context.scale_length(5000)
    mcmcpack = peers.measure_mcmcpack(context, _write_peer_data(context, votes), *lengths)
    yield check_speedup("Senate", ESS_RATE, cost, mcmcpack, 100)
    export_cost = Command("export", RUN_FILE, "persons").measure_cli(context)
    correlation = nan
    if not (export_cost.status or mcmcpack.status):
        peer_draws = read_draws(context.working_directory / peers.DRAWS_FILE, ("theta",))
        theta = _read_exported_table(context)["theta"]
        correlation = abs(np.corrcoef(theta, peer_draws.mean(axis=0))[0, 1])
    label = "Senate: ideal points with MCMCpack's"
    yield check_bound(label, "correlation", export_cost, correlation, 0.99, "over")


def measure_gsm8k(context: BenchmarkContext) -> Rows:
    data = context.find_real_data("llm_gsm8k.csv.gz")
    cost = Command("fit", data, id="model", seed=1).measure_cli(context)
    yield check_speedup("GSM8K, file to converged posterior", CPU_TIME, cost, NO_PEER)


def measure_wide(context: BenchmarkContext) -> Rows:
    workload = WIDE.scale_size(context)
    label = f"{workload} signed, file to converged posterior"
    cost = build_fit_command(context, workload, seed=1).measure_cli(context)
    yield check_maximum(label, MEMORY, cost, 1000)
    yield from _check_recovery(context, workload)
    yield check_speedup(label, WORK_TIME, cost, peers.measure_py_irt(context, workload, 10), 1)


def _check_recovery(context: BenchmarkContext, workload: Workload) -> Rows:
    """Compare the last run's ranks and slope signs with the values that generated `workload`."""
    cost = Command("export", RUN_FILE, "ranks").measure_cli(context, run_once=True)
    if cost.status:
        return
    ranks = _read_exported_table(context).sort_values("person")
    theta = np.random.default_rng(workload.seeds[1]).normal(size=workload.person_count)
    true_ranks = 1 + np.sum(theta > theta[:, None], axis=1)
    coverage = 100 * np.mean((ranks["lower"] <= true_ranks) & (true_ranks <= ranks["upper"]))
    yield check_bound(f"{workload}: 95% rank intervals", "% that cover", cost, coverage, 93, "over")
    cost = Command("export", RUN_FILE, "items").measure_cli(context, run_once=True)
    is_reversed = workload.generate_items()[0] < 0
    is_flagged = _read_exported_table(context)["p_negative"].to_numpy() > 0.95
    label = f"{workload}: items with p_negative over 0.95"
    yield check_bound(
        label, "% of reversed", cost, 100 * is_flagged[is_reversed].mean(), 95, "over"
    )
    yield check_bound(label, "% of the others", cost, 100 * is_flagged[~is_reversed].mean(), 1)


def measure_kernels(context: BenchmarkContext) -> Rows:
    """Time the two hot loops, which docs/benchmarks.md compares with the hardware's limits."""
    metric = Metric("ns", lambda cost: cost.work_seconds * 1e9)
    for function_name, label, workload in [
        ("time_table_row", "marginal likelihood, 64 bytes of a row", LARGE.scale_size(context)),
        ("time_logistic_term", "conditionals, a logistic term", Workload(200, 4_000)),
    ]:
        cost = run_microbenchmark(context, function_name, workload.write_wide(context))
        yield check_speedup(label, metric, cost, NO_PEER)


def measure_sparse(context: BenchmarkContext) -> Rows:
    workload = SPARSE.scale_size(context)
    command = Command("fit", workload.write_long(context), long=LONG_COLUMNS, seed=1)
    label = f"{workload} from a long file, converged"
    yield check_maximum(label, MEMORY, command.measure_cli(context), 2000)


def measure_report(context: BenchmarkContext) -> Rows:
    workload = TWO_PL.scale_size(context)
    label = f"report {workload}"
    cost = Command("report", create_run_file(context, workload)).measure_cli(context)
    mirt = peers.measure_mirt_after_fit(context, workload, "report")
    yield check_speedup(label, CPU_TIME, cost, mirt, 1)
    yield check_speedup(label, WORK_TIME, cost, mirt, 1)
    page = context.working_directory / "report.html"
    megabytes = nan if cost.status else page.stat().st_size / 1e6
    yield check_bound(label, "MB of HTML", cost, megabytes, 3)


def measure_commits(context: BenchmarkContext) -> Rows:
    metric = Metric("% in commits", lambda cost: 100 * cost.work_seconds / cost.cpu_seconds)
    for base_workload in (TWO_PL, LARGE, Workload(200, 2_000)):
        workload = base_workload.scale_size(context)
        cost = run_microbenchmark(context, "time_commits", workload.write_wide(context))
        yield check_maximum(f"2pl {workload}", metric, cost, 5)


def measure_study(context: BenchmarkContext) -> Rows:
    fit_count = context.scale_length(1000)
    workload = Workload(200 * fit_count, 10, group_count=fit_count)
    label = f"{fit_count:,} fits of 200 x 10"
    unit = "% outside the fits"
    serial_cost = run_microbenchmark(context, "time_study_fits", workload.write_wide(context))
    fit_seconds = serial_cost.work_seconds
    overhead = 100 * (1 - fit_seconds / serial_cost.cpu_seconds)
    yield check_bound(label, unit, serial_cost, overhead, 20)
    command = build_fit_command(context, workload, each="group", seed=1, out="study")
    parallel_cost = command.measure_cli(context, core_count=2, run_once=True)
    overhead = 100 * (1 - fit_seconds / (2 * parallel_cost.wall_seconds))  # Idle time counts too.
    yield check_bound(f"{label} on two cores", unit, parallel_cost, overhead, 20)


def _read_exported_table(context: BenchmarkContext) -> pandas.DataFrame:
    return pandas.read_csv(context.working_directory / TABLE_FILE)


def _write_peer_data(
    context: BenchmarkContext, responses: pandas.DataFrame, **person_columns: pandas.Series
) -> Path:
    """Write real `responses` under the column names that the R programs expect."""
    matrix = np.asarray(responses.fillna(MISSING), np.int8)
    columns = {name: list(column) for name, column in person_columns.items()}
    path = context.working_directory / "responses.csv"
    return write_lines(path, format_wide_lines(columns, matrix))


MARGINAL_STAN = peers.measure_marginal_stan
MARGINAL_NUMPYRO = peers.measure_marginal_numpyro
CASES: dict[str, Callable[[BenchmarkContext], Rows]] = {
    "lsat": measure_lsat,
    "bones": measure_bones,
    "ess-1pl": partial(measure_ess_rate, ONE_PL, 10_000, 10, [MARGINAL_STAN]),
    "ess-2pl": partial(measure_ess_rate, TWO_PL, 4_000, 10, [MARGINAL_NUMPYRO]),
    "ess-graded": partial(measure_ess_rate, GRADED, 1_000, 50, [MARGINAL_STAN, MARGINAL_NUMPYRO]),
    "ess-3pl": partial(measure_ess_rate, THREE_PL, 1_500, 10, [MARGINAL_NUMPYRO]),
    "converged-small": measure_converged_small,
    "converged-large": measure_converged_large,
    "two-cores": measure_two_cores,
    "reading-wide": measure_reading_wide,
    "reading-long": measure_reading_long,
    "score": measure_score,
    "score-one-person": measure_score_one_person,
    "score-promis": measure_score_promis,
    "plausible": measure_plausible,
    "timss": measure_timss,
    "iteration": measure_iteration,
    "senate": measure_senate,
    "gsm8k": measure_gsm8k,
    "wide": measure_wide,
    "sparse": measure_sparse,
    "kernels": measure_kernels,
    "report": measure_report,
    "commits": measure_commits,
    "study": measure_study,
}
