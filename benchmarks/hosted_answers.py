"""How many of hosted models' valid picks are read from their recorded answers, and how many inventions are.

    python -m benchmarks.hosted_answers FOLDER

FOLDER holds answers.jsonl.gz (model, answer) and answers-candidates.txt, from Di Palma et al.'s
sisinflab/Recommender-ChatGPT. "Valid" is decided with none of evorec's code, by year and by similarity of spelling.
"""

import functools
import gzip
import json
import re
import sys
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from evorec import Item, Query
from evorec.prompts import STRAY, read_answer

FILM = re.compile(r"(.+?) ?\((\d{4})\)")
SIMILAR = 0.85


def spellings(name: str) -> list[str]:
    """The whole name and each bracketed or subtitled part, as sorted words."""
    parts = [name, *re.split(r"[()]|a\.k\.a\.|: | - ", name), re.sub(r"\(.*\)", "", name)]
    return [words for part in parts if (words := " ".join(sorted(set(re.findall(r"\w+", part.lower())) - {"the"})))]


def main(folder: Path) -> None:
    titles = (folder / "answers-candidates.txt").read_text(encoding="utf-8").splitlines()
    films = [FILM.fullmatch(title).groups() for title in titles]
    query = Query("", (), tuple(Item(str(at), title) for at, title in enumerate(titles)))

    @functools.cache
    def meant(name: str, year: str | None) -> int | None:
        """With no year, the name must be the whole of a candidate's."""
        written = spellings(re.sub(r"\(.*\)", "", name))[:1]
        for at, (own, own_year) in enumerate(films):
            if year is None and written == spellings(own)[-1:]:
                return at
            similarity = (SequenceMatcher(None, first, each).ratio() for first in written for each in spellings(own))
            if year == own_year and max(similarity, default=0) >= SIMILAR:
                return at
        return None

    tallies: dict[str, list[Counter[str]]] = defaultdict(list)
    with gzip.open(folder / "answers.jsonl.gz", "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            lines = [re.sub(r"^\s*(\d+\.|\*)\s*", "", line) for line in row["answer"].splitlines()]
            written = [each for line in lines for each in FILM.findall(line) or [(line, None)] * bool(line.strip())]
            verdicts = [meant(re.sub(r"^( \d/5)?, (\d+\. )?", "", name), year or None) for name, year in written]
            valid = list(dict.fromkeys(each for each in verdicts if each is not None))
            picks, _ = read_answer(row["answer"].strip(), "titles", query, lambda: titles)
            read = list(dict.fromkeys(position for _, position in picks if position != STRAY))
            counts = {
                "valid": len(valid),
                "read": len(set(read) & set(valid)),
                "wrong": len(set(read) - set(valid)),
                "others": sum(each is None and bool(year) for each, (_, year) in zip(verdicts, written, strict=True)),
                "strays": sum(position == STRAY and bool(FILM.match(text)) for text, position in picks),
                "reordered": int([each for each in read if each in valid] != [each for each in valid if each in read]),
                "unusable": int(bool(valid) and not picks),
            }
            tallies[row["model"]].append(Counter(counts))

    print("| Model | Valid | Read (95% interval) | Read, not valid | Other films | Counted | Reordered | Unusable |")
    for model, answers in sorted(tallies.items()):
        total, pairs = sum(answers, Counter()), np.array([(each["read"], each["valid"]) for each in answers])
        draws = pairs[np.random.default_rng(0).integers(len(pairs), size=(2000, len(pairs)))].sum(axis=1)
        low, high = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975])
        rest = " | ".join(f"{total[name]:,}" for name in ("wrong", "others", "strays", "reordered", "unusable"))
        share = f"{total['read'] / total['valid']:.2%} ({low:.2%} to {high:.2%})"
        print(f"| {model} | {total['valid']:,} | {share} | {rest} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
