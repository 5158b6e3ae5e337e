"""`record --torch`, `--llm` and `--triton` put this folder first on PYTHONPATH, so this runs."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


# For each option's variable: the modules to watch, and the function of ergtrace that gets each.
WATCHED = {
    "ERGTRACE_TORCH": {"torch": "_torch:instrument"},
    "ERGTRACE_TRITON": {"triton.compiler.compiler": "_triton:instrument"},
    "ERGTRACE_LLM": {
        "transformers.generation.utils": "_llm.transformers_generate:instrument",
        "transformers.generation.continuous_batching.continuous_api": (
            "_llm.transformers_batching:instrument"
        ),
        "vllm.v1.worker.worker_base": "_llm.vllm_engine:instrument_worker",
        "vllm.v1.core.sched.scheduler": "_llm.vllm_engine:instrument_scheduler",
        "sglang.srt.managers.scheduler": "_llm.sglang_engine:instrument",
    },
}


def instrument(module: Any, target: str) -> None:
    name, function = target.split(":")
    sys.path.insert(0, os.path.dirname(HERE))
    try:
        probe = importlib.import_module("ergtrace._probe")
        hooks = importlib.import_module(f"ergtrace.{name}")
    except Exception:  # the script has its own module named `ergtrace`, or Python is too old
        return
    finally:
        sys.path.remove(os.path.dirname(HERE))
    if probe.LOADED:
        getattr(hooks, function)(module)


class ImportWatcher:
    """An import hook. It leaves the search to the other finders, and instruments on load."""

    def __init__(self, targets: dict[str, str]) -> None:
        self.targets = targets
        self.searching = False  # Python holds its import lock while it asks a finder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.targets or self.searching:
            return None
        self.searching = True
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            specs = (finder.find_spec(name, path, target) for finder in finders)
            spec: Any = next(filter(None, specs), None)
        finally:
            self.searching = False
        if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return spec
        execute = spec.loader.exec_module

        def execute_and_instrument(module: Any) -> None:
            execute(module)
            instrument(module, self.targets[name])

        spec.loader.exec_module = execute_and_instrument  # type: ignore[method-assign]
        return spec


def run_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


for variable, targets in WATCHED.items():
    if os.environ.get(variable):
        sys.meta_path.insert(0, ImportWatcher(targets))
run_hidden_sitecustomize()
