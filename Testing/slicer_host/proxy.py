"""PyQt5 objects that behave as PythonQt's do, and refuse what it would refuse."""

import inspect

from PyQt5 import QtCore

from .api import members


def wrap(value):
    if isinstance(value, list):
        return tuple(map(wrap, value))
    return Proxy(value) if isinstance(value, QtCore.QObject) else value


def unwrap(value):
    return value._target if isinstance(value, Proxy) else value


class Proxy:
    def __init__(self, target):
        vars(self).update(_target=target, _class=target.metaObject().className())

    def __getattr__(self, name):
        properties, _, names = members(self._class)
        if name in properties:
            return wrap(self._target.property("objectName" if name == "name" else name))
        if name not in names:
            raise AttributeError(f"{self._class} has no attribute named {name!r}")

        def call(*arguments, **keywords):
            if keywords:
                raise ValueError(f"PythonQt takes no keyword arguments: {name}")
            return wrap(getattr(self._target, name)(*map(unwrap, arguments)))

        return call

    def __setattr__(self, name, value):
        if not members(self._class)[0].get(name):
            raise AttributeError(f"{self._class} has no writable property {name!r}")
        if not self._target.setProperty(name, unwrap(value)):
            raise ValueError(f"{self._class}.{name} does not take {value!r}")

    def className(self):
        return self._class

    def children(self):
        """Without the parts of Qt's own widgets, whose private classes the list lacks."""
        return [
            Proxy(child) for child in self._target.children() if child.objectName()[:3] not in ("", "qt_")
        ]

    def connect(self, signature, slot):
        if signature not in members(self._class)[1]:
            raise ValueError(f"{self._class} has no signal {signature}")
        name, types = signature[:-1].split("(")
        count = len(types.split(",")) if types else 0
        if inspect.isroutine(
            slot
        ):  # it may take fewer arguments than the signal, but optional ones get filled
            count = min(count, len(inspect.signature(slot).parameters))
        connection = getattr(self._target, name).connect(lambda *arguments: slot(*arguments[:count]))
        vars(self._target).setdefault("_connections", {})[signature, slot] = connection
        return True

    def disconnect(self, signature, slot):
        getattr(self._target, signature.split("(")[0]).disconnect(
            self._target._connections.pop((signature, slot))
        )
        return True
