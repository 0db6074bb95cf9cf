"""Whether agents that one model trained can be played by another."""

from dataclasses import replace

from evorec.agents import Calibration, labels
from evorec.errors import InputError
from evorec.memory import Snapshot
from evorec.settings import Answering, ModelSpec

_MODELS_OWN = ("threshold", "slope", "trials", "curve", "responses", "picking", "choices", "judge_by")


def judged_by(calibration: Calibration) -> Answering | None:
    """How trained agents were asked. Before it was recorded, a local model judged by likelihood."""
    if "judge_by" in calibration:
        recorded: Answering = calibration["judge_by"]
        return recorded
    is_local = ModelSpec.parse(calibration.get("model") or "local").kind == "local"
    return "likelihood" if is_local and calibration.keys() & {"threshold", "curve"} else None


def fitted_to(snapshot: Snapshot, model: str, judging: Answering) -> Snapshot:
    """Memories are text that any model can read, but a calibration belongs to the model that made it.

    A model that acts by scores would click at random without one, and is refused.
    """
    trained_by = snapshot.calibration.get("model") or _unrecorded_model(snapshot, model)
    is_embedded = ModelSpec.parse(model).kind == "embedded"
    before = judged_by(snapshot.calibration) if snapshot.learned and not is_embedded else None
    if trained_by == model and before in (None, judging):
        return snapshot
    if trained_by == model and judging != "list":
        raise InputError(
            f"These agents were trained with --judge-by {before}, and their clicks would mean nothing with {judging}. "
            "Give that, or leave out --agents to train new ones."
        )
    if is_embedded or judging != "list":
        raise InputError(
            f"These agents were trained by {trained_by}, and their clicks would mean nothing under {model}. "
            "Name what trained them with --agent-model or --item-encoder, or leave out --agents to train new ones."
        )
    return replace(
        snapshot, calibration={name: value for name, value in snapshot.calibration.items() if name not in _MODELS_OWN}
    )


def _unrecorded_model(snapshot: Snapshot, model: str) -> str:
    """The kind is told from what training left behind, and the name is taken on trust."""
    kind = "local" if "threshold" in snapshot.calibration else "chat"
    if any(labels.TIMES_CHOSEN in memory for memory in snapshot.memories.values()):
        kind = "embedded"
    if not snapshot.learned or kind == ModelSpec.parse(model).kind:
        return model
    return "the embedded model" if kind == "embedded" else f"a {kind} model"
