"""Runs the code of docs/tutorial.md, and writes what each block prints into the block after it.

Run `python -m tools.tutorial` when a result changes. A test fails until you do.
"""

import io
import re
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any

TARGET = Path(__file__).parents[1] / "docs" / "tutorial.md"
_BLOCKS = re.compile(r"(```python\n(.*?)```\n\n```text\n).*?```", re.DOTALL)


def page() -> str:
    names: dict[str, Any] = {}

    def with_output(block: re.Match[str]) -> str:
        with redirect_stdout(io.StringIO()) as printed:
            exec(block[2], names)
        return f"{block[1]}{printed.getvalue()}```"

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return _BLOCKS.sub(with_output, TARGET.read_text(encoding="utf-8"))


if __name__ == "__main__":
    TARGET.write_text(page(), encoding="utf-8")
