"""Values that are made on first use: native objects, and what few batches need."""

import functools
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Lazy(Generic[T]):
    """A value that is made on first use. A pickled or deep copy starts without it."""

    def __init__(self) -> None:
        self._value: T | None = None

    def get(self, make: Callable[[], T]) -> T:
        if self._value is None:
            self._value = make()
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy, ()


class LazyDict(MutableMapping[Any, Any]):
    """A dict that is filled on first use. A copy of any kind is a plain one."""

    def __init__(self, fill: Callable[..., dict[Any, Any]], *arguments: Any) -> None:
        self._fill, self._arguments = fill, arguments

    @functools.cached_property
    def _items(self) -> dict[Any, Any]:
        return self._fill(*self._arguments)

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._items[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._items,)
