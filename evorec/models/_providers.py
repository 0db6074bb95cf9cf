"""What the two protocols share. A provider makes one attempt, through its SDK, and names its failure."""

import importlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from evorec.errors import InputError
from evorec.models._advice import rejection_fix
from evorec.models._chat import ChatReply, ChatRequest, Finish, Usage, known_finish
from evorec.models._failures import CallFailed, Denied, Rejected, TooLong, Transient, is_blocked, status_failure
from evorec.models._known_models import settled_options
from evorec.settings import OMIT, Endpoint, is_vendors, usual_key_variable
from evorec.text import one_line

# Providers cache nothing shorter than 512 tokens or so.
CACHEABLE_CHARACTERS = 2400
_IDLE_SECONDS = 60  # for which a connection is kept
_LONGEST_ERROR = 20_000  # characters that are searched for a cause

Tokens = Annotated[int, Field(ge=0, le=10**9)]


class Completion(NamedTuple):
    """A reply in either protocol. `refusal` is the cause of one, where the reply gives it."""

    text: str
    reason: str | None
    usage: Usage | None
    refusal: str = ""


class Provider(ABC):
    """`options` leaves nothing open, and `endpoint` has the address that the SDK's own variable may give."""

    path: ClassVar[str]
    client_class = "AsyncOpenAI"
    key_header = ("authorization", "Bearer ")

    def __init__(self, endpoint: Endpoint, connections: int) -> None:
        self.name = f"{endpoint.protocol}:{endpoint.model}"
        self.endpoint = replace(endpoint, base_url=endpoint.address)
        self.is_vendors = is_vendors(endpoint.protocol, self.endpoint.base_url)
        self.options = settled_options(self.endpoint)
        self._connections = connections
        self._key = os.environ.get(endpoint.key_variable or "", "").strip()
        self._sdk: Any = None
        self._client: Any = None
        self._url = ""

    def check(self) -> None:
        """Raises if no call could succeed. A server of the user's own may need no key."""
        endpoint, variable = self.endpoint, self.endpoint.key_variable
        is_named = variable not in (None, usual_key_variable(endpoint.protocol))
        if not self._key and (is_named or self.is_vendors):
            fix = f"Set {variable}" if variable else f"Name its variable with {endpoint.flag('key_variable')}"
            other = "" if is_named else f", or pass {endpoint.flag('base_url')} for your own server"
            raise InputError(f"{self.name} needs an API key. {fix}{other}.")
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(f"{variable} holds characters that no key has. Set it again.")

    async def complete(self, request: ChatRequest) -> ChatReply:
        client, body = self._client or self._connect(), self._whole_body(request)
        try:
            # `post` skips the typed wrapper, which doubles the CPU time of a call and validates nothing.
            raw: bytes = await client.post(self._url, body=body, cast_to=bytes)
        except self._sdk.APIStatusError as error:
            return self._failed(error.status_code, error.response.headers, error.response.text)
        except self._sdk.APIConnectionError as error:
            raise self._unreachable(f"{error.__cause__}") from None
        try:
            reply = json.loads(raw)
            if (problem := _error_within(reply)) is not None:
                return self._failed(_status_within(problem), {}, json.dumps(problem), "HTTP 200 with an error")
            completion = self._read(reply, request)
        except (ValueError, RecursionError):
            said = self._shown(raw[:_LONGEST_ERROR].decode(errors="replace"), 120)
            fix = f"If it never answers, check {self.endpoint.flag('base_url')}."
            raise Transient(f"the reply was not the API's JSON: {said}", fix) from None
        usage, served_by = completion.usage, reply.get("model")
        usage = usage and replace(usage, cost=_bill(reply["usage"]))
        text, finish = self._answer(completion._replace(usage=usage))
        return ChatReply(text, finish, usage, self._shown(served_by) if isinstance(served_by, str) else "")

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()
            self._client = None

    @abstractmethod
    def _body(self, request: ChatRequest, system: str) -> dict[str, Any]: ...

    @abstractmethod
    def _read(self, reply: object, request: ChatRequest) -> Completion: ...

    def _sampling(self, temperature: float) -> dict[str, Any]:
        fields = {"temperature": temperature, "service_tier": self.options.service_tier}
        return {name: value for name, value in fields.items() if getattr(self.options, name) != OMIT}

    def _whole_body(self, request: ChatRequest) -> dict[str, Any]:
        system = request.system
        if request.schema and self.options.json != "schema":
            system = f"{system}\n\nAnswer in JSON, under this schema: {json.dumps(request.schema)}".lstrip()
        body = self._body(request, system)
        for path, value in self.options.body:
            *parents, name = path.split(".")
            table = body
            for parent in parents:
                inner = table.get(parent)
                table[parent] = inner = dict(inner) if isinstance(inner, Mapping) else {}
                table = inner
            table[name] = json.loads(value)
        return body

    def _answer(self, completion: Completion) -> tuple[str, Finish]:
        """Routers report an outage upstream as a success, so only what is known to be an answer is one."""
        text, reason, usage, refusal = completion
        finish = known_finish(reason or "")
        if refusal or finish == "refusal":
            return self._shown(refusal or f"finish reason {reason}"), "refusal"
        if not text.strip() and usage is None:
            raise Transient("an empty reply that reports no usage")
        # Some servers give no reason at all. A whole JSON object shows that it was not cut off.
        if (reason or "null") == self.options.finish_reason or (not reason and _is_json_object(text)):
            finish = "stop"
        if finish is None:
            word = re.sub(r"[^\w-]", "_", reason or "null")[:40]
            option = self.endpoint.flag("request_options", f"finish_reason={word}")
            hint = f"Wait until it answers again. If its whole answers end so, add {option}."
            is_outage = not text.strip() or re.search("error|fail|abort|cancel|time|resource", word, re.IGNORECASE)
            raise Transient(f"a reply with the finish reason {word}", "" if is_outage else hint, usage=usage)
        return text, finish

    def _unreachable(self, said: str) -> CallFailed:
        address = self.endpoint.flag("base_url")
        if "CERTIFICATE_VERIFY_FAILED" in said:
            cause = self._shown(said.partition("CERTIFICATE_VERIFY_FAILED]")[2].partition("(")[0])
            fix = f"If you trust its issuer, name the issuer's certificate in SSL_CERT_FILE. If not, check {address}."
            return Rejected(cause, fix, verb="has a TLS certificate that is not trusted", general=True)
        if "connect to" in said:
            fix = f"Check that its server is up, and {address}."
            return Transient("no connection", fix, billed=False, general=True)
        return Transient("the connection broke")

    def _failed(self, status: int, headers: Mapping[str, str], said: str, label: str = "") -> ChatReply:
        """Raises, unless the host has refused this very text."""
        said = said[:_LONGEST_ERROR]
        cause = f"{label or f'HTTP {status}'}: {self._shown(said)}"
        if is_blocked(status, said):
            return ChatReply(cause, "refusal")
        variable, flag = self.endpoint.key_variable, self.endpoint.flag("key_variable")
        key_fix = f"Correct {variable}." if self._key else f"None was sent: name its variable with {flag}."
        failure = status_failure(status, headers, said, cause, key_fix)
        if isinstance(failure, Rejected) and not failure.fix:
            failure.fix = self._fix(status, said)
        # A host that had begun to answer may have done the work.
        failure.billed |= bool(label) and isinstance(failure, Transient) and not failure.throttled
        raise failure from None

    def _fix(self, status: int, said: str) -> str:
        return rejection_fix(self.endpoint, self.options, status, said)

    def _shown(self, said: str, limit: int = 240) -> str:
        if self._key:
            # Some providers echo the key, whole or with its middle starred out.
            said = said.replace(self._key, "[key]").replace(json.dumps(self._key)[1:-1], "[key]")
            said = re.sub(r"(?<![\w-])[\w-]*\*{3,}[\w-]*", "[key]", said)
        return one_line(said, limit)

    def _connect(self) -> Any:
        import httpx2

        self.check()
        self._sdk = sdk = importlib.import_module(self.endpoint.protocol)
        most = self._connections
        limits = httpx2.Limits(max_connections=most, max_keepalive_connections=most, keepalive_expiry=_IDLE_SECONDS)
        try:
            httpx2.URL(self.endpoint.base_url or "")
        except httpx2.InvalidURL:
            flag = self.endpoint.flag("base_url")
            raise InputError(f"{flag} must be an address such as http://localhost:8000/v1.") from None
        # Retries and the deadline are the gateway's: the SDK's own would multiply them.
        self._client = getattr(sdk, self.client_class)(
            api_key=self._key or "none",
            base_url=self.endpoint.base_url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
            default_headers={} if self.endpoint.gets_vendor_headers else self._without_vendor_headers(),
            # A redirect could carry the key to another host.
            http_client=sdk.DefaultAioHttpClient(limits=limits, follow_redirects=False),
        )
        # The SDK would parse a relative address anew for every call.
        self._url = str(self._client.base_url).rstrip("/") + self.path
        return self._client

    def _without_vendor_headers(self) -> dict[str, Any]:
        """The SDK adds headers from the environment, which name the user's account and may hold credentials."""
        lines = os.environ.get(f"{self.endpoint.protocol.upper()}_CUSTOM_HEADERS", "").splitlines()
        custom = [line.split(":")[0].strip() for line in lines if ":" in line]
        names = ["OpenAI-Organization", "OpenAI-Project", *custom]
        header, scheme = self.key_header
        withheld = {name: self._sdk.Omit() for name in names if name.lower() != header}
        return withheld | {header: scheme + (self._key or "none")}


def _bill(usage: dict[str, Any]) -> float | None:
    """In US dollars, as OpenRouter gives it. With the user's own key behind it, the provider's part comes on top."""
    details = usage.get("cost_details") if usage.get("is_byok") else None
    parts = [usage.get("cost"), details.get("upstream_inference_cost") if isinstance(details, dict) else None]
    known = [part for part in parts if isinstance(part, int | float) and 0 <= part < 1e6]
    return sum(known) if known else None


def _error_within(reply: object) -> Any:
    """The error in a reply that came with status 200, whether at its top or in its choice."""
    match reply:
        case [first, *_]:
            return _error_within(first)
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]} if error:
            return error
    return None


def _status_within(error: object) -> int:
    codes = [str(error.get(name)) for name in ("code", "status", "status_code")] if isinstance(error, dict) else []
    if statuses := [int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)]:
        return statuses[0]
    # With no status of its own it is an outage, unless it names something that waiting does not cure.
    said = json.dumps(error)[:_LONGEST_ERROR]
    return 400 if is_blocked(400, said) or isinstance(status_failure(400, {}, said, "", ""), TooLong | Denied) else 502


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
