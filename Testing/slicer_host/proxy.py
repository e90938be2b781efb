"""PyQt5 objects that behave as PythonQt's do, and refuse what it would refuse."""

import inspect

from PyQt5 import QtCore

from .api import is_listed


def wrap(value):
    if isinstance(value, list):
        return tuple(map(wrap, value))
    return Proxy(value) if isinstance(value, QtCore.QObject) else value


def unwrap(value):
    return value._target if isinstance(value, Proxy) else value


def _name_and_count(signature):
    name, types = signature.removesuffix(")").split("(")
    return name, len(types.split(",")) if types else 0


class Proxy:
    """Like PythonQt, it asks the meta-object what is a property and what is a signal."""

    def __init__(self, target):
        vars(self).update(_target=target, _class=target.metaObject().className())

    def _property(self, name):
        meta = self._target.metaObject()
        index = meta.indexOfProperty(name)
        if index < 0 and name == "name":  # Slicer's PythonQt adds this
            index = meta.indexOfProperty("objectName")
        return meta.property(index) if index >= 0 and is_listed(self._class, name) else None

    def __getattr__(self, name):
        if found := self._property(name):
            return wrap(self._target.property(found.name()))
        if not (hasattr(type(self._target), name) and is_listed(self._class, name)):
            raise AttributeError(f"{self._class} has no attribute named {name!r}")

        def call(*arguments, **keywords):
            if keywords:
                raise ValueError(f"PythonQt takes no keyword arguments: {name}")
            return wrap(getattr(self._target, name)(*map(unwrap, arguments)))

        return call

    def __setattr__(self, name, value):
        found = self._property(name)
        if not (found and found.isWritable()):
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
        meta, (name, count) = self._target.metaObject(), _name_and_count(signature)
        methods = map(meta.method, range(meta.methodCount()))
        # The stand-ins pass MRML objects as Python's, so only the list knows their types.
        signals = {
            (bytes(method.name()).decode(), method.parameterCount())
            for method in methods
            if method.methodType() == QtCore.QMetaMethod.Signal
        }
        if (name, count) not in signals or not is_listed(self._class, signature):
            raise ValueError(f"{self._class} has no signal {signature}")
        if inspect.isroutine(
            slot
        ):  # it may take fewer arguments than the signal, but optional ones get filled
            count = min(count, len(inspect.signature(slot).parameters))
        connection = getattr(self._target, name).connect(lambda *arguments: slot(*arguments[:count]))
        vars(self._target).setdefault("_connections", {})[signature, slot] = connection
        return True

    def disconnect(self, signature, slot):
        connection = self._target._connections.pop((signature, slot))
        getattr(self._target, _name_and_count(signature)[0]).disconnect(connection)
        return True
