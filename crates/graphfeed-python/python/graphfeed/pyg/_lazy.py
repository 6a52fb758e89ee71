"""Native objects, which cannot be pickled, but can be made again."""

from collections.abc import Callable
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
