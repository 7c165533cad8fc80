"""The registry of transitions, and the choice among them."""

from fastirt.errors import InputError
from fastirt.model.compiled import CompiledModel
from fastirt.sampling.gibbs.transition import GibbsTransition
from fastirt.sampling.hybrid import HybridTransition
from fastirt.sampling.marginal.transition import MarginalTransition
from fastirt.sampling.transition import Transition

# If estimated costs are equal, `auto` selects the earlier entry.
TRANSITIONS: dict[str, type[Transition]] = {
    GibbsTransition.name: GibbsTransition,
    MarginalTransition.name: MarginalTransition,
    HybridTransition.name: HybridTransition,
}


def select_sampler(
    compiled_model: CompiledModel, requested_sampler: str, records_theta: bool
) -> str:
    """Return the name of the sampler to run on `compiled_model`.

    A `requested_sampler` of "auto" selects the one with the lowest estimated cost, which depends
    on whether the run `records_theta`. Any other is validated and returned.
    """
    supported_transitions = {
        name: transition
        for name, transition in TRANSITIONS.items()
        if name in compiled_model.latent.supported_samplers
        and transition.supports_model(compiled_model)
    }
    if requested_sampler in supported_transitions:
        return requested_sampler
    if requested_sampler != "auto":
        requirement = f"--sampler {' or '.join(supported_transitions)}, not {requested_sampler}"
        if compiled_model.responses.sampling_weights is None:
            raise InputError(f"This model needs {requirement}.")
        raise InputError(
            f"--weight needs {requirement}: weighting the conditionals would give another "
            "posterior."
        )
    candidates = [
        name
        for name, transition in supported_transitions.items()
        if transition.is_auto_candidate(compiled_model)
    ] or list(supported_transitions)
    if len(candidates) == 1:
        return candidates[0]
    return min(
        candidates,
        key=lambda name: supported_transitions[name].estimate_run_cost(
            compiled_model, records_theta
        ),
    )
