"""Where a role's requests go."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from evorec.settings._parsing import flag
from evorec.settings._request_options import RequestOptions

VENDOR_HOSTS = {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}
NO_KEY = "none"


@dataclass(frozen=True)
class Endpoint:
    """A model at an address. Without `base_url` it is the vendor's, or that in the SDK's own variable.

    `roles` are those that share it, if it is not that of every role, so that advice names the right flags.
    """

    protocol: str
    model: str
    base_url: str | None = None
    key_variable: str | None = None
    options: RequestOptions = field(default_factory=RequestOptions)
    request_version: int = 2
    roles: tuple[str, ...] = field(default=(), compare=False)

    def flag(self, setting: str, value: str = "") -> str:
        """What to type in order to change a setting for this endpoint alone."""
        names = [f"{role}_{setting}" for role in self.roles] or [setting]
        return (" " if value else " and ").join(f"{flag(name)} {value}".strip() for name in names)


def usual_key_variable(protocol: str) -> str:
    return f"{protocol.upper()}_API_KEY"


def is_vendors(protocol: str, address: str | None) -> bool:
    if address is None:
        return True
    parts = urlsplit(address)
    # The vendors have regional hosts too, such as eu.api.openai.com.
    return parts.scheme == "https" and f".{parts.hostname}".endswith(f".{VENDOR_HOSTS[protocol]}")


def is_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        host = (parts.hostname or "").encode("idna").decode()
        if parts.port == 0:
            return False
    except ValueError:
        return False
    named = re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?|[\da-f.]*:[\da-f:.]+(%\w+)?", host)
    return parts.scheme in ("http", "https") and bool(named) and text.isprintable() and not re.search(r"[\s#\\]", text)
