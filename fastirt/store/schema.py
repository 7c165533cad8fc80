"""The layout of a run file, which docs/run-file.md describes for users.

Every stored name is a string literal here or in `inputs`, so renaming a Python attribute never
changes the format.
"""

import json
import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, field
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import h5py
import numpy as np

from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.diagnostics import Diagnostics
from fastirt.store.checksums import Manifest, compute_array_checksum, compute_attribute_checksum
from fastirt.store.hdf5 import ROOT_GROUP, Dimensions, GroupWriter
from fastirt.store.inputs import RunInputs, estimate_input_bytes, write_inputs
from fastirt.utils.arrays import Array, Floats, Indices, select_spaced_indices
from fastirt.utils.records import define_record
from fastirt.version import VERSION

FORMAT_VERSION = 2
# Increment this when a sampler's adaptation or state vector changes its meaning. The format version
# stays the same, and an older run that is resumed is sampled again from its seed.
STATE_VERSION = 1

THETA_NAME = "theta"
RETAINED_THETA_PATH = f"posterior_persons/{THETA_NAME}"
ADAPTATION_PATH = "sampler/tuning"
STATE_PATH = "sampler/state"
COMMIT_RECORD_PATH = "sampler/counter"
CHECKSUM_GROUP = "checksums"
DRAW_CHECKSUM_PATH = f"{CHECKSUM_GROUP}/draws"
MANIFEST_ATTRIBUTE = "manifest"
BANK_KIND = "bank"  # the attribute `kind` of a file that holds items and no run

TEXT_ATTRIBUTE_NAMES = ("command", "drift", "notes", "patterns", "priors", "study")
WARMUP_RESULT_DEFAULTS = {"burn": 0, "grid_nodes": 0, "grid_error": np.nan}
COMMIT_FIELD_LABELS = (
    "draws",
    "slot",
    "finished",
    "checksum",
    "results_checksum",
    "summary_checksum",
    "counter_checksum",
)
FORMAT_1_COMMIT_FIELD_COUNT = 4
STATISTIC_LABELS = (
    "mean",
    "sd",
    "mcse",
    "lower",
    "median",
    "upper",
    "ess_bulk",
    "ess_tail",
    "rhat",
)
STORED_WARMUP_DRAW_COUNT = -1  # the field `draws` until the adaptation is committed
STATE_SLOT_COUNT = 2  # a commit writes the unused slot, so the previous state survives a crash
FILE_OVERHEAD_BYTES = 60_000
DRAW_CHECKSUM_BYTES = 4


class Stage(Enum):
    """Which datasets a file contains."""

    SAMPLING = auto()  # those that sampling writes
    FINISHED = auto()  # the retained thetas too, and no transient variable


class SamplerSizes(NamedTuple):
    """The lengths of the vectors that a sampler saves."""

    adaptation_length: int  # float64 values, shared by the chains
    state_length: int  # uint64 words for each chain


class CommitRecord(NamedTuple):
    """What has been committed to a run file."""

    draw_count: int | None = None  # in each chain; None until warm-up is committed
    state_slot: int = 0  # the index along the first axis of the state dataset
    is_finished: bool = False
    checksum: int = 0  # from `compute_checksum`
    results_checksum: int = 0  # from `compute_results_checksum`
    summary_checksum: int = 0  # of the summaries in order, once the run is finished

    @classmethod
    def from_array(cls, values: Array, *, has_checksums: bool) -> CommitRecord:
        """Decode `values`, which are in the order of `COMMIT_FIELD_LABELS`.

        `has_checksums` is false for format 1, whose record ends with the state's checksum.
        """
        if has_checksums and compute_array_checksum([values[:-1]]) != values[-1]:
            raise ValueError(f"{COMMIT_RECORD_PATH} does not match its checksum")
        fields = values[: -1 if has_checksums else FORMAT_1_COMMIT_FIELD_COUNT].tolist()
        draw_count, state_slot, is_finished, *checksums = fields
        return cls(
            draw_count if draw_count >= 0 else None, state_slot, bool(is_finished), *checksums
        )

    def to_array(self) -> Array:
        """Encode the record in the order of `COMMIT_FIELD_LABELS`."""
        draw_count = STORED_WARMUP_DRAW_COUNT if self.draw_count is None else self.draw_count
        values = np.array([draw_count, *self[1:]], np.int64)
        return np.append(values, compute_array_checksum([values]))

    def compute_results_checksum(self, results: Mapping[str, float]) -> int:
        """Return the checksum of those `results`, by root attribute, that this record commits."""
        if not self.is_finished:
            names = () if self.draw_count is None else WARMUP_RESULT_DEFAULTS
            results = {name: results[name] for name in names}
        return compute_attribute_checksum(results)


