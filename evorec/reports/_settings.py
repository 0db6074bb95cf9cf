"""What `export` takes. Nothing heavy is imported here, so that `--help` is instant."""

from pydantic import Field

from evorec._settings import Settings


class ExportSettings(Settings):
    """Write one prompt of a finished evolve run, ready to ship, and the front as CSV."""

    prompt_id: int | None = Field(None, ge=0, description="a prompt of the front, or 0 for the seed")
    require: tuple[str, ...] = Field((), description="take the best prompt within limits, as in 'accuracy>=seed'")
    to: str | None = Field(None, description="folder for export.json and front.csv (default: the run's)")
