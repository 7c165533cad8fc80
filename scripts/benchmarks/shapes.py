"""The suite `shapes`: every command on new data of various shapes, at 1 and 10 times the size."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import nan
from typing import NamedTuple

from scripts.benchmarks import peer_runners
from scripts.benchmarks.commands import Command, build_fit_command, create_run_file
from scripts.benchmarks.context import FAILED, BenchmarkContext, Cost
from scripts.benchmarks.results import CPU_TIME, NO_PEER, Row, check_growth, join_notes
from scripts.benchmarks.workloads import Workload

CPU_LIMIT = 60  # seconds for any one process
SHAPES = {
    "plain": Workload(1_000, 30),
    "rasch": Workload(1_000, 30, "rasch"),
    "7-items": Workload(1_000, 7),
    "11-categories": Workload(1_000, 12, "grm", 11),
    "60-missing": Workload(1_000, 40, missing_rate=0.6),
    "steep": Workload(1_000, 30, median_slope=3),
    "3pl": Workload(1_000, 30, "3pl"),
    "40-groups": Workload(2_000, 20, group_count=40),
    "200-covariates": Workload(1_000, 20, covariate_count=200),
    "wide": Workload(100, 500, reversed_proportion=0.03),
}
WORKLOADS = SHAPES | {
    "2-groups": Workload(1_000, 20, group_count=2),
    # The BUGS examples have their own data, so `person_count` is their number of iterations.
    "iterations": Workload(2_000, 0),
}

type CommandBuilder = Callable[[BenchmarkContext, Workload], Command]
type PeerRunner = Callable[[BenchmarkContext, Workload], Cost]


class CommandCase(NamedTuple):
    build_command: CommandBuilder
    shape_names: list[str]
    measure_peer: PeerRunner | None = None  # the fastest other program for this job
    run_once: bool = False  # True if a repetition would find no work left


def measure_point_estimate(context: BenchmarkContext, workload: Workload) -> Cost:
    """TAM is the fastest peer, but `tam.mml.2pl` has neither the graded model nor the 3PL."""
    options = {"data": workload.write_wide(context), "model": workload.model}
    if workload.model in ("grm", "3pl"):
        return peer_runners.measure_r(context, "mirt", CPU_LIMIT, job="fit", **options)
    if workload.reversed_proportion:
        return peer_runners.measure_py_irt(context, workload, 100)
    return peer_runners.measure_r(context, "TAM", CPU_LIMIT, **options)


def measure_mirt_job(job: str, context: BenchmarkContext, workload: Workload) -> Cost:
    files = {"data": workload.write_wide(context), "bank": workload.write_bank(context)}
    return peer_runners.measure_r(context, "mirt", CPU_LIMIT, job=job, **files)


def measure_mirt_simulation(context: BenchmarkContext, workload: Workload) -> Cost:
    options = {"bank": workload.write_bank(context), "persons": workload.person_count}
    return peer_runners.measure_r(context, "mirt", CPU_LIMIT, job="simulate", **options)


def measure_stan_lsat(context: BenchmarkContext, workload: Workload) -> Cost:
    responses = peer_runners.load_lsat_responses()
    draw_count = 4 * workload.person_count
    return peer_runners.measure_marginal_stan(context, "1pl", responses, 1000, draw_count)


def measure_jags_bones(context: BenchmarkContext, workload: Workload) -> Cost:
    return peer_runners.measure_jags(context, "bones", 4, 1000, workload.person_count)


def create_mirt_runner(job: str) -> PeerRunner:
    """Return a runner of mirt's `job` on a model that mirt has already fitted."""
    return partial(peer_runners.measure_mirt_after_fit, job=job, cpu_limit=CPU_LIMIT)


def create_run_builder(name: str, *arguments: str, **options: object) -> CommandBuilder:
    """Return a builder of the command `name` on the run file of a workload."""
    return lambda context, workload: Command(
        name, create_run_file(context, workload), *arguments, **options
    )