def compute_checksum(draw_count: int, state: Array, adaptation_checksum: int) -> int:
    """Extend `adaptation_checksum`, the adaptation's CRC-32, over `draw_count` and `state`."""
    return zlib.crc32(state.data, zlib.crc32(draw_count.to_bytes(8, "little"), adaptation_checksum))


def encode_settings(settings: SamplingSettings) -> str:
    """Return `settings` as the JSON text of the root attribute `settings`."""
    return json.dumps(
        {
            "iter": settings.iter,
            "burn": settings.burn,
            "thin": settings.thin,
            "chains": settings.chains,
            "seed": settings.seed,
            "sampler": settings.sampler,
            "ess": settings.ess,
            "max_iter": settings.max_iter,
            "keep_theta": settings.keep_theta,
        }
    )


def decode_settings(text: str) -> SamplingSettings:
    """Parse the `text` that `encode_settings` returned."""
    stored_settings = json.loads(text)
    return SamplingSettings(
        iter=stored_settings["iter"],
        burn=stored_settings["burn"],
        thin=stored_settings["thin"],
        chains=stored_settings["chains"],
        seed=stored_settings["seed"],
        sampler=stored_settings["sampler"],
        ess=stored_settings["ess"],
        max_iter=stored_settings["max_iter"],
        keep_theta=stored_settings["keep_theta"],
    )


def encode_diagnostics(diagnostics: Diagnostics) -> Floats:
    """Return `diagnostics` as (statistic, parameter), in the order of `STATISTIC_LABELS`."""
    return np.array([getattr(diagnostics, label) for label in STATISTIC_LABELS])


def decode_diagnostics(values: Floats) -> Diagnostics:
    """Decode a stored summary, `values`, and flatten its parameter axes in C order."""
    rows = dict(zip(STATISTIC_LABELS, values.reshape(len(STATISTIC_LABELS), -1), strict=True))
    return Diagnostics(**rows)


