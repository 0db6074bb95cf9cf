"""Whether agents that one model trained can be played by another."""

from dataclasses import replace

from evorec.agents import Calibration, labels
from evorec.errors import InputError
from evorec.memory import Snapshot
from evorec.settings import Answering

_MODELS_OWN = ("threshold", "slope", "trials", "curve", "responses", "picking", "choices", "judge_by")


def judged_by(calibration: Calibration) -> Answering | None:
    """How trained agents were asked. Before it was recorded, a local model judged by likelihood."""
    if "judge_by" in calibration:
        recorded: Answering = calibration["judge_by"]
        return recorded
    is_local = str(calibration.get("model") or "local:").startswith("local:")
    return "likelihood" if is_local and calibration.keys() & {"threshold", "curve"} else None


def fitted_to(snapshot: Snapshot, model: str, judging: Answering) -> Snapshot:
    """Memories are text that any model can read, but a calibration belongs to the model that made it.

    A model that acts by scores would click at random without one, and is refused.
    """
    trained_by = snapshot.calibration.get("model") or _first_release_model(snapshot, model)
    is_embedded = model.startswith("embedded")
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


def _first_release_model(snapshot: Snapshot, model: str) -> str:
    """It recorded none, so the kind is told from what training left behind, and the name is taken on trust."""
    if not snapshot.learned:
        return model
    if any(labels.TIMES_CHOSEN in memory for memory in snapshot.memories.values()):
        return model if model.startswith("embedded") else "the embedded model"
    if "threshold" in snapshot.calibration:
        return model if model.startswith("local:") else "a local model"
    return "a chat model"
