"""Which model plays a role, where its requests go, and which credentials go with them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast
from urllib.parse import urlsplit

from evorec.errors import InputError
from evorec.settings._parsing import flag
from evorec.settings._request_options import RequestOptions

VENDOR_HOSTS = {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}
NO_KEY = "none"

# "python" is a user's object that completes requests, and "own" a user's policy or operator that needs no model.
ModelKind = Literal["embedded", "openai", "anthropic", "local", "python", "own"]


@dataclass(frozen=True)
class Endpoint:
    """A model at an address. Without `base_url` it is the vendor's, or that in the SDK's own variable.

    `key_variable` is the only variable whose value may be sent as a key.
    `roles` are those that share it, if it is not that of every role, so that advice names the right flags.
    """

    protocol: str
    model: str
    base_url: str | None = None
    key_variable: str | None = None
    options: RequestOptions = field(default_factory=RequestOptions)
    roles: tuple[str, ...] = field(default=(), compare=False)

    @property
    def address(self) -> str | None:
        """None is the vendor's usual one."""
        address = self.base_url or _sdk_address(self.protocol)
        if address is not None and not is_address(address):
            raise InputError(
                f"{self.protocol.upper()}_BASE_URL must be an address such as http://localhost:8000/v1. "
                "Correct or unset it."
            )
        return address

    @property
    def gets_vendor_headers(self) -> bool:
        """Whether the organisation, project, token and headers that the SDK finds in the environment may be sent."""
        return self.key_variable is not None and takes_vendor_credentials(self.protocol, self.base_url)

    def flag(self, setting: str, value: str = "") -> str:
        """What to type in order to change a setting for this endpoint alone."""
        names = [f"{role}_{setting}" for role in self.roles] or [setting]
        return (" " if value else " and ").join(f"{flag(name)} {value}".strip() for name in names)


@dataclass(frozen=True)
class ModelSpec:
    """A model's name, such as openai:gpt-6-luna, taken apart. One that a role reaches over HTTP has an `endpoint`."""

    kind: ModelKind
    name: str = ""
    endpoint: Endpoint | None = None

    @classmethod
    def parse(cls, text: str) -> "ModelSpec":
        kind, _, name = text.partition(":")
        return cls(cast(ModelKind, kind), name)

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind

    @property
    def is_free(self) -> bool:
        """Whether it makes no call, so that it needs no journal."""
        return self.kind in ("embedded", "own")

    @property
    def is_served(self) -> bool:
        return self.kind in VENDOR_HOSTS

    @property
    def portable_name(self) -> str:
        """The same on every machine."""
        is_folder = self.kind == "local" and Path(self.name).is_dir()
        return f"local:{Path(self.name).resolve().name}" if is_folder else str(self)


def key_variable_for(protocol: str, base_url: str | None, named: str | None) -> str | None:
    """A server that is not the vendor's gets a key only if one is named."""
    if named:
        return None if named == NO_KEY else named
    return usual_key_variable(protocol) if takes_vendor_credentials(protocol, base_url) else None


def takes_vendor_credentials(protocol: str, base_url: str | None) -> bool:
    """Whether the address is the vendor's, or the one that the user gave the vendor's SDK."""
    return is_vendors(protocol, base_url) or str(base_url).rstrip("/") == (_sdk_address(protocol) or "").rstrip("/")


def _sdk_address(protocol: str) -> str | None:
    return os.environ.get(f"{protocol.upper()}_BASE_URL", "").strip() or None


def usual_key_variable(protocol: str) -> str:
    return f"{protocol.upper()}_API_KEY"


def is_vendors(protocol: str, address: str | None) -> bool:
    return address is None or is_at(VENDOR_HOSTS[protocol], address)


def is_at(host: str, address: str) -> bool:
    """Over HTTPS. Providers have regional hosts too, such as eu.api.openai.com."""
    parts = urlsplit(address)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(f".{host}")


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
