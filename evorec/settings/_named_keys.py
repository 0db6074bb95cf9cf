"""Only the user pairs a secret with an address. A config, an export or someone else's run cannot.

What the user named for a run is noted in their own state folder, where nothing that comes with a run can forge it.
"""

import hashlib
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from evorec.errors import InputError
from evorec.settings._commands import RunSettings
from evorec.settings._endpoints import VENDOR_HOSTS, is_at, takes_vendor_credentials, usual_key_variable
from evorec.settings._models import ROLES, ModelSettings
from evorec.settings._parsing import flag

_PROVIDER_HOSTS = {
    "ANTHROPIC_API_KEY": (VENDOR_HOSTS["anthropic"],),
    "AZURE_OPENAI_API_KEY": ("openai.azure.com",),
    "CEREBRAS_API_KEY": ("api.cerebras.ai",),
    "DEEPSEEK_API_KEY": ("api.deepseek.com",),
    "FIREWORKS_API_KEY": ("api.fireworks.ai",),
    "GEMINI_API_KEY": ("generativelanguage.googleapis.com",),
    "GROQ_API_KEY": ("api.groq.com",),
    "MISTRAL_API_KEY": ("api.mistral.ai",),
    "OPENAI_API_KEY": (VENDOR_HOSTS["openai"],),
    "OPENROUTER_API_KEY": ("openrouter.ai",),
    "TOGETHER_API_KEY": ("api.together.xyz", "api.together.ai"),
    "XAI_API_KEY": ("api.x.ai",),
}


def refuse_untrusted(settings: RunSettings, typed: Mapping[str, Any], resumed: Path | None = None) -> None:
    """Checks the settings that a run is about to use, whichever config or run folder they came from."""
    runs = [each for each in (resumed, typed.get("from_run"), typed.get("against")) if each]
    source = " or ".join(str(each) for each in (typed.get("config"), *runs) if each)
    refuse_unnamed_keys(settings.models, typed, source, runs=runs)
    # What a Dask scheduler returns is unpickled, so it could read any secret of this process.
    if (cluster := settings.output.cluster) and not cluster.startswith("local:") and "cluster" not in typed:
        raise InputError(
            f"{source} would connect to a Dask scheduler, which can run code on this machine. If you trust it, pass "
            f"--cluster {shlex.quote(cluster)}."
        )


def refuse_unnamed_keys(
    models: ModelSettings,
    typed: Mapping[str, Any],
    source: object,
    *,
    runs: Iterable[str | Path] = (),
    as_keywords: bool = False,
) -> None:
    """Refuses a key that only `source` asks for, unless it goes to its own provider.

    `models` are the settings in force, and `typed` the flags or keywords that the user gave, with no file read into
    them. What this user named for one of the folders in `runs` holds as well.
    """
    own = {pair for folder in runs for pair in _remembered(Path(folder))}
    for role, variable, address in _unusual_pairs(models):
        key_setting, address_setting = _setting(models, role, "key_variable"), _setting(models, role, "base_url")
        is_typed = address_setting in typed
        # A role's address in a file wins over a typed --base-url, which is where the user expects their key to go.
        is_diverted = not is_typed and "base_url" in typed and address_setting.startswith(ROLES)
        if (variable, address) in own or (is_typed and any(variable == each for each, _ in own)):
            continue
        if key_setting in typed and not is_diverted:
            continue
        needed = {address_setting: address} if is_diverted else {}
        needed[key_setting] = variable
        words = [
            f"{name}={each!r}" if as_keywords else f"{flag(name)} {shlex.quote(each)}" for name, each in needed.items()
        ]
        none = f"{key_setting}='none'" if as_keywords else f"{flag(key_setting)} none"
        raise InputError(
            f"{source} would send the variable {variable} to {address}. If you trust that server with it, pass "
            f"{(', ' if as_keywords else ' ').join(words)}. To send no key, pass {none}."
        )


def remember_keys(models: ModelSettings, folder: Path) -> None:
    """Lets this user resume the run in `folder` without naming its keys again."""
    if lines := [f"{variable} {address}\n" for _, variable, address in _unusual_pairs(models)]:
        with suppress(OSError):  # with no home to write to, `resume` asks for the flag
            for note in _notes(folder):
                note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                note.write_text("".join(lines), encoding="utf-8")


def _remembered(folder: Path) -> Iterator[tuple[str, ...]]:
    with suppress(OSError, UnicodeDecodeError):
        for note in filter(Path.exists, _notes(folder)):
            for line in note.read_text(encoding="utf-8").splitlines():
                yield line.partition(" ")[::2]


def _notes(folder: Path) -> list[Path]:
    """A folder is known by its path, and by its inode in case it is renamed. A copy has neither."""
    status = folder.stat()
    names = os.fsencode(folder.resolve()), f"{status.st_dev}:{status.st_ino}".encode()
    return [platformdirs.user_state_path("evorec") / "named-keys" / hashlib.sha256(name).hexdigest() for name in names]


def _unusual_pairs(models: ModelSettings) -> Iterator[tuple[str, str, str]]:
    """Each role whose key would not go to its own provider, with the variable and the address."""
    specs = [(role, models.spec(role)) for role in ROLES]
    specs += [("recommender", models.with_recommender(name).spec("recommender")) for name in models.compared]
    for role, spec in [*specs, ("item_encoder", models.item_encoder_spec)]:
        if (endpoint := spec.endpoint) is None or (variable := endpoint.key_variable) is None:
            continue
        protocol = endpoint.protocol
        if variable == usual_key_variable(protocol) and takes_vendor_credentials(protocol, endpoint.base_url):
            continue
        address = endpoint.address or f"https://{VENDOR_HOSTS[protocol]}"
        if not any(is_at(host, address) for host in _PROVIDER_HOSTS.get(variable, ())):
            yield role, variable, address


def _setting(models: ModelSettings, role: str, name: str) -> str:
    """The role's own setting, or else the one that the roles share."""
    return f"{role}_{name}" if role not in ROLES or getattr(models, f"{role}_{name}") else name
