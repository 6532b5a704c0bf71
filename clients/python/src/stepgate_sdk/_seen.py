"""Remembers what needs doing only once, in bounded memory."""

_MAX_REMEMBERED = 10_000


class Seen:
    """A set that forgets everything when it is full. Use it only where a repeat is harmless."""

    def __init__(self) -> None:
        self._items: set[object] = set()

    def __contains__(self, item: object) -> bool:
        return item in self._items

    def add(self, item: object) -> None:
        if len(self._items) >= _MAX_REMEMBERED:
            self._items.clear()
        self._items.add(item)
