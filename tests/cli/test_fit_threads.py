"""A host's GPUs are fitted on several threads, which changes no result."""

import os
import random
import re

import generated
import pytest

GPUS = 3
DEBUG = {"ERGTRACE_LOG": "debug"}


def write_job(erg, seconds):
    """The GPUs share their kernels' names, but not their powers. Their windows end at different
    times, and each keeps meeting new regions and shapes."""
    recorder = generated.Recorder()
    recorder.package()
    for index in range(GPUS):
        draw = random.Random(index)
        gpu = recorder.gpu(index)
        gpu.samples += [
            ("sm_mhz", generated.START_NS + generated.to_ns(i / 10), draw.choice((1755, 1980)))
            for i in range(round(10 * seconds))
        ]
        process = recorder.process(gpu)
        process.sleep(0.2 + index * seconds / 10)
        while process.now_ns < generated.to_ns(seconds):
            phase = process.now_ns * 4 // generated.to_ns(seconds)
            with process.region(f"phase{phase}"):
                for kernel in draw.sample(range(4), 3):
                    watts = 200 + 90 * kernel + 20 * index + 10 * phase
                    process.launch(f"k{kernel}", draw.uniform(0.01, 0.08), watts, blocks=phase + 1)
                process.sleep(draw.uniform(0, 0.05))
        process.sleep(0.2)
    return generated.write(erg, recorder)


def threads_of(stderr):
    return {int(count) for count in re.findall(f"GPUs in use {GPUS}, threads (\\d+)", stderr)}


def test_results_are_the_same_on_any_number_of_threads(erg):
    name = write_job(erg, seconds=36)
    results = set()
    for threads in 1, GPUS:
        env = DEBUG | {"ERGTRACE_THREADS": str(threads)}
        outputs = []
        for view in "kernel", "region":
            words = ("--by", view, "--format", "json", "--write-fit", "fit.csv")
            done = erg.run("report", name, *words, env=env)
            assert threads_of(done.stderr) == {threads}
            outputs += [done.stdout, (erg.folder / "fit.csv").read_text()]
        results.add(tuple(outputs))
    assert len(results) == 1
    assert all(f"gpu{index}," in outputs[-1] for index in range(GPUS))
    assert erg.report(name).adds_up()


@pytest.mark.parametrize("cores", [1, 2])
def test_threads_are_as_many_as_the_allowed_cores(erg, cores):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    done = erg.run(
        "report",
        write_job(erg, seconds=1),
        env=DEBUG | {"ERGTRACE_THREADS": ""},
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    assert threads_of(done.stderr) == {len(allowed)}


def test_no_more_threads_start_than_there_is_work_for(erg):
    done = erg.run("report", write_job(erg, seconds=1), env=DEBUG | {"ERGTRACE_THREADS": "1000"})
    assert threads_of(done.stderr) == {GPUS}


@pytest.mark.parametrize("value", ["0", "2x"])
def test_a_bad_number_of_threads_gives_a_warning(erg, value):
    done = erg.run("report", write_job(erg, seconds=1), env={"ERGTRACE_THREADS": value})
    assert f"ERGTRACE_THREADS is '{value}'" in done.stderr
    assert "k0" in done.stdout
