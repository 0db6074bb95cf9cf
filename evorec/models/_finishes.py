"""The ways in which hosts say how an answer ended. Any other is an outage, however well formed the reply."""

from evorec.models._chat import Finish

_SPELLINGS: dict[Finish, str] = {
    "stop": "stop end_turn stop_sequence eos eos_token end complete",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "refusal": "refusal content_filter content_filtered schema_enforcement_failed guardrail_intervened sensitive "
    "safety recitation prohibited_content blocklist spii",
}
_FINISHES = {word: finish for finish, words in _SPELLINGS.items() for word in words.split()}


def known_finish(reason: str) -> Finish | None:
    # Gemini adds a cause, as in "content_filter: PROHIBITED_CONTENT".
    return _FINISHES.get(reason.partition(":")[0].strip().lower())
