"""`record --torch`: marks each call of a module, for `report --by module`.

Only Module.__call__ is wrapped. Hooks would change what torch.compile traces, and backward hooks
forbid in-place operations. The report finds each module's backward pass by autograd's sequence
numbers instead. Nothing is stored in a module, so it can still be copied and pickled.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from . import _probe

# The attributes in which torch.compile, FSDP and checkpoint_wrapper hold the module that they wrap.
WRAPPED = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}


def children(module: Any) -> Iterator[tuple[str, Any]]:
    """Unlike named_children(), this runs none of the script's code, such as __hash__."""
    pairs = vars(module).get("_modules", {}).items()
    return ((key, child) for key, child in pairs if child is not None)


class Names:
    """Names a module after its place in its model. Tables are by id(), and keep no module alive."""

    def __init__(self, torch: Any) -> None:
        self.parallel = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)
        self.marks: dict[int, bytes] = {}
        self.places: dict[int, tuple[str, str]] = {}  # the model's class, and the path within it
        self.parents: dict[int, list[weakref.ref[Any]]] = {}
        self.watchers: dict[int, list[weakref.ref[Any]]] = {}

    def watch(self, module: Any) -> None:
        """The callbacks are not Python code, which torch.compile might try to compile."""
        key = id(module)
        if key not in self.watchers:
            tables: list[dict[int, Any]] = [self.marks, self.places, self.parents, self.watchers]
            self.watchers[key] = [
                weakref.ref(module, functools.partial(table.pop, key)) for table in tables
            ]

    def add_parent(self, parent: Any, child: Any) -> None:
        self.watch(child)
        alive = [other for other in self.parents.get(id(child), ()) if other() is not None]
        if all(other() is not parent for other in alive):
            self.parents[id(child)] = [*alive, weakref.ref(parent)]

    def adopt_descendants(self, module: Any) -> None:
        """The modules of a model that was copied or unpickled were never registered."""
        waiting, seen = [module], {id(module)}
        while waiting:
            parent = waiting.pop()
            for _, child in children(parent):
                self.add_parent(parent, child)
                if id(child) not in seen:
                    seen.add(id(child))
                    waiting.append(child)

    def is_wrapped(self, parent: Any, key: str) -> bool:
        return key in WRAPPED or (key == "module" and isinstance(parent, self.parallel))

    def unwrap(self, module: Any) -> Any:
        inner = [child for key, child in children(module) if self.is_wrapped(module, key)]
        return self.unwrap(inner[0]) if inner else module

    def class_of(self, module: Any) -> str:
        kind = type(self.unwrap(module))
        if kind.__module__.startswith("torch.jit."):
            return str(getattr(self.unwrap(module), "original_name", kind.__name__))
        return str(kind.__name__)

    def find_place(self, module: Any, below: tuple[int, ...]) -> tuple[str, str]:
        """A shared module belongs to the first parent that still has it."""
        for reference in self.parents.get(id(module), ()):
            parent = reference()
            if parent is None or id(parent) in below:
                continue
            for key, child in children(parent):
                if child is module:
                    model, path = self.place_of(parent, below)
                    if self.is_wrapped(parent, key):
                        return model, path
                    return model, f"{path}.{key}" if path else key
        self.adopt_descendants(module)
        return self.class_of(module), ""

    def place_of(self, module: Any, below: tuple[int, ...] = ()) -> tuple[str, str]:
        if id(module) not in self.places:
            self.watch(module)
            self.places[id(module)] = self.find_place(module, (*below, id(module)))
        return self.places[id(module)]

    def mark_of(self, module: Any) -> bytes:
        """The name of its mark, which docs/format.md describes."""
        self.place_of(module)  # so that a wrapper adopts what it wraps
        fields = (*self.place_of(self.unwrap(module)), self.class_of(module))
        text = "\t".join(field.replace("\t", " ") for field in fields)
        mark = self.marks[id(module)] = text.encode(errors="backslashreplace")
        return mark


def hide_from_dynamo(torch: Any, function: Callable[..., Any]) -> None:
    """After a graph break, Dynamo would compile the function, and again for each class of module.
    torch.compiler.disable() would import Dynamo, which takes seconds, and cause graph breaks."""
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):  # since PyTorch 2.7
        skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.DEFAULT)
        frames.set_code_exec_strategy(function.__code__, skip)
    else:
        frames.skip_code(function.__code__)


def mark_modules(torch: Any) -> None:
    names = Names(torch)
    known_mark = names.marks.get
    original = torch.nn.Module.__call__
    is_traced = torch.compiler.is_dynamo_compiling
    set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame
    begin, end = _probe.module_functions()

    def guarded(function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls it out of Dynamo's sight. Returns None if a strange module makes it fail, and
        during torch.export, whose temporary wrapper would otherwise name the modules for good."""
        callback = set_eval_frame(None)
        try:
            return None if torch.compiler.is_compiling() else function(*arguments)
        except Exception:
            return None
        finally:
            set_eval_frame(callback)

    def on_registration(parent: Any, _name: str, child: Any) -> None:
        """A script may call only the parts of its model, as Lightning's training_step() does."""
        if not is_traced() and child is not None:
            guarded(names.add_parent, parent, child)

    @functools.wraps(original)
    def marked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if is_traced():
            return original(self, *arguments, **keywords)
        begin(known_mark(id(self)) or guarded(names.mark_of, self))
        try:
            return original(self, *arguments, **keywords)
        finally:
            end()

    for function in (guarded, on_registration, marked):
        hide_from_dynamo(torch, function)
    torch.nn.modules.module.register_module_module_registration_hook(on_registration)
    torch.nn.Module.__call__ = marked
