"""Regions, and the work that they declare."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from . import _probe, _tasks

if TYPE_CHECKING:
    _Function = TypeVar("_Function", bound=Callable[..., Any])


def work(**amounts: float) -> None:
    """Adds to the work of the innermost region, by unit: `work(tokens=512, FLOP=3e12)`."""
    if amounts and _probe.is_listening():
        in_task = _tasks.find(lambda region: not region.has_ended)
        if in_task and not in_task.is_open:  # it began while tracing was stopped
            return
        for unit, amount in amounts.items():
            _probe.work(amount, unit)


@types.coroutine
def _awaitable(steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    return (yield from steps)


class _Resumptions:
    """The region of a generator or coroutine, which is entered each time that it resumes.

    In a task, it puts aside the regions that the suspended code has left open.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.region = self.inside = _tasks.TaskRegion()
        self.in_task = False

    def __enter__(self) -> None:
        self.in_task = _tasks.are_running()
        if self.in_task:
            self.region.begin(self.name)
            _tasks.innermost.set(self.inside)
        else:
            _probe.begin(self.name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self.in_task:
            self.inside = _tasks.innermost.get() or self.region
            self.region.end()
        else:
            _probe.end()


class Region:
    """A context manager and a decorator. Threads and tasks can share an instance."""

    def __init__(self, name: str, amounts: dict[str, float]) -> None:
        self.name = name
        self.amounts = amounts
        self._in_tasks: dict[_tasks.TaskRegion, None] = {}  # the open ones, the latest last

    def __enter__(self) -> Region:
        if _probe.is_listening():
            if _tasks.are_running():
                in_task = _tasks.TaskRegion()
                self._in_tasks[in_task] = None
                in_task.begin(self.name)
            else:
                _probe.begin(self.name)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if not _probe.is_listening():
            return
        if self._in_tasks and self._end_in_task(kind is GeneratorExit):
            return
        try:
            work(**self.amounts)
        finally:
            _probe.end()

    def _end_in_task(self, is_abandoned: bool) -> bool:
        """False if the block that ends is a plain thread's."""
        own = _tasks.find(self._in_tasks.__contains__)
        if own is None and (is_abandoned or _tasks.are_running()):
            # An asynchronous generator may end in another task than it began in, or in none.
            own = next(reversed(self._in_tasks.copy()), None)
        if own is None:
            return False
        self._in_tasks.pop(own, None)
        current = _tasks.innermost.get()
        if current is not own:
            _tasks.innermost.set(own)
        try:
            work(**self.amounts)
        finally:
            own.end()
            if current is not own:
                _tasks.innermost.set(current)
        return True

    def _resumed_inside(self, steps: Any) -> Generator[Any, Any, Any]:
        """Drives a generator or coroutine, and closes the region whenever it is suspended.

        Otherwise the region would include other code that runs in the meantime.
        """
        resume, value = steps.send, None
        resumed = _Resumptions(self.name)
        while True:
            with resumed:
                try:
                    value = resume(value)
                except StopIteration as stop:
                    work(**self.amounts)
                    return stop.value
            try:
                resume, value = steps.send, (yield value)
            except BaseException as error:
                resume, value = steps.throw, error

    def __call__(self, function: _Function) -> _Function:
        def in_region(*arguments: Any, **keywords: Any) -> Any:
            # torch.compile cannot enter a context manager that was created outside compiled code.
            if not _probe.is_listening():
                return function(*arguments, **keywords)
            with self:
                return function(*arguments, **keywords)

        def generator(*arguments: Any, **keywords: Any) -> Any:
            steps = function(*arguments, **keywords)
            return (yield from self._resumed_inside(steps) if _probe.is_listening() else steps)

        async def coroutine(*arguments: Any, **keywords: Any) -> Any:
            steps = function(*arguments, **keywords)
            return await (_awaitable(self._resumed_inside(steps)) if _probe.LOADED else steps)

        wrapper = in_region
        if inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.iscoroutinefunction(function):
            wrapper = coroutine
        return cast("_Function", functools.wraps(function)(wrapper))


@overload
def region(name: str, /, **amounts: float) -> Region: ...
@overload
def region(function: _Function, /) -> _Function: ...
def region(name: Any, /, **amounts: float) -> Any:
    """Marks a region, as a context manager or a decorator.

    A region gets the energy of the work that is launched inside it, even if that work runs later.
    Keyword arguments declare the work of one instance, so that the report can give joules per unit.
    As a bare decorator, `region` uses the function's name. Inside code that torch.compile compiles,
    a region does nothing and causes no graph break.
    """
    if callable(name):
        return Region(getattr(name, "__qualname__", type(name).__qualname__), amounts)(name)
    return Region(name, amounts)
