"""Typed values that live on a node, and so are saved with the scene.

A field's name is its name in saved scenes, so one that is renamed keeps the old name as `storedAs`.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Node = Any


class State:
    """A view of one node's fields. Of None, each field has its default."""

    def __init__(self, node: Node | None) -> None:
        self.node: Node = node

    @classmethod
    def fields(cls) -> "list[Field]":
        return [one for kind in cls.__mro__ for one in vars(kind).values() if isinstance(one, Field)]

    @contextmanager
    def undoneOnError(self) -> Iterator[None]:
        """So that a value which turns out to be bad is not left on the node."""
        before = {field.name: getattr(self, field.name) for field in self.fields()}
        try:
            yield
        except Exception:
            for name, value in before.items():
                setattr(self, name, value)
            raise


class Field:
    def __init__(self, widget: str = "", storedAs: str = "") -> None:
        self.widget = widget  # for a panel's setting, the widget that shows it
        self._storedAs = storedAs

    def __set_name__(self, owner: type, name: str) -> None:
        stored = self._storedAs or name
        self.name, self.key = name, f"FaceReconstruction.{stored[0].upper()}{stored[1:]}"


class Value(Field, Generic[T]):
    """Kept as JSON in an attribute of the node. `read` makes a `T` of what JSON gives back."""

    def __init__(
        self, default: T, widget: str = "", read: Callable[[Any], T] | None = None, storedAs: str = ""
    ) -> None:
        super().__init__(widget, storedAs)
        self._default, self._read = default, read

    def __get__(self, state: State, owner: type) -> T:
        stored = json.loads((state.node and state.node.GetAttribute(self.key)) or "null")
        if stored is None:
            return self._default
        return self._read(stored) if self._read else stored

    def __set__(self, state: State, value: T) -> None:
        state.node.SetAttribute(self.key, json.dumps(value, default=asdict))


class Reference(Field):
    """Another node, or None once that is gone."""

    def __get__(self, state: State, owner: type) -> Node:
        return state.node and state.node.GetNodeReference(self.key)

    def __set__(self, state: State, other: Node | None) -> None:
        state.node.SetNodeReferenceID(self.key, other and other.GetID())


class References(Field):
    """Other nodes, without those that are gone."""

    def __get__(self, state: State, owner: type) -> list[Node]:
        count = state.node.GetNumberOfNodeReferences(self.key) if state.node else 0
        return list(filter(None, (state.node.GetNthNodeReference(self.key, n) for n in range(count))))

    def __set__(self, state: State, others: Sequence[Node]) -> None:
        state.node.RemoveNodeReferenceIDs(self.key)
        for other in others:
            state.node.AddNodeReferenceID(self.key, other.GetID())