@define_record
class Variable:
    """A quantity that is stored for every draw, with shape (chain, draw, *axes).

    Parameters
    ----------
    name : str
        The name of the dataset.
    axes : mapping of str to array
        The labels of each axis after chain and draw, by dimension name and in axis order; empty
        for a scalar. Variables that share a dimension name must have equal labels for it. Put the
        longest axis first, because diagnostics read whole slices of the first axis.
    dtype : str
        The stored type, as a NumPy type code.
    group : str
        The HDF5 group: "posterior" or "posterior_predictive".
    is_summarized : bool
        Whether the variable is in the summary, and so must converge.
    constant_value : float, optional
        The value of every element in every draw. Such a variable uses no storage.
    is_transient : bool
        Whether the variable is removed when the run finishes.
    """

    name: str
    axes: Mapping[str, Array] = field(default_factory=dict)
    _: KW_ONLY
    dtype: str = "f8"
    group: str = "posterior"
    is_summarized: bool = False
    constant_value: float | None = None
    is_transient: bool = False

    @property
    def path(self) -> str:
        """The dataset's path in the file."""
        return f"{self.group}/{self.name}"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one draw."""
        return tuple(len(labels) for labels in self.axes.values())

    @property
    def size(self) -> int:
        """The number of values in one draw."""
        return math.prod(self.shape)

    def uses_storage(self, stage: Stage) -> bool:
        """Return whether the variable has allocated storage in a file at `stage`."""
        is_removed = self.is_transient and stage is Stage.FINISHED
        return self.constant_value is None and not is_removed


@define_record
class RunSchema:
    """Everything that determines the datasets and attributes of a run file.

    Parameters
    ----------
    kind : str
        The name of the run's `RunKind`.
    inputs : RunInputs
        The data, model, bank and initial values.
    settings : SamplingSettings
        The sampling options, with the seed and the sampler resolved.
    variables : list of Variable
        The quantities stored for every draw.
    retained_theta_count : int or None
        The number of draws of `posterior_persons/theta` in each chain, or None for all draws.
    result_defaults : dict of str to float
        The numeric root attributes that are written later, with their initial values.
    text_attributes : dict of str to str
        Root attributes whose names are in `TEXT_ATTRIBUTE_NAMES`.
    """

    kind: str
    inputs: RunInputs
    settings: SamplingSettings
    variables: list[Variable]
    retained_theta_count: int | None
    result_defaults: dict[str, float]
    text_attributes: dict[str, str]

    @property
    def summarized_variables(self) -> list[Variable]:
        """The variables that are in the summary."""
        return [variable for variable in self.variables if variable.is_summarized]

    @property
    def has_transient_variables(self) -> bool:
        """Whether any variable is removed when the run finishes."""
        return any(variable.is_transient for variable in self.variables)

    def list_stored_variables(self, stage: Stage) -> list[Variable]:
        """Return the variables that use storage at `stage`."""
        return [variable for variable in self.variables if variable.uses_storage(stage)]

    def select_retained_draws(self, draw_count: int) -> Indices:
        """Return the evenly spaced indices, ending at `draw_count - 1`, where theta is retained."""
        return select_spaced_indices(self._count_retained_draws(draw_count), draw_count, "end")

    def count_bytes_per_draw(self, stage: Stage) -> int:
        """Return the bytes that one draw of all chains uses at `stage`, without retained thetas."""
        return self.settings.chains * sum(
            variable.size * np.dtype(variable.dtype).itemsize + DRAW_CHECKSUM_BYTES
            for variable in self.list_stored_variables(stage)
        )

    def estimate_file_bytes(self, draw_count: int, stage: Stage) -> int:
        """Estimate the size of a file of `draw_count` draws at `stage`, without sampler state."""
        byte_count = FILE_OVERHEAD_BYTES + estimate_input_bytes(self.inputs)
        byte_count += draw_count * self.count_bytes_per_draw(stage)
        if stage is Stage.FINISHED:
            retained_count = self.settings.chains * self._count_retained_draws(draw_count)
            byte_count += 4 * retained_count * self.inputs.responses.person_count  # float32
        return byte_count

    def _count_retained_draws(self, draw_count: int) -> int:
        if self.retained_theta_count is None:
            return draw_count
        return min(self.retained_theta_count, draw_count)


def create_datasets(
    file: h5py.File,
    schema: RunSchema,
    *,
    capacity: int,
    stage: Stage,
    sampler_sizes: SamplerSizes,
    may_overwrite: bool,
) -> Manifest:
    """Create in `file` everything that the run of `schema` will write.

    Parameters
    ----------
    file : h5py.File
        An empty file.
    schema : RunSchema
        The variables, inputs and attributes.
    capacity : int
        The number of draws to allocate in each chain.
    stage : Stage
        Which datasets to create.
    sampler_sizes : SamplerSizes
        The lengths of the sampler's saved vectors.
    may_overwrite : bool
        Whether the finished run may replace an existing file of its name.

    Returns
    -------
    Manifest
        What was created. It is stored in the file too.
    """
    manifest = Manifest()
    get_group = cache(lambda name: GroupWriter(file, name, manifest))
    _write_root_attributes(get_group(ROOT_GROUP), schema)
    manifest.draw_paths.extend(_allocate_draws(get_group, schema, capacity, stage))
    for variable in schema.summarized_variables:
        dimensions: Dimensions = {"statistic": np.array(STATISTIC_LABELS), **variable.axes}
        _allocate_dataset(get_group, f"summary/{variable.name}", dimensions, "f8")
    write_inputs(get_group, schema.inputs)
    _allocate_sampler_state(get_group, schema.settings.chains, sampler_sizes)
    get_group("sampler").write_attribute("state_version", STATE_VERSION)
    get_group("sampler").write_attribute("may_replace", int(may_overwrite))
    dimensions = {
        "variable": len(manifest.draw_paths),
        "chain": schema.settings.chains,
        "draw": capacity,
    }
    _allocate_dataset(get_group, DRAW_CHECKSUM_PATH, dimensions, "u4")
    write_manifest(file, manifest)
    return manifest


def write_file_identity(root: GroupWriter, kind: str) -> None:
    """Write to `root` the attributes that identify a file of the given `kind`."""
    root.write_attribute("format_version", FORMAT_VERSION)
    root.write_attribute("fastirt_version", VERSION)
    root.write_attribute("kind", kind)


def write_manifest(file: h5py.File, manifest: Manifest) -> None:
    """Store `manifest` in `file`, after everything that it lists has been created."""
    file.require_group(CHECKSUM_GROUP).attrs[MANIFEST_ATTRIBUTE] = manifest.to_json()


def _write_root_attributes(root: GroupWriter, schema: RunSchema) -> None:
    write_file_identity(root, schema.kind)
    root.write_attribute("seed", schema.settings.seed)
    root.write_attribute("sampler", schema.settings.sampler)
    root.write_attribute("settings", encode_settings(schema.settings))
    for name, text in schema.text_attributes.items():
        # A command can contain file names that are not valid Unicode.
        root.write_attribute(name, text.encode(errors="replace").decode())
    for name, initial_value in schema.result_defaults.items():
        root.allocate_attribute(name, initial_value)


def _allocate_draws(
    get_group: Callable[[str], GroupWriter], schema: RunSchema, capacity: int, stage: Stage
) -> list[str]:
    """Create the variables of `schema`, and return the paths of those that use storage."""
    paths = []
    chain_labels = np.arange(schema.settings.chains)
    draw_labels = np.arange(capacity)
    for variable in schema.variables:
        dimensions: Dimensions = {"chain": chain_labels, "draw": draw_labels, **variable.axes}
        if variable.constant_value is not None:
            get_group(variable.group).write_constant(
                variable.name, dimensions, variable.dtype, variable.constant_value
            )
        elif variable.uses_storage(stage):
            _allocate_dataset(get_group, variable.path, dimensions, variable.dtype)
            paths.append(variable.path)
    if stage is Stage.FINISHED and len(retained_draws := schema.select_retained_draws(capacity)):
        person_ids = schema.inputs.responses.person_ids
        dimensions = {"chain": chain_labels, "draw": retained_draws, "person": person_ids}
        _allocate_dataset(get_group, RETAINED_THETA_PATH, dimensions, "f4")
        paths.append(RETAINED_THETA_PATH)
    return paths


def _allocate_sampler_state(
    get_group: Callable[[str], GroupWriter], chain_count: int, sizes: SamplerSizes
) -> None:
    state_dimensions: Dimensions = {
        "slot": STATE_SLOT_COUNT,
        "chain": chain_count,
        "word": sizes.state_length,
    }
    _allocate_dataset(get_group, ADAPTATION_PATH, {"number": sizes.adaptation_length}, "f8")
    _allocate_dataset(get_group, STATE_PATH, state_dimensions, "u8")
    _allocate_dataset(get_group, COMMIT_RECORD_PATH, {"field": np.array(COMMIT_FIELD_LABELS)}, "i8")


def _allocate_dataset(
    get_group: Callable[[str], GroupWriter], path: str, dimensions: Dimensions, dtype: str
) -> None:
    group_name, name = path.split("/")
    get_group(group_name).allocate_dataset(name, dimensions, dtype)
