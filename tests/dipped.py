"""Generated recordings with the dips of --replay, and their truth at any clock.

Power follows a law that the model's prior does not share, so only the readings can teach it.
"""

import random
from dataclasses import dataclass

from generated import NS_PER_S, START_NS, Recorder

FULL_MHZ, IDLE_W, POWER_CAP = 1980, 100, 4
TICK_NS, READING_NS, DELAY_NS = 20 * 10**6, 100 * 10**6, 20 * 10**6


@dataclass
class Kernel:
    name: str
    full_s: float
    clock_bound_share: float
    full_w: float

    def seconds(self, mhz):
        return self.full_s * (1 + self.clock_bound_share * (FULL_MHZ / mhz - 1))

    def watts(self, mhz):
        return IDLE_W + (self.full_w - IDLE_W) * (mhz / FULL_MHZ) ** 2.4

    def joules(self, mhz):
        return self.seconds(mhz) * self.watts(mhz)


PRODUCT, STREAM = Kernel("product", 0.002, 1, 600), Kernel("stream", 0.003, 0.1, 450)


def run(kernels, host_s=0, period_s=0, **recorder_fields):
    """After each step the host works for `host_s`. With `period_s`, it does not wait for the GPU,
    and starts a step that often. Returns the recorder and the number of steps."""
    chance = random.Random(1)
    node = Recorder(**recorder_fields)
    app = node.process(node.gpu(watts=IDLE_W))
    clocks = {}

    def mhz():
        return clocks.get(app.now_ns // TICK_NS, FULL_MHZ)

    def mark():
        app.launch("ergtrace_cycles", 30_850e-6 / mhz() + 0.5e-6, kind="replay")

    def run_steps(count, marked=False):
        for _ in range(count):
            began_ns = app.now_ns
            with app.region("step"):
                for kernel in kernels:
                    if marked:
                        mark()
                    with app.region(f"in_{kernel.name}"):
                        app.launch(kernel.name, kernel.seconds(mhz()), kernel.watts(mhz()))
                app.sleep(max(host_s, period_s - (app.now_ns - began_ns) / NS_PER_S))
        return count

    app.sleep(0.4)
    steps = run_steps(150)
    for _ in range(14):
        first, lowest = app.now_ns // TICK_NS + 2, chance.randrange(1290, 1500, 15)
        clocks.update({first + i: lowest + 150 * max(i // 2 - 1, 0) for i in range(9)})
        with app.hold():
            for _ in range(70):
                mark()
                app.launch("ergtrace_load", 0.001, 700, kind="replay")
        steps += run_steps(35, marked=True) + run_steps(20)
    app.sleep(0.4)

    for t_ns in range(0, app.now_ns, READING_NS):
        shown = clocks.get((t_ns - DELAY_NS) // TICK_NS, FULL_MHZ)
        app.gpu.samples.append(("sm_mhz", START_NS + t_ns, shown))
        app.gpu.samples.append(("throttle_bits", START_NS + t_ns, POWER_CAP * (shown < FULL_MHZ)))
    return node, steps
