"""Pins a release: `python tests/release/pin.py CHECKOUT NAME` writes the folder NAME beside this file.

runs.tar.xz holds what the checkout's own code wrote on synthetic data, and surface.json as much of its
interface as its manual and examples show. Only that interface is used, so that the script suits the next release too.
"""

import contextlib
import dataclasses
import hashlib
import inspect
import io
import json
import os
import pkgutil
import re
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from pathlib import Path

DATA = "--data synthetic:60"
CHAT = "--model openai:scripted --retries 0 --concurrency 1"
AGENTS = "--train-users 4 --train-steps 2"
SEARCH = f"{DATA} --population 3 --test-users 6"
SHOP = f"--config shop/shop.toml --template shop/ranker.txt --test-users 8 {CHAT}"
FINISHED = {
    "evolve": f"evolve {SEARCH} --budget 60 {AGENTS}",
    "evolve-chat": f"evolve {SEARCH} --budget 60 --objectives accuracy,fairness {CHAT}",
    "simulate": f"simulate {DATA} {AGENTS} --test-users 3 --transcripts 1 --save-memories",
    "compare": f"simulate {DATA} {AGENTS} --test-users 3 --recommender popularity --recommender random",
    "train": f"train {DATA} {AGENTS}",
    "fidelity": f"fidelity {DATA} {AGENTS} --test-users 4",
    "audit": f"audit {DATA} --test-users 4 --baselines popularity --history-lengths 0,2 --positions 2",
    "bench": "bench --data rsbench --instances 1 --algorithms nsga2 --seeds 0 --population 3 --budget 90 --show cards",
    "rounds": f"simulate {DATA} {AGENTS} --test-users 4 --rounds 2 --worlds 2 --save-memories",
    "simulate-chat": f"simulate {DATA} {AGENTS} --test-users 3 --pages 2 {CHAT}",
    "evolve-shaped": f"evolve {SEARCH} --budget 60 --objectives accuracy,tokens --prompt-file shaped.txt {CHAT}",
    "evolve-template": f"evolve {SHOP} --objectives value:price --population 3 --budget 60",
    "shipped": f"simulate {SHOP} --objectives value:price,share:in_stock",
    "gate": f"simulate {SHOP} --against shipped --require accuracy>=seed-1",
}
# The server fails a few answers after it has given so many of one kind.
UNFINISHED = {
    "stopped-evolve": (f"evolve {SEARCH} --budget 90 {AGENTS} --pages 2 {CHAT}", "PromptAnswer", 5),
    "stopped-accuracy": (f"evolve {SEARCH} --budget 90 --objectives accuracy,fairness {CHAT}", "PromptAnswer", 5),
    "stopped-simulate": (f"simulate {DATA} {AGENTS} --test-users 4 {CHAT}", "PageAnswer", 2),
}
OTHERS = {
    "data": f"data {DATA}",
    "memory": "memory --agents train/agents.db --user {user} --changes",
    "dry-run": f"evolve {SEARCH} --dry-run",
    "report": "report evolve",
    "export": "export evolve --to export",
    "export-chat": "export evolve-chat --to export-chat",
    "export-shaped": "export evolve-shaped --to export-shaped",
    "export-template": "export evolve-template --to export-template",
    "examples": f"examples {DATA} --count 2",
}
SHAPED = 'Prefer classics.\n<request {"history_length":1,"show":"titles","explain":false,"examples":1}>'
# What each export is asked to rank.
RANKED = {
    "history": [
        ["M00", "A title chosen earlier", ["Category A"], 120, True, {"price": "9.5", "in_stock": "yes"}],
        ["M01", "The title chosen last", ["Category A", "Category B"], 8, False, {"price": "12", "in_stock": "no"}],
    ],
    "candidates": [
        ["M02", "A popular candidate", ["Category B"], 450, True, {"price": "30", "in_stock": "yes"}],
        ["M03", "A little-known candidate", ["Category C"], 4, False, {"price": "4.25", "in_stock": "yes"}],
    ],
    "user_attributes": {"country": "UK"},
}
REFUSED = ["evolve --no-such-flag", "evolve --budget 0", f"train {DATA} --out train", "resume missing", "export train"]

