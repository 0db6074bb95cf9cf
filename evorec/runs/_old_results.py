"""The stored results of 0.1.0, in today's shape. When a result gains or changes a field, add a step here."""

from typing import Any


def upgrade_result(command: str, result: dict[str, Any]) -> None:
    """In place, once, when the run is first opened. A field that a step fills in needs no default in its class."""
    if command == "evolve" and "choice" not in result:
        _first_search(result)
    if command == "evolve":
        _labels_apart(result)
    if command == "simulate":
        _uncorrected(result)
    for role, faults in result["usage"]["faults"].items():
        if "unusable" in faults:  # the causes were not counted apart
            result["usage"].setdefault("unusable", {})[role] = {"unusable": faults["unusable"]}


def _is_clear(difference: dict[str, float]) -> bool:
    return difference["low"] > 0 or difference["high"] < 0


def _labels_apart(result: dict[str, Any]) -> None:
    note = "This run's verdict came from wider intervals than the 95% ones that it stored, and that are shown."
    result.setdefault("notes", []).append(note)


def _uncorrected(result: dict[str, Any]) -> None:
    lower = ("arp", "prompt_length", "cost", "tokens", "unusable", "position_bias")
    result["minimised"] = [name for name in result["results"][0]["test"] if name in lower]
    for each in result["results"][1:]:
        clear = {name: (by["mean"] > 0) != (name in lower) for name, by in each["difference"].items() if _is_clear(by)}
        each["gains"], each["losses"] = ([name for name in clear if clear[name] == side] for side in (True, False))
    note = "This run's intervals are not corrected for the number of comparisons, and your own measures count upwards."
    result.setdefault("notes", []).append(note)


def _first_search(result: dict[str, Any]) -> None:
    result["choice"] = None  # it chose by the test users' scores
    result["margins"] = {}
    result["notes"] = [f"A loss of up to {result['margin']:g} of a measure's range counted as none."]
    for prompt in result["front"]:
        prompt["losses"] = [name for name in prompt["price"] if _is_clear(prompt["difference"][name])]
        # The summary was of the best prompt on the front, which may be another.
        if prompt["id"] and prompt["id"] == result["recommended"]["id"]:
            result["notes"].append(result["summary"])
            risk = f", and may lose on {', '.join(prompt['price'])}" if prompt["price"] else ""
            result["summary"] = f"Prompt {prompt['id']} gains on {', '.join(prompt['gains']) or 'no objective'}{risk}."
