"""Python values as a config's `KEY=VALUE` settings."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """A setting for each value that is not None. A nested mapping adds to its key."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}={_toml(f'{prefix}{key}', value)}"


def _toml(key: str, value: Any) -> str:
    match value:
        case np.generic() | np.ndarray():
            return _toml(key, value.tolist())
        case os.PathLike():
            return _toml(key, os.fspath(value))
        case bool() | int() | float():
            return repr(value).lower()
        case str():
            return json.dumps(value, ensure_ascii=False)
        case list() | tuple() | range():
            return f"[{', '.join(_toml(key, item) for item in value)}]"
        case Mapping():
            pairs = (f"{_toml(key, name)} = {_toml(key, item)}" for name, item in value.items())
            return f"{{{', '.join(pairs)}}}"
    raise TypeError(f"the setting '{key}' cannot be a {type(value).__name__}")
