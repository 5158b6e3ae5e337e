"""`record --torch`: marks each call of a module, for `report --by module`.

Only Module.__call__ is wrapped. Hooks would change what torch.compile traces, and backward hooks
forbid in-place operations. The report finds each module's backward pass by autograd's sequence
numbers instead. Nothing is stored in a module, so it can still be copied and pickled.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import _probe

# The attributes in which torch.compile, FSDP and checkpoint_wrapper hold the module that they wrap.
WRAPPED = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}


def children(module: Any) -> Iterator[tuple[str, Any]]:
    """Unlike named_children(), this runs none of the script's code, such as __hash__."""
    pairs = vars(module).get("_modules", {}).items()
    return ((key, child) for key, child in pairs if child is not None)


def subtree(module: Any) -> Iterator[Any]:
    waiting, seen = [module], {id(module)}
    while waiting:
        parent = waiting.pop()
        yield parent
        for _, child in children(parent):
            if id(child) not in seen:
                seen.add(id(child))
                waiting.append(child)


def drop_with(module: Any, key: int, *tables: dict[int, Any]) -> list[weakref.ref[Any]]:
    """Drops the key from the tables when the module dies, as long as the result is kept.
    The callbacks are not Python code, which torch.compile might try to compile."""
    return [weakref.ref(module, functools.partial(table.pop, key)) for table in tables]


class Place(NamedTuple):
    model: weakref.ref[Any]
    model_class: str
    path: str


class Names:
    """Names a module after its place in its model. Tables are by id(), and keep no module alive."""

    def __init__(self, torch: Any) -> None:
        self.parallel = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)
        self.marks: dict[int, bytes] = {}
        self.places: dict[int, Place] = {}
        self.parents: dict[int, list[weakref.ref[Any]]] = {}
        self.child_keys: dict[int, dict[int, str]] = {}
        self.watchers: dict[int, list[weakref.ref[Any]]] = {}
        self.model_watchers: dict[int, list[weakref.ref[Any]]] = {}

    def watch(self, module: Any) -> None:
        if id(module) not in self.watchers:
            tables = self.marks, self.places, self.parents, self.child_keys, self.model_watchers
            self.watchers[id(module)] = drop_with(module, id(module), *tables, self.watchers)

    def add_parent(self, parent: Any, child: Any) -> None:
        self.watch(child)
        alive = [other for other in self.parents.get(id(child), ()) if other() is not None]
        if any(other() is parent for other in alive):
            return
        self.parents[id(child)] = [*alive, weakref.ref(parent)]
        place = self.places.get(id(child))
        if place and not place.path:  # it was called before, and taken for a model
            for module in subtree(child):
                self.places.pop(id(module), None)
                self.marks.pop(id(module), None)

    def adopt_descendants(self, module: Any) -> None:
        """The modules of a model that was copied or unpickled were never registered."""
        for parent in subtree(module):
            for _, child in children(parent):
                self.add_parent(parent, child)

    def key_in(self, parent: Any, child: Any) -> str | None:
        """The first key under which the parent has it now, without a search for each sibling."""
        key = self.child_keys.get(id(parent), {}).get(id(child))
        if vars(parent).get("_modules", {}).get(key) is child:
            return key
        self.watch(parent)
        keys = {id(each): key for key, each in reversed(list(children(parent)))}
        self.child_keys[id(parent)] = keys
        return keys.get(id(child))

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

    def find_place(self, module: Any, below: tuple[int, ...]) -> Place:
        """A shared module belongs to the first parent that still has it."""
        for reference in self.parents.get(id(module), ()):
            parent = reference()
            if parent is None or id(parent) in below:
                continue
            key = self.key_in(parent, module)
            if key is None:
                continue
            place = self.place_of(parent, below)
            if self.is_wrapped(parent, key):
                return place
            return place._replace(path=f"{place.path}.{key}" if place.path else key)
        self.adopt_descendants(module)
        return Place(weakref.ref(module), self.class_of(module), "")

    def place_of(self, module: Any, below: tuple[int, ...] = ()) -> Place:
        """A place lasts as long as its model, which may be a temporary nn.Sequential."""
        key = id(module)
        place = self.places.get(key)
        if place is None:
            self.watch(module)
            place = self.places[key] = self.find_place(module, (*below, key))
            self.model_watchers[key] = drop_with(place.model(), key, self.marks, self.places)
        return place

    def mark_of(self, module: Any) -> bytes:
        """The name of its mark, which docs/format.md describes."""
        self.place_of(module)  # so that a wrapper adopts what it wraps
        place = self.place_of(self.unwrap(module))
        fields = (place.model_class, place.path, self.class_of(module))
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
    # pickle finds a function by its name, which the wrapper shares with the original.
    if getattr(torch.nn.Module, original.__name__, None) is original:
        setattr(torch.nn.Module, original.__name__, marked)
