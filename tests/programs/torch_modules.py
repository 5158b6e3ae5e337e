"""Uses modules in every way that wrapping them could break: `torch_modules.py DEVICE BACKEND`.

Under `record --torch`, each case runs with and without the wrapper. It prints both results."""

import copy
import gc
import json
import pickle
import sys
import warnings
import weakref

import torch
from torch import nn
from torch._dynamo.utils import counters
from torch.utils.checkpoint import checkpoint

DEVICE, BACKEND = sys.argv[1:]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.relu = nn.Linear(8, 8), nn.ReLU(inplace=True)

    def forward(self, x):
        return self.relu(self.linear(x).add_(x))


class Stack(nn.Module):
    def __init__(self, block=Block):
        super().__init__()
        self.blocks = nn.ModuleList([block(), block()])

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x


def model_named(name, block=Block):
    return type(name, (Stack,), {})(block).to(DEVICE)


def gradient(function):
    x = torch.randn(4, 8, device=DEVICE, requires_grad=True)
    function(x).square().sum().backward()
    return x.grad.tolist()


def in_place():
    return gradient(model_named("InPlace"))


def checkpoints():
    model = model_named("Checkpointed")
    return [
        gradient(lambda x, way=way: checkpoint(model, x, use_reentrant=way))
        for way in (True, False)
    ]


def exception():
    try:
        model_named("Failing")(torch.ones(3, device=DEVICE))
    except RuntimeError as error:
        return str(error)


def shared():
    model = model_named("Shared")
    model.blocks[1] = model.blocks[0]
    return gradient(model)


def parts_only():
    model = model_named("Parts")
    return gradient(model.blocks[1]), gradient(nn.Sequential(*model.blocks))


class Late(nn.Module):
    def __init__(self):
        super().__init__()
        part = model_named("Early")
        part(torch.ones(8, device=DEVICE))  # as scripts do to learn a shape
        self.features = part

    def forward(self, x):
        return self.features(x)


def attached_late():
    model, lent = Late(), model_named("Lent")
    return [gradient(model) for _ in range(3)], gradient(nn.Sequential(lent)), gradient(lent)


def renumbered():
    model = type("Renumbered", (nn.Sequential,), {})(nn.ReLU(), nn.ReLU(), nn.Tanh())
    gradient(model[0])
    del model[1]
    return gradient(model)


def parallel():
    one = [0] if DEVICE == "cuda" else None
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    found = [
        gradient(nn.parallel.DistributedDataParallel(model_named("Parallel"))),
        gradient(nn.DataParallel(model_named("Parallel"), one)),
    ]
    torch.distributed.destroy_process_group()
    return found


def copies():
    model = Stack().to(DEVICE)
    found = [gradient(model), sorted(vars(model))]
    found += [gradient(copy.deepcopy(model)), gradient(pickle.loads(pickle.dumps(model)))]
    found.append(pickle.loads(pickle.dumps(nn.Module.__call__)) is nn.Module.__call__)
    reference = weakref.ref(model)
    gc.disable()
    del model
    found.append(reference() is None)
    gc.enable()
    return found


def script_and_trace():
    model, x = model_named("Scripted"), torch.ones(4, 8, device=DEVICE)
    torch.export.export(model, (x,), strict=False)
    traced = torch.fx.symbolic_trace(model)
    return gradient(torch.jit.script(model)), gradient(torch.jit.trace(model, x)), traced.code


class Breaking(Block):
    def __call__(self, x):  # as in the layers of transformers
        return super().__call__(x)

    def forward(self, x):
        x = self.linear(x)
        torch._dynamo.graph_break()
        return x + nn.Sequential(nn.Tanh())(x)


def compiled():
    torch._dynamo.reset()
    counters.clear()
    hooked, in_place = model_named("Compiled"), model_named("Compiled")
    hooked.blocks[0].register_forward_hook(lambda _module, _inputs, output: 2 * output)
    in_place.compile(backend="eager", fullgraph=True)
    models = [
        torch.compile(hooked, backend=BACKEND, fullgraph=True),
        in_place,
        torch.compile(model_named("Broken", Breaking), backend="eager"),
    ]
    found = [gradient(model) for model in models for _ in range(2)]
    return found, counters["frames"], counters["stats"], sum(counters["graph_break"].values())


def cuda_graphs():
    x = torch.ones(4, 8, device=DEVICE, requires_grad=True)
    return gradient(torch.cuda.make_graphed_callables(model_named("Graphed"), (x,)))


def run(case):
    torch.manual_seed(0)
    return json.loads(json.dumps(case()))


warnings.simplefilter("ignore")
CASES = [in_place, checkpoints, exception, shared, parts_only, parallel, copies]
CASES += [attached_late, renumbered]
CASES += [script_and_trace, compiled] + [cuda_graphs] * (DEVICE == "cuda")
marked = {case.__name__: run(case) for case in CASES}
nn.Module.__call__ = getattr(nn.Module.__call__, "__wrapped__", nn.Module.__call__)
nn.Module._wrapped_call_impl = nn.Module.__call__
torch._dynamo.utils.unpatched_nn_module_call = nn.Module.__call__
nn.modules.module._global_module_registration_hooks.clear()
print(json.dumps({"marked": marked, "plain": {case.__name__: run(case) for case in CASES}}))
