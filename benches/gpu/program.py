"""Runs the graphfeed program."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any


def graphfeed(program: Path, *words: object, **tables: dict[str, Any]) -> tuple[Any, str]:
    """The report and the log of a command. Each keyword is a table of the config."""
    line = [str(word) for word in (program, *words, "--json")]
    for table, values in tables.items():
        for key, value in values.items():
            line += ["--set", f"{table}.{key}={json.dumps(value, default=str)}"]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(line)} failed:\n{done.stderr}")
    return json.loads(done.stdout), done.stderr