def build_anchored_fit(context: BenchmarkContext, workload: Workload) -> Command:
    bank = workload.write_bank(context)
    return build_fit_command(context, workload, anchor=bank, release="item2*")


def build_study_fit(context: BenchmarkContext, workload: Workload) -> Command:
    shutil.rmtree(context.working_directory / "study", ignore_errors=True)
    return build_fit_command(context, workload, each="group", out="study")


def build_resume(context: BenchmarkContext, workload: Workload) -> Command:
    """Extend a copy of a finished run."""
    run_file = create_run_file(context, workload, iter=200)
    return Command("resume", shutil.copy(run_file, context.working_directory / "copy.h5"), iter=400)


def build_simulate(context: BenchmarkContext, workload: Workload) -> Command:
    return Command("simulate", bank=workload.write_bank(context), persons=workload.person_count)


def build_score_on_table(context: BenchmarkContext, workload: Workload) -> Command:
    return Command("score", workload.write_wide(context), bank=workload.write_bank(context))


def build_score_on_run(context: BenchmarkContext, workload: Workload) -> Command:
    return Command("score", workload.write_wide(context), bank=create_run_file(context, workload))


def build_dif_export(context: BenchmarkContext, workload: Workload) -> Command:
    return Command("export", create_run_file(context, workload, dif=True), "dif")


def build_compare(context: BenchmarkContext, workload: Workload) -> Command:
    simpler_run = create_run_file(context, workload, model="1pl")
    return Command("compare", create_run_file(context, workload), simpler_run)


def create_export_case(table: str, shape_names: list[str], has_peer: bool = True) -> CommandCase:
    measure_peer = create_mirt_runner(table) if has_peer else None
    return CommandCase(create_run_builder("export", table), shape_names, measure_peer)


COMMAND_CASES = {
    "lsat": CommandCase(
        lambda _, workload: Command("lsat", iter=workload.person_count),
        ["iterations"],
        measure_stan_lsat,
    ),
    "bones": CommandCase(
        lambda _, workload: Command("bones", iter=workload.person_count),
        ["iterations"],
        measure_jags_bones,
    ),
    "simulate": CommandCase(build_simulate, ["11-categories"], measure_mirt_simulation),
    "check": CommandCase(
        lambda context, workload: Command("check", workload.write_wide(context)),
        ["plain", "11-categories"],
        partial(measure_mirt_job, "check"),
    ),
    "fit": CommandCase(build_fit_command, [*SHAPES], measure_point_estimate),
    "fit-anchor": CommandCase(build_anchored_fit, ["plain"]),
    "fit-dif": CommandCase(partial(build_fit_command, dif=True), ["2-groups"]),
    "fit-each": CommandCase(build_study_fit, ["40-groups"], run_once=True),
    "resume": CommandCase(build_resume, ["plain"], run_once=True),
    "summary": CommandCase(create_run_builder("summary"), ["plain", "wide"]),
    "score": CommandCase(
        build_score_on_table,
        ["11-categories", "60-missing", "steep"],
        partial(measure_mirt_job, "score"),
    ),
    "score-on-run": CommandCase(build_score_on_run, ["plain"], create_mirt_runner("persons")),
    "export-dif": CommandCase(build_dif_export, ["2-groups"]),
    "export-items": create_export_case("items", ["plain"]),
    "export-persons": create_export_case("persons", ["plain", "3pl"]),
    "export-plausible": create_export_case("plausible", ["7-items", "3pl"]),
    "export-population": create_export_case("population", ["200-covariates"], has_peer=False),
    "export-ranks": create_export_case("ranks", ["plain", "wide"], has_peer=False),
    "export-itemfit": create_export_case("itemfit", ["plain", "60-missing"]),
    "export-personfit": create_export_case("personfit", ["plain"]),
    "export-dependence": create_export_case("dependence", ["plain"]),
    "pool": CommandCase(create_run_builder("pool", by="group"), ["40-groups"]),
    "report": CommandCase(
        create_run_builder("report"), ["plain", "11-categories"], create_mirt_runner("report")
    ),
    "compare": CommandCase(build_compare, ["plain"]),
}