FUNCTIONS = {"audit": "audit_recommender", "data": "describe_data", "memory": "read_memory"}
FUNCTIONS |= {"examples": "export_examples"}
LOAD_EXPORT = {"model": "embedded", "base_url": None, "encoder": "Xenova/all-MiniLM-L6-v2", "timeout": 5, "retries": 1}
LOAD_EXPORT |= {"context_tokens": 4096, "answer_tokens": 512}
EXAMPLES = {"to": "new.jsonl", "prompt": None, "count": 2, "answers": "numbers"}
# A valid value for each flag whose default is not one.
SAMPLES = {
    **dict.fromkeys(["agent_model", "recommender_model", "operator_model"], "embedded"),
    **dict.fromkeys(["test_data", "items", "data"], "missing.csv"),
    **dict.fromkeys(["agents", "from_run", "to"], "missing"),
    **dict.fromkeys(["recommender", "baselines"], "popularity"),
    **dict.fromkeys(["base_url", "agent_base_url", "item_encoder_base_url"], "http://127.0.0.1/v1"),
    **dict.fromkeys(["key_variable", "item_encoder_key_variable"], "none"),
    "answer_schema": "{}",
    "item_columns": "item=what",
    "item_encoder": "openai:scripted",
    "item_format": "{title}",
    "request_options": "temperature=omit",
    "split_date": "2024-01-01",
    "template": "shop/ranker.txt",
    "cluster": "local:1",
    "columns": "user=who",
    "config": "empty.toml",
    "encoding": "utf-8",
    "objectives": "accuracy,diversity",
    "price": "openai:scripted=1/2",
    "prompt": "Prefer classics.",
    "prompt_file": "prompt.txt",
    "require": "accuracy>=seed",
}


def digest(asked):
    return hashlib.sha256(f"{asked.system}\0{asked.user}".encode()).hexdigest()[:12]


def leaves(value, path=()):
    """Each plain or empty value in a JSON document, with the keys and places that lead to it."""
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def key_path(path):
    """As in front/[]/test/accuracy. Tallies are keyed by whatever happened, so a path ends at them."""
    parts = ["[]" if isinstance(key, int) else key for key in path]
    return re.sub(r"\b(rejected|faults)/.*", r"\1", "/".join(parts))


def parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name, "required": each.default is each.empty}
        for each in inspect.signature(function).parameters.values()
    ]


