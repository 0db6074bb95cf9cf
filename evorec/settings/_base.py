"""The base of every group of settings."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo

# Marks a field that has no flag: it names a Python object, or is one that evorec fills in, such as a `default_`.
PYTHON_ONLY: dict[str, Any] = {"python_only": True}


class Settings(BaseModel):
    """Each field is at once a flag, a TOML key and a keyword argument; its description is the help.

    A field may also hold a group of settings. Users never see the groups: flags, files and runs hold one flat list.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def groups(cls) -> dict[str, type["Settings"]]:
        kinds = {name: field.annotation for name, field in cls.model_fields.items()}
        return {name: kind for name, kind in kinds.items() if isinstance(kind, type) and issubclass(kind, Settings)}

    @classmethod
    def flat_fields(cls) -> dict[str, FieldInfo]:
        groups = cls.groups()
        own = {name: field for name, field in cls.model_fields.items() if name not in groups}
        return own | {name: field for group in groups.values() for name, field in group.model_fields.items()}

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Self:
        rest = dict(values)
        groups = {
            name: {field: rest.pop(field) for field in group.model_fields if field in rest}
            for name, group in cls.groups().items()
        }
        return cls.model_validate(rest | groups)

    def flat(self, **options: Any) -> dict[str, Any]:
        """`options` are those of `model_dump`."""
        values = self.model_dump(**options)
        for group in self.groups():
            values |= values.pop(group, {})
        return values

    def changed(self, **values: Any) -> Self:
        return self.from_flat(self.flat(exclude_unset=True) | values)


def setting_names(kind: type[Settings] = Settings) -> set[str]:
    """Of every command."""
    return set(kind.flat_fields()).union(*map(setting_names, kind.__subclasses__()))