def measure_two_sizes(
    case: CommandCase, base_workload: Workload, context: BenchmarkContext
) -> Iterator[Row]:
    process_options = {"cpu_limit": CPU_LIMIT, "run_once": case.run_once}
    previous_cost = None
    for workload in _list_sizes(base_workload, context):
        cli_cost = case.build_command(context, workload).measure_cli(context, **process_options)
        api_cost = case.build_command(context, workload).measure_api(context, **process_options)
        peer_cost = case.measure_peer(context, workload) if case.measure_peer else NO_PEER
        statuses = [cost.status for cost in (cli_cost, api_cost, peer_cost)]
        cpu_growth = nan
        memory_growth = nan
        if previous_cost:
            cpu_growth = cli_cost.cpu_seconds / previous_cost.cpu_seconds
            memory_growth = cli_cost.peak_megabytes / previous_cost.peak_megabytes
        peer_seconds = max(peer_cost.cpu_seconds, peer_cost.work_seconds)
        yield {
            "size": str(workload) if workload.item_count else f"{workload.person_count:,}",
            "command": cli_cost,
            "Python": api_cost,
            "CPU growth": cpu_growth,
            "memory growth": memory_growth,
            "peer": peer_cost.program,
            "peer process": peer_cost,
            "peer CPU s of the work": peer_cost.metrics.get("seconds", nan),
            "speedup": peer_seconds / cli_cost.cpu_seconds,
            "result": FAILED if FAILED in statuses else cli_cost.status or api_cost.status,
            "note": join_notes(cli_cost, api_cost, peer_cost),
        }
        previous_cost = cli_cost


def measure_auto_sampler(base_workload: Workload, context: BenchmarkContext) -> Iterator[Row]:
    """Compare `auto` with each sampler, which is stopped at 1.5 times the CPU time of `auto`."""
    for workload in _list_sizes(base_workload, context):
        build_command = partial(build_fit_command, context, workload, seed=context.seed)
        auto_cost = build_command().measure_cli(context, cpu_limit=CPU_LIMIT)
        cpu_limit = CPU_LIMIT if auto_cost.status else min(CPU_LIMIT, 1.5 * auto_cost.cpu_seconds)
        costs = [
            build_command(sampler=sampler).measure_cli(context, sampler, cpu_limit=cpu_limit)
            for sampler in ("gibbs", "marginal")
        ]
        faster, slower = sorted(costs, key=lambda cost: (bool(cost.status), cost.cpu_seconds))
        if faster.cpu_seconds > auto_cost.cpu_seconds:
            faster = replace(faster, status="")
        slower = replace(slower, note=slower.note or f"{slower.cpu_seconds:.2f} CPU s")
        row = check_growth(f"auto, {workload}", CPU_TIME, auto_cost, faster, 2)
        yield row | {"note": join_notes(auto_cost, faster, slower)}


def _list_sizes(workload: Workload, context: BenchmarkContext) -> list[Workload]:
    """Return `workload` with new seeds, and a copy that is larger along its longer axis."""
    small = replace(workload, seeds=(context.seed, context.seed + 1))
    factor = 2 if context.is_quick else 10
    if small.item_count > small.person_count:
        return [small, replace(small, item_count=factor * small.item_count)]
    return [small, replace(small, person_count=factor * small.person_count)]


CASES: dict[str, Callable[[BenchmarkContext], Iterator[Row]]] = {
    f"{name}/{shape}": partial(measure_two_sizes, case, WORKLOADS[shape])
    for name, case in COMMAND_CASES.items()
    for shape in case.shape_names
}
CASES |= {f"auto/{shape}": partial(measure_auto_sampler, SHAPES[shape]) for shape in SHAPES}
