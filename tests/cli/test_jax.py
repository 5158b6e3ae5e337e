"""XLA's ranges and graphs, with the titles that JAX 0.11 gives them."""

from contextlib import contextmanager

import pytest
from conftest import BUILD
from generated import MARK_BEGIN, MARK_END, Recorder, write

XLA = BUILD / "tests/xla"
MODULE = "XlaModule:#hlo_module=jit_f,program_id=7#"
XLA_STACK = 5


@contextmanager
def xla_range(app, title):
    app.mark(MARK_BEGIN, title, XLA_STACK)
    yield
    app.mark(MARK_END, "", XLA_STACK)


@contextmanager
def on_worker(app):
    app.pid += 1
    yield
    app.pid -= 1


@pytest.fixture
def app():
    node = Recorder()
    return node.process(node.gpu())


def thunk(name, instruction):
    return f"Thunk:#name=jit(f)/{name},hlo_op={instruction},unique_hlo_op_id=1#"


def regions(erg, app):
    app.sleep(0.2)
    write(erg, app.recorder)
    report = erg.report("--by", "region")
    assert report.adds_up()
    assert "matching" not in report.notes
    return report


def test_the_kernels_of_a_graph_get_the_scopes_that_added_them(fake):
    fake.run("record", XLA)
    report = fake.report("--by", "region")
    assert report.adds_up()
    operations = {row["path"]: row["calls"] for row in report.rows if row["kind"] == "operation"}
    assert operations == {
        "jit(f)/up": 15,
        "jit(f)/up/dot_general": 10,
        "jit(f)/up/add": 5,
        "jit(f)/down": 15,
        "jit(f)/down/dot_general": 10,
        "jit(f)/down/add": 5,
        "jit(f)/softmax": 5,
        "jit(f)/adam": 5,
        "jit(f)/sort": 5,
    }
    assert (report["jit(f)"]["calls"], report["jit(f)"]["launches"]) == (5, 50)
    kernels = fake.report()
    assert (kernels["fusion_2"]["operation"], kernels["copy_3"]["operation"]) == ("softmax", "")
    assert (kernels["nvjet"]["calls"], kernels["nvjet"]["operations"]) == (10, 2)
    assert "/dot_general +1\n" in fake.run("report").stdout

    fake.run("export", "--to", "csv", "-o", "tables")
    fake.run("import", "tables", "-o", "copy.erg")
    assert fake.report("copy.erg", "--by", "region").calls() == report.calls()


def test_a_driver_that_numbers_child_graphs_otherwise_gives_no_wrong_scopes(fake):
    fake.run("record", XLA, env={"FAKE_QUIRKS": "children-in-place"})
    report = fake.report("--by", "region")
    assert [row["path"] for row in report.rows if row["kind"] == "operation"] == ["jit(f)/sort"]
    assert report["jit(f)"]["launches"] == 50


def test_the_compiler_is_one_row_with_its_workers_and_trial_runs(erg, app):
    with app.region("warm-up"), xla_range(app, "XlaCompile:#module=jit_f#"):
        for i in range(50):
            with xla_range(app, f"XlaPass:#name=pass{i},module=jit_f,program_id=7#"):
                app.sleep(0.01)
        with on_worker(app):
            with xla_range(app, "XlaCompileBackend:#module=gemm_fusion_dot.1,program_id=8#"):
                app.sleep(0.5)
            trial = xla_range(app, "XlaModule:#hlo_module=gemm_fusion_dot.1#")
            with trial, xla_range(app, thunk("dot_general", "gemm_fusion_dot.1")):
                app.launch("gemm_fusion_dot_1", 1, watts=300)
    with app.region("XlaHelper"):
        app.sleep(0.1)
    report = regions(erg, app)
    assert report.calls() == {"warm-up": 1, "warm-up/XLA compilation": 1, "XlaHelper": 1}
    assert report["warm-up/XLA compilation"]["joules"] == pytest.approx(400, rel=0.02)


def test_titles_become_scopes(erg, app):
    prefixed = "XlaModule:#prefix=jit(<lambda>)/jit(main)/Net,hlo_module=jit__lambda,program_id=9#"
    for module, title in [
        (MODULE, thunk("jvp(a/b)/...qd,...kd->...qk/dot_general", "custom-call.1")),
        (MODULE, "Thunk:#name=jit(f)/deep/trunc"),
        (MODULE, "Thunk:#hlo_op=copy.1,unique_hlo_op_id=4#"),
        (prefixed, "Thunk:#name=head/add,hlo_op=fusion,unique_hlo_op_id=2#"),
        (prefixed, "Thunk:#name=,hlo_op=fusion.1,unique_hlo_op_id=3#"),
        (prefixed, "Thunk:#name=jit(<lambda>)/jit(main)/Net/head,hlo_op=fusion.2#"),
        ("XlaModule:#", "Thunk:#"),
    ]:
        with xla_range(app, module), xla_range(app, title):
            app.launch("kernel", 0.01)
    assert regions(erg, app).calls() == {
        "jit(f)": 3,
        "jit(f)/jvp(a/b)": 1,
        "jit(f)/jvp(a/b)/...qd,...kd->...qk": 1,
        "jit(f)/jvp(a/b)/...qd,...kd->...qk/dot_general": 1,
        "jit(f)/deep": 1,
        "jit(_lambda)": 3,
        "jit(_lambda)/Net": 3,
        "jit(_lambda)/Net/head": 2,
        "jit(_lambda)/Net/head/add": 1,
        "(unnamed)": 1,
    }


@pytest.mark.parametrize(
    ("kernels", "named"),
    [
        (["fusion_1", "nvjet", "fusion_1"], 3),
        (["fusion_1", "nvjet"], 0),
        (["fusion_1", "nvjet", "splitKreduce", "fusion_1"], 0),
        (["nvjet", "fusion_1", "fusion_1"], 0),
    ],
)
def test_without_annotations_a_graph_is_named_only_if_its_order_matches(erg, app, kernels, named):
    for step in range(4):
        with xla_range(app, MODULE):
            for operation in [("a", "fusion.1"), ("b", "custom-call"), ("c", "fusion.2")]:
                if step == 0:
                    with xla_range(app, thunk(*operation)):
                        app.sleep(0.001)
            with xla_range(app, "Thunk:#hlo_op=command_buffer_1#"):
                app.launch_graph(kernels, 0.01)
    scopes = {f"jit(f)/{scope}": named for scope in "abc" if named}
    assert regions(erg, app).calls() == {"jit(f)": 4} | scopes
