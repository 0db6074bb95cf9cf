"""What writing a report adds to a run, imports included, beside the time to import the rest of evorec."""

import argparse
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run's folder; its report is written again")
    folder = parser.parse_args().run
    began = time.process_time()
    import evorec

    report = evorec.report
    imported = time.process_time()
    page = Path(report(folder).report)
    writing, importing = time.process_time() - imported, imported - began
    size = page.stat().st_size / 1e6
    print(f"{size:.1f} MB in {writing:.2f} CPU seconds, {writing / importing:.2f} of the time to import evorec")


if __name__ == "__main__":
    main()
