"""Check the manual: its links resolve, it names every config key, and its shell snippets run.

A page's ```sh blocks run in order, in one shell, in a scratch folder that holds the checkout's
configs/ and examples/. A block fenced as ```sh no_run is skipped. A ```text output block shows what
the ```sh block before it prints, and must match that in everything but its numbers.

Real data comes from GRAPHFEED_DATA, by default ../shared/data.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("GRAPHFEED_DATA", ROOT.parent / "shared/data"))
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "benches/peers/README.md", *MANUAL]

# What a page may tell its reader to fetch, and where that lies in DATA. A page gets a copy if its
# prose names it as code, like `facebook` or `data/facebook`.
FETCHED = {
    "acm-heco": "acm-heco",
    "facebook": "facebook-musae",
    "lastfm": "lastfm",
    "minesweeper.npz": "heterophilous/minesweeper.npz",
    "ogbg-molbace": "ogbg-molbace",
    "umls": "umls",
    "wiki-chameleon": "wiki-chameleon",
}
# These build, install, download or need a cluster, so a forgotten `no_run` must not start them.
REFUSED = ("apt", "cargo", "curl", "git", "mpirun", "pip", "pytest", "srun", "sudo", "wget")
PAGE_SECONDS = 300

FENCE = re.compile(r"^ *```(?P<kind>.*)\n(?P<body>(?:.*\n)*?) *```$", re.MULTILINE)
CODE = re.compile(r"`([^`]+)`")
NUMBER = re.compile(r"\d+(\.\d+)?")


@dataclass(frozen=True)
class Page:
    path: Path

    @property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @property
    def prose(self) -> str:
        """The text with its fenced blocks blanked out, so that offsets stay the same."""
        return FENCE.sub(lambda block: re.sub(".", " ", block[0]), self.text)

    def at(self, offset: int) -> str:
        line = self.text.count("\n", 0, offset) + 1
        return f"{os.path.relpath(self.path, ROOT)}:{line}"

    def anchors(self) -> set[str]:
        """As GitHub makes them from headings."""
        found: set[str] = set()
        for heading in re.findall(r"^#+ (.*)", self.prose, re.MULTILINE):
            anchor = stem = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{stem}-{repeats}"
            found.add(anchor)
        return found


def broken_links(page: Page) -> Iterator[str]:
    prose = CODE.sub(lambda code: " " * len(code[0]), page.prose)
    for link in re.finditer(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        name, _, anchor = link[1].partition("#")
        target = page.path.parent / name if name else page.path
        if not target.exists():
            yield f"{page.at(link.start())}: there is no {name}"
        elif anchor and target.suffix == ".md" and anchor not in Page(target).anchors():
            yield f"{page.at(link.start())}: {target.name} has no heading #{anchor}"


def config_tables(program: Path, table: str = "") -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each table with its keys, which the program lists when it refuses an unknown one."""
    prefix = f"{table}." if table else ""
    command = [str(program), "info", os.devnull, "--set", f"{prefix}zzzz=1"]
    refusal = subprocess.run(command, capture_output=True, text=True).stderr
    if allowed := re.search(r"allowed here: ([\w, ]+)", refusal):
        keys = tuple(allowed[1].split(", "))
        yield table, keys
        for key in keys:
            yield from config_tables(program, prefix + key)
    elif not table or "unknown key" in refusal:
        raise SystemExit(f"the program did not list the keys of [{table}]: {refusal}")


def missing_keys(program: Path) -> Iterator[str]:
    """A key counts as `table.key` anywhere, or as `key` in a section that names its table."""
    sections = [
        {code.split("=")[0].strip("[] ") for code in CODE.findall(section)}
        for path in MANUAL
        for section in Page(path).prose.split("\n## ")
    ]

    def is_named(name: str, codes: set[str]) -> bool:
        return any(f".{code}".endswith(f".{name}") for code in codes)

    def is_documented(table: str, key: str) -> bool:
        table = table.rpartition(".")[2]
        return any(
            is_named(f"{table}.{key}", codes)
            or (key in codes and (not table or is_named(table, codes)))
            for codes in sections
        )

    # Tables with the same keys, such as `dataset.edges` and `links.val`, are described once.
    alike = defaultdict(list)
    for table, keys in config_tables(program):
        alike[keys].append(table)
    print(f"{sum(map(len, alike))} config keys")
    for keys, tables in alike.items():
        for key in keys:
            if not any(is_documented(table, key) for table in tables):
                yield f"the manual lacks the key `{key}` of [{tables[0]}]"


