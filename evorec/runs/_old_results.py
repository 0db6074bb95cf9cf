"""The stored results of 0.1.0, in today's shape. When a result gains or changes a field, add a step here."""

from typing import Any


def upgrade_result(command: str, result: dict[str, Any]) -> None:
    """In place, once, when the run is first opened. A field that a step fills in needs no default in its class."""
    if command == "evolve" and "choice" not in result:
        _first_search(result)


def _first_search(result: dict[str, Any]) -> None:
    result["choice"] = None  # it chose by the test users' scores
    result["margins"] = {}
    result["notes"] = [f"A loss of up to {result['margin']:g} of a measure's range counted as none."]
    for prompt in result["front"]:
        spans = prompt["difference"]
        prompt["losses"] = [name for name in prompt["price"] if spans[name]["low"] * spans[name]["high"] > 0]
        # The summary was of the best prompt on the front, which may be another.
        if prompt["id"] and prompt["id"] == result["recommended"]["id"]:
            result["notes"].append(result["summary"])
            risk = f", and may lose on {', '.join(prompt['price'])}" if prompt["price"] else ""
            result["summary"] = f"Prompt {prompt['id']} gains on {', '.join(prompt['gains']) or 'no objective'}{risk}."
