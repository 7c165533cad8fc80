"""The record that holds everything specific to one kind of run."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fastirt.analysis.posterior import Posterior, RunTraits, create_posterior
from fastirt.jobs.job import Job
from fastirt.options.sampling import SamplingSettings
from fastirt.store.inputs import RunInputs
from fastirt.store.reader import RunFile
from fastirt.utils.records import define_record

if TYPE_CHECKING:
    from fastirt.model.compiled import CompiledModel

# Receives the inputs, the settings and the text attributes of the run file.
type JobFactory = Callable[[RunInputs, SamplingSettings, dict[str, str]], Job]


@define_record
class RunKind:
    """How one kind of run is sampled, interpreted and printed.

    To add a kind, write a `Job` and one `RunKind`, and register it in `results.run_kinds`.

    Parameters
    ----------
    name : str
        The root attribute `kind` of its run files.
    job_factory : callable
        Creates the job from its inputs, settings and text attributes. A run file stores all three,
        so an interrupted run can be resumed.
    traits : RunTraits
        How analyses and reports interpret its variables.
    format_title : callable
        Returns the first line that is printed for a `Posterior`.
    format_body : callable
        Returns the paragraphs that are printed between the title and the convergence status.
    item_variable_names : tuple of str
        The variables that the kernels read as one value for each item.
    threshold_variable_names : tuple of str
        The variables that the kernels read as one value for each threshold.
    """

    name: str
    job_factory: JobFactory
    traits: RunTraits
    format_title: Callable[[Posterior], str]
    format_body: Callable[[Posterior], list[str]]
    item_variable_names: tuple[str, ...] = ()
    threshold_variable_names: tuple[str, ...] = ()

    def create_posterior(
        self, run_file: RunFile, compiled_model: CompiledModel | None = None
    ) -> Posterior:
        """Return the view of a run that analyses and reports use.

        Parameters
        ----------
        run_file : RunFile
            A run of this kind.
        compiled_model : CompiledModel, optional
            The run's model, if it is already compiled.
        """
        self._validate_variable_shapes(run_file)
        return create_posterior(run_file, self.traits, compiled_model)

    def restore_job(
        self, run_file: RunFile, settings: SamplingSettings, text_attributes: dict[str, str]
    ) -> Job:
        """Create the job that continues a run.

        Parameters
        ----------
        run_file : RunFile
            A run of this kind.
        settings : SamplingSettings
            The run's settings, with any change to its length.
        text_attributes : dict of str to str
            The run's text attributes, with any change to its command.
        """
        self._validate_variable_shapes(run_file)
        return self.job_factory(run_file.read_inputs(), settings, text_attributes)

    def _validate_variable_shapes(self, run_file: RunFile) -> None:
        """The kernels do not check bounds, so a modified file must be rejected before they run."""
        item_count = len(run_file.item_names)
        threshold_count = sum(map(len, run_file.category_labels)) - item_count
        run_file.validate_variable_shapes(
            dict.fromkeys(self.item_variable_names, (item_count,))
            | dict.fromkeys(self.threshold_variable_names, (threshold_count,))
        )