def describe(thing):
    """A public name's signature, and a class's fields, members and public or built-in bases."""
    if not inspect.isclass(thing):
        return {"parameters": parameters(thing) if inspect.isfunction(thing) else None}
    fields = [each.name for each in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    fields = list(getattr(thing, "model_fields", None) or getattr(thing, "_fields", fields))
    own = {name for base in thing.__mro__ if base.__module__.startswith("evorec") for name in vars(base)}
    names = sorted(name for name in own if not name.startswith(("_", "model_")) and name not in fields)
    members = {name: getattr(thing, name) for name in names}
    return {
        "parameters": parameters(thing) if fields else None,
        "fields": fields,
        "members": {name: parameters(each) if inspect.isfunction(each) else None for name, each in members.items()},
        "bases": [base.__name__ for base in thing.__mro__[1:] if issubclass(base, Exception)],
    }


def public_names(checkout):
    """Those of the package, and those of its modules that the API's page lists."""
    import evorec

    names = [name for name in evorec.__all__ if not inspect.ismodule(getattr(evorec, name))]
    page = (checkout / "docs" / "api.md").read_text()
    for module, rows in re.findall(r"^\| `evorec\.(\w+)` \| \|\n((?:\|.*\n)+)", page, re.MULTILINE):
        names += [f"{module}.{name}" for name in re.findall(r"^\| `(\w+)", rows, re.MULTILINE)]
    return names


def public(name):
    return pkgutil.resolve_name(f"evorec.{name.replace('.', ':')}" if "." in name else f"evorec:{name}")


def run(line, *more, code=0):
    from evorec.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            ended = main([*line.split(), *more])
        except SystemExit as stop:
            ended = stop.code
    assert ended == code, (line, ended)
    return printed.getvalue()


def query(file, sql):
    with contextlib.closing(sqlite3.connect(file)) as db:
        return db.execute(sql).fetchall()


def stored_settings(folder):
    return json.loads(query(f"{folder}/run.db", "SELECT value FROM facts WHERE name = 'settings'")[0][0])


def flags_of(command, stored):
    """Each flag in --help with the values to try: every choice, one sample, or none for a switch."""
    found = {}
    for line in re.findall(r"^  (--\S.*?)(?:  |$)", run(command, "--help"), re.MULTILINE):
        for flag, _, shown in (part.partition(" ") for part in line.split(", ")):
            name, shown = flag[2:].replace("-", "_"), shown.removesuffix(",...")
            value = stored.get(name)
            value = ",".join(map(str, value)) if isinstance(value, list) else value
            if not shown or "|" in shown:
                found[flag] = shown.split("|") if shown else []
            else:
                found[flag] = [SAMPLES.get(name) or str(value or {"X": 0.5}.get(shown, 2))]
    return found


def stop_midway(name, line, kind, count):
    """Leaves a stopped run, and returns the requests that it paid for and those that it had yet to send."""
    from tests.loopback import Server, shuffler

    def script(asked):
        return "500" if sum(each.kind == kind for each in server.answered[:-3]) >= count else shuffler(asked)

    with Server(script) as server:
        run(line, "--out", name, "--base-url", server.url(), code=3)
        paid = set(map(digest, server.answered))
    if line.startswith("evolve"):
        assert query(f"{name}/run.db", "SELECT 1 FROM generations"), "the search has not begun"
    with Server() as server:
        run("resume", str(shutil.copytree(name, "copy")), "--base-url", server.url())
        due = set(map(digest, server.answered))
    shutil.rmtree("copy")
    # The same words may be asked twice on purpose, as for two children of the same parents.
    return {"command": line.split()[0], "paid": sorted(paid - due), "due": sorted(due)}


def scripted(asked):
    """A template's request names no schema."""
    from tests.loopback import shuffler

    offered = re.findall(r"^(\w+) \|", asked.user.partition("On offer:")[2], re.MULTILINE)
    return shuffler(asked) if asked.kind else {"skus": asked.rng.sample(offered, len(offered))}


def rank_with(export, server):
    """The body of the request that an export sends, and the ids that it returns."""
    import evorec

    history, candidates = (
        [evorec.Item(id, title, tuple(categories), *rest) for id, title, categories, *rest in RANKED[part]]
        for part in ("history", "candidates")
    )
    ranker = evorec.load_export(export, base_url=server.url())
    ranked = ranker.rank(history, candidates, user_attributes=RANKED["user_attributes"])
    return {"body": server.requests[-1].body, "ranked": [item.id for item in ranked]}


def step_an_environment():
    import evorec

    with evorec.Environment(data="synthetic:60", train_users=4, train_steps=2, out="environment") as env:
        env.step(range(env.reset(env.users[0]).top))


def shown_words(checkout):
    """Every name in the examples and in the manual's code, with a flag spelled as its keyword."""
    pages = (file.read_text() for file in (checkout / "README.md", *checkout.glob("docs/*.md")))
    code = [span for page in pages for span in re.findall(r"```.*?```|`[^`]+`", page, re.DOTALL)]
    code += [file.read_text() for pattern in ("*.py", "*.toml") for file in (checkout / "examples").rglob(pattern)]
    return {word.replace("-", "_") for word in re.findall(r"\w[\w-]*", " ".join(code))}


def documented(surface, words):
    """The surface without whatever the manual and the examples do not show, which is free to change."""

    def shown(names):
        return [name for name in names if name.rpartition(".")[2].lstrip("-").replace("-", "_") in words]

    def only(table):
        return {name: table[name] for name in shown(table)}

    def arguments(parameters):
        return parameters and [each for each in parameters if each["kind"] != "KEYWORD_ONLY" or each["name"] in words]

    for name in surface["names"].values():
        name["parameters"] = arguments(name["parameters"])
        if "fields" in name:
            is_built_by_users = name["fields"] == shown(name["fields"])
            name["parameters"], name["fields"] = (
                name["parameters"] if is_built_by_users else None,
                shown(name["fields"]),
            )
            name["members"] = {member: arguments(each) for member, each in only(name["members"]).items()}
    for case in surface["json"].values():
        case["keys"] = [key for key in case["keys"] if set(key.split("/")) <= words | {"[]"}]
    return surface | {
        "names": only(surface["names"]),
        "keywords": {function: only(each) for function, each in only(surface["keywords"]).items()},
        "flags": {command: only(flags) for command, flags in surface["flags"].items()},
    }


def surface_text(surface):
    """A line for each entry of each part."""

    def part(value):
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{\n" + ",\n".join(f"  {json.dumps(key)}: {json.dumps(each)}" for key, each in value.items()) + "\n }"

    return "{\n" + ",\n".join(f" {json.dumps(name)}: {part(value)}" for name, value in surface.items()) + "\n}\n"


def record(checkout):
    """Fills the working folder, and returns the surface."""
    import evorec
    from tests.loopback import Server
    from tests.rsbench_files import write_rsbench

    shutil.copytree(checkout / "examples" / "shop", "shop", copy_function=shutil.copyfile)
    Path("shop").chmod(0o755)
    Path("shaped.txt").write_text(SHAPED)
    write_rsbench(Path("rsbench"))
    Path("empty.toml").touch()
    Path("prompt.txt").write_text("Prefer classics.\n")
    lines, printed = dict(FINISHED), {}
    with Server(scripted) as server:
        for name, line in FINISHED.items():
            address = ["--base-url", server.url()] * (CHAT in line)
            printed[name] = json.loads(run(line, "--json", "--out", name, *address))
            evorec.read_scores(name).write_parquet(f"{name}.scores.parquet")
            evorec.read_events(name).write_parquet(f"{name}.events.parquet")
    user = query("train/agents.db", "SELECT user FROM changes LIMIT 1")[0][0]
    for name, line in OTHERS.items():
        lines[name] = line.format(user=user)
        printed[name] = json.loads(run(lines[name], "--json"))
    with Server(scripted) as server:
        sent = {name: rank_with(name, server) for name in OTHERS if name.startswith("export-")}
    Path("exported.json").write_text(json.dumps(sent))
    step_an_environment()
    for line in REFUSED:
        run(line, code=2)
    unfinished = {name: stop_midway(name, *how) for name, how in UNFINISHED.items()}
    Path("printed.json").write_text(json.dumps(printed))
    Path("requests.json").write_text(json.dumps(unfinished))

    stored = {name: stored_settings(name) for name in FINISHED}
    commands = re.findall(r"^    (\w+)", run("--help"), re.MULTILINE)
    flags = {command: flags_of(command, stored.get(command, stored["evolve"])) for command in commands}
    keywords = {"load_export": LOAD_EXPORT}
    for command in commands:
        known = stored.get(command, stored["evolve"]) | (EXAMPLES if command == "examples" else {})
        names = [flag[2:].replace("-", "_") for flag in flags[command] if not re.match("--json|--no-", flag)]
        fallback = {"config": "empty.toml", "changes": False, "limit": 10, "require": []}
        keywords[FUNCTIONS.get(command, command)] = {name: (fallback | known).get(name) for name in names}
    return {
        "names": {name: describe(public(name)) for name in public_names(checkout)},
        "keywords": keywords,
        "flags": flags,
        "finished": list(FINISHED),
        "unfinished": list(UNFINISHED),
        "json": {
            name: {"line": line, "keys": sorted({key_path(path) for path, _ in leaves(printed[name])})}
            for name, line in lines.items()
        },
        "exit_codes": {"done": 0, "refused": 2, "stopped": 3},
        "refused": REFUSED,
    }


def pack(work, archive, unwanted):
    """The one edit to what the release wrote: paths inside the working folder become relative."""
    for file in (*work.rglob("report.html"), *work.rglob(".lock")):
        file.unlink()
    for file in work.rglob("*.db"):
        with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as db:
            if file.name == "run.db":
                db.execute("UPDATE facts SET value = replace(value, ?, '')", [f"{work}/"])
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    with tarfile.open(archive, "w:xz") as tar:
        for file in sorted(each for each in work.rglob("*") if each.is_file()):
            content = file.read_bytes()
            content = content if file.suffix in (".db", ".parquet") else content.replace(f"{work}/".encode(), b"")
            assert not any(str(path).encode() in content for path in unwanted), f"{file} holds a path"
            entry = tarfile.TarInfo(file.relative_to(work).as_posix())
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def pin(checkout, name):
    checkout, folder = Path(checkout).resolve(), Path(__file__).resolve().parent / name
    sys.path.insert(0, str(checkout))
    os.environ["COLUMNS"] = "200"
    for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        os.environ.pop(variable, None)
    import evorec

    assert Path(evorec.__file__).is_relative_to(checkout), f"{checkout} is not a checkout of evorec"
    with tempfile.TemporaryDirectory() as temporary, contextlib.chdir(temporary):
        work = Path.cwd()
        surface = surface_text(documented(record(checkout), shown_words(checkout))).replace(f"{work}/", "")
        folder.mkdir(exist_ok=True)
        pack(work, folder / "runs.tar.xz", [work, checkout, Path.home() / ".cache", sys.prefix])
    (folder / "surface.json").write_text(surface)


if __name__ == "__main__":
    pin(*sys.argv[1:])