def furnish(page: Page, work: Path) -> None:
    """Gives a folder what the page's reader has. All are copies, which a snippet may write to."""
    for name in ("configs", "examples"):
        shutil.copytree(ROOT / name, work / name)
    for name in set(CODE.findall(page.prose)):
        if place := FETCHED.get(name.removeprefix("data/")):
            source = DATA / place
            if not source.exists():
                raise SystemExit(f"{page.path.name} needs {source}: set GRAPHFEED_DATA")
            for file in filter(Path.is_file, [source, *source.rglob("*")]):
                copy = work / name / file.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)


def environment(program: Path, scratch: Path) -> dict[str, str]:
    tools = scratch / "bin"
    tools.mkdir()
    (tools / "graphfeed").symlink_to(program)
    for name in REFUSED:
        advice = f"a block that runs {name} needs the mark no_run"
        (tools / name).write_text(f"#!/bin/sh\necho '{advice}' >&2\nexit 1\n")
        (tools / name).chmod(0o755)
    path = f"{tools}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "GRAPHFEED_CACHE": str(scratch / "cache")}


class SnippetError(Exception):
    pass


def run_snippets(page: Page, snippets: list[re.Match[str]], program: Path) -> list[str]:
    """Each snippet's standard output, with paths counted from the scratch folder."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        work = scratch / "work"
        furnish(page, work)
        script = "".join(
            f"exec >'{scratch}/{index}.out' 2>'{scratch}/{index}.err'\n{snippet['body']}"
            for index, snippet in enumerate(snippets)
        )
        # Unlike subprocess's own limit, `timeout` also ends what the shell has started.
        shell = ["timeout", str(PAGE_SECONDS), "bash", "-euo", "pipefail", "-c", script]
        variables = environment(program, scratch)
        status = subprocess.run(shell, cwd=work, env=variables, stdin=subprocess.DEVNULL).returncode
        started = len(list(scratch.glob("*.out")))
        if status or started < len(snippets):
            log = (scratch / f"{started - 1}.err").read_text().splitlines()[-10:]
            place = page.at(snippets[started - 1].start())
            raise SnippetError("\n    ".join([f"{place}: ended with status {status}", *log]))
        outputs = (scratch / f"{index}.out" for index in range(started))
        return [output.read_text().replace(f"{work}/", "") for output in outputs]


def failed_snippets(page: Page, program: Path, update: bool) -> Iterator[str]:
    text, start = page.text, time.monotonic()
    snippets: list[re.Match[str]] = []
    shown: list[tuple[re.Match[str], int]] = []
    for block in FENCE.finditer(text):
        kind = block["kind"]
        if kind == "sh":
            snippets.append(block)
        elif kind == "text output" and snippets:
            shown.append((block, len(snippets) - 1))
        elif kind != "sh no_run" and re.match(r"(ba)?sh|console|text output", kind):
            yield f"{page.at(block.start())}: this ```{kind} block would not be checked"
    if not snippets:
        return
    try:
        outputs = run_snippets(page, snippets, program)
    except SnippetError as error:
        yield str(error)
        return
    print(f"{page.path.name}: {len(snippets)} run in {time.monotonic() - start:.1f} s")
    for block, index in reversed(shown):
        old, new = block["body"], outputs[index]
        if update:
            text = text[: block.start("body")] + new + text[block.end("body") :]
            page.path.write_text(text, encoding="utf-8")
        elif NUMBER.sub("0", old) != NUMBER.sub("0", new):
            advice = f"{page.at(block.start())}: the output has changed; --update writes it anew"
            yield "\n    ".join([advice, *difflib.ndiff(old.splitlines(), new.splitlines())])


def faults(pages: list[Page], program: Path, update: bool) -> Iterator[str]:
    for page in pages:
        yield from broken_links(page)
    yield from missing_keys(program)
    for page in pages:
        yield from failed_snippets(page, program, update)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program", type=Path, help="the built graphfeed")
    parser.add_argument("pages", type=Path, nargs="*", default=PAGES, help="default: all")
    parser.add_argument("--update", action="store_true", help="rewrite the ```text output blocks")
    args = parser.parse_args()
    count = 0
    for fault in faults(list(map(Page, args.pages)), args.program.resolve(), args.update):
        print(f"FAULT {fault}", flush=True)
        count += 1
    if count:
        raise SystemExit(f"faults in the manual: {count}")


if __name__ == "__main__":
    main()
