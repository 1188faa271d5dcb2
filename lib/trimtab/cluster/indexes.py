"""Indexes of a cluster's objects."""

from collections.abc import Collection, Iterator
from typing import Generic, TypeVar

from trimtab.objects.meta import Object

T = TypeVar("T", bound=Object)


class Groups(Generic[T]):
    """Objects grouped by some property. An empty group takes no memory."""

    def __init__(self) -> None:
        self.groups: dict[str, dict[str, T]] = {}

    def __getitem__(self, group: str) -> Collection[T]:
        return self.groups.get(group, {}).values()

    def add(self, group: str, key: str, item: T) -> None:
        if group in self.groups:
            self.groups[group][key] = item
        else:
            self.groups[group] = {key: item}

    def discard(self, group: str, key: str) -> None:
        del self.groups[group][key]
        if not self.groups[group]:
            del self.groups[group]


class KindIndex(Generic[T]):
    """The objects of one kind, by `namespace/name`."""

    def __init__(self) -> None:
        self.by_key: dict[str, T] = {}
        self._by_namespace: Groups[T] | None = None  # built when first asked for

    def __iter__(self) -> Iterator[T]:
        return iter(self.by_key.values())

    def __len__(self) -> int:
        return len(self.by_key)

    def get(self, key: str) -> T | None:
        return self.by_key.get(key)

    @property
    def by_namespace(self) -> Groups[T]:
        if self._by_namespace is None:
            self._by_namespace = Groups()
            for key, item in self.by_key.items():
                self._by_namespace.add(item.metadata.namespace, key, item)
        return self._by_namespace

    def within(self, namespace: str) -> Collection[T]:
        return self.by_namespace[namespace]

    def swap(self, key: str, new: T | None) -> T | None:
        """Put or remove an object, and return the one that was there."""
        old = self.by_key.pop(key, None)
        if new:
            self.by_key[key] = new
        if self._by_namespace is not None:
            if old:
                self._by_namespace.discard(old.metadata.namespace, key)
            if new:
                self._by_namespace.add(new.metadata.namespace, key, new)
        return old
