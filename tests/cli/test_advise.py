"""`ergtrace advise` and `report --by family`, on generated recordings with planted waste."""

import csv
import io
import json

import pytest
from generated import Recorder, write

IDLE_W = 100
# As cuBLAS, cuDNN and PyTorch name their kernels, without the parameters.
PRODUCT = "nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_TNT"
UNALIGNED = "cutlass::Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1>"
ALIGNED_TF32 = "cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x256_32x3_tn_align4>"
FP32 = "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize256x64x8_ffma_aligna4_alignc4_execute_kernel"
SKINNY = "nvjet_sm90_tst_64x8_64x16_2x1_v_bz_splitK_TNT"
TO_NHWC = "cudnn::engines_precompiled::nchwToNhwcKernel<__nv_bfloat16, __nv_bfloat16, float>"
ELEMENTWISE = "at::native::vectorized_elementwise_kernel<4, at::native::{}<float> >"
ADD, MUL = ELEMENTWISE.format("CUDAFunctor_add"), ELEMENTWISE.format("MulFunctor")
CAST = "at::native::unrolled_elementwise_kernel<at::native::direct_copy_kernel_cuda>"
FOREACH = "at::native::multi_tensor_apply_kernel<TensorListMetadata<{}> >"


def record(erg, step, steps=40, before_s=0.2, after_s=0.2, **gpu):
    node = Recorder()
    app = node.process(node.gpu(watts=IDLE_W, **gpu))
    app.sleep(before_s)
    for _ in range(steps):
        step(app)
    app.sleep(after_s)
    write(erg, node)
    return node


def findings(erg, *words):
    data = json.loads(erg.run("advise", "--format", "json", *words).stdout)
    for row in data["findings"]:
        assert 0 <= row["saving_low_joules"] <= row["saving_high_joules"] <= row["joules"]
    return {row["name"]: row for row in data["findings"]}


def product(app, **keywords):
    app.launch(PRODUCT, 0.02, 500, **keywords)


def test_a_tuned_program_gets_no_advice(erg):
    def step(app):
        product(app)
        app.launch("triton_poi_fused_add_mul_0", 0.01, 400)
        app.launch("triton_red_fused_sum_1", 0.01, 400)
        app.launch(ADD, 0.01, 400)
        for aligned in ("c1688gemm_64x64_16x4_nn_align2", "s1688bf16gemm_64x64_16x6_tn_align4"):
            app.launch(f"cutlass::Kernel2<cutlass_80_tensorop_{aligned}>", 0.02, 500)

    record(erg, step)
    assert findings(erg) == {}
    assert "No rule found a saving" in erg.run("advise").stdout


@pytest.mark.parametrize(
    ("kernels", "finding"),
    [
        ([UNALIGNED], "unaligned-products"),
        ([FP32], "fp32-products"),
        ([ALIGNED_TF32], "tf32-products"),
        ([TO_NHWC], "layout-conversions"),
        ([CAST], "device-copies"),
        ([SKINNY], "small-batches"),
        ([ADD, MUL, CAST, MUL], "elementwise-chains"),
        ([FOREACH.format(i) for i in range(4)], "unfused-optimizer"),
    ],
)
def test_a_rule_finds_its_kernels_and_no_other_rule_does(erg, kernels, finding):
    def step(app):
        product(app)
        for name in kernels:
            app.launch(name, 0.04 / len(kernels), 400)

    record(erg, step)
    found = findings(erg)
    assert list(found) == [finding]
    assert found[finding]["joules"] == pytest.approx(40 * 0.04 * 400, rel=0.08)


@pytest.mark.parametrize(
    ("product_s", "dtype", "shrinks"),
    [
        (0.04, "float", True),
        (0.008, "float", False),
        (0.04, "double", False),
        (0.04, "long", False),
    ],
)
def test_16_bit_products_may_also_halve_the_tensors_around_them(erg, product_s, dtype, shrinks):
    def step(app):
        app.launch(ALIGNED_TF32, product_s, 400)
        app.launch(ADD.replace("float", dtype), 0.04, 400)

    record(erg, step)
    found = findings(erg)["tf32-products"]
    assert ("may shrink too" in found["evidence"]) == shrinks
    high_j = 40 * 400 * (0.7 * product_s + 0.5 * 0.04 * shrinks)
    assert high_j * 0.95 < found["saving_high_joules"] < high_j * 1.3


def test_a_gpu_without_tf32_is_not_told_to_use_it(erg):
    record(erg, lambda app: app.launch(FP32, 0.05, 250), model="Tesla V100-SXM2-32GB")
    assert findings(erg) == {}


def test_a_chain_is_named_with_its_line_and_does_not_cross_streams(erg):
    def step(app):
        product(app)
        for name in (MUL, ADD, CAST):
            app.launch(name, 0.01, 400, callpath=("main", "gelu"))

    record(erg, step)
    chains = findings(erg)["elementwise-chains"]
    assert "mul, add, copy." in chains["evidence"]
    assert "app.py:1 (gelu)" in chains["evidence"]
    assert "torch.compile" in chains["remedy"]
    assert chains["saving_low_joules"] < 2 / 3 * chains["joules"] < chains["saving_high_joules"]

    def two_streams(app):
        for stream, name in enumerate((MUL, ADD)):
            app.launch(name, 0.01, 400, stream=stream)
        for stream in range(2):
            product(app, stream=stream)

    record(erg, two_streams)
    assert findings(erg) == {}


def test_a_native_line_is_named_where_its_program_is_missing(erg):
    module = "00ff\t/elsewhere/solver"

    def step(app):
        product(app)
        for name in (MUL, ADD, CAST):
            app.launch(name, 0.01, 400, callpath=f"={module}\n1+40\n")

    node = record(erg, step)
    assert "due to" not in findings(erg)["elementwise-chains"]["evidence"]
    node.fact("symbol", module=module, address=0x40, frames="7\trelax\t/src/solver.c\n")
    write(erg, node)
    assert "solver.c:7 (relax)" in findings(erg)["elementwise-chains"]["evidence"]


def launch_bound(app, **keywords):
    for _ in range(50):
        app.launch("solve", 100e-6, 300, **keywords)
        app.sleep(300e-6)


def loading(app):
    with app.region("load"):
        app.sleep(0.015)
    app.launch("[memcpy HtoD]", 20e-6, 150, kind="copy")
    product(app)


def synchronising(app):
    product(app)
    app.launch("[memcpy DtoH]", 5e-6, kind="copy", callpath=("main", "log_loss"))
    app.sleep(0.015)


def logging(app):
    product(app)
    with app.region("log"):
        app.sleep(0.015)


@pytest.mark.parametrize(
    ("step", "finding", "blamed"),
    [
        (launch_bound, "launch-waits", "record with --callpaths"),
        (lambda app: launch_bound(app, in_graph=True), "host-code", "--cpu-sampling"),
        (loading, "data-loading", "100% is due to the region load"),
        (synchronising, "synchronisation", "app.py:1 (log_loss)"),
        (logging, "host-code", "100% is due to the region log"),
    ],
)
def test_a_wait_gets_its_cause_and_its_host_code(erg, step, finding, blamed):
    record(erg, step, steps=100)
    found = findings(erg)
    assert list(found) == [finding]
    assert found[finding]["saving_high_joules"] == pytest.approx(100 * 0.015 * IDLE_W, rel=0.1)
    assert blamed in found[finding]["evidence"]


def test_the_holds_of_replay_are_no_waits(erg):
    def step(app):
        product(app)
        with app.hold():
            app.sleep(0.03)

    record(erg, step)
    assert findings(erg) == {}


def test_copies_count_only_where_no_kernel_hides_them(erg):
    def step(app, hidden):
        app.launch(PRODUCT, 0.2, 500, wait=not hidden)
        app.launch("[memcpy HtoD]", 0.199, kind="copy", stream=1)
        app.sleep(0.001 - 5e-6 if hidden else 0)

    record(erg, lambda app: step(app, False), steps=10)
    assert findings(erg)["host-copies"]["joules"] == pytest.approx(10 * 0.199 * IDLE_W, rel=0.15)
    record(erg, lambda app: step(app, True), steps=10)
    assert findings(erg) == {}


def test_the_start_up_and_an_idle_context_are_no_part_of_the_work(erg):
    node = Recorder()
    app = node.process(node.gpu(watts=IDLE_W))
    app.sleep(4)
    for _ in range(20):  # loads weights
        app.launch("[memcpy HtoD]", 0.001, kind="copy")
        app.sleep(0.199)
    product(app, count=100)
    app.sleep(12)
    write(erg, node)
    found = findings(erg)
    assert list(found) == ["idle-context", "start-up"]
    assert found["start-up"]["joules"] == pytest.approx(8 * IDLE_W, rel=0.02)
    assert found["idle-context"]["joules"] == pytest.approx(12 * IDLE_W, rel=0.02)
    assert found["start-up"]["saving_high_percent"] is None
    data = json.loads(erg.run("advise", "--format", "json").stdout)
    assert data["work_joules"] == pytest.approx(2 * 500, rel=0.02)
    assert findings(erg, "--since", "7.5s", "--until", "10.5s") == {}


def test_the_time_that_a_program_takes_to_exit_is_no_pause(erg):
    record(erg, product, after_s=3)
    assert findings(erg) == {}


def test_a_checkpoint_before_a_batch_is_not_data_loading(erg):
    def epoch(app):
        for _ in range(50):
            app.launch("[memcpy HtoD]", 20e-6, kind="copy")
            product(app)
        app.sleep(3)

    record(erg, epoch, steps=3)
    assert list(findings(erg)) == ["idle-context"]


def test_a_pause_before_a_new_phase_is_not_the_start_up(erg):
    def run(app):
        product(app, count=150)
        app.sleep(10)
        app.launch("evaluate", 0.5, 400)

    record(erg, run, steps=1)
    assert list(findings(erg)) == ["idle-context"]


def test_untraced_time_is_not_the_start_up(erg):
    node = Recorder()
    gpu = node.gpu(watts=IDLE_W)
    app = node.process(gpu)
    node.fact("tracing", process=0, on=False)
    gpu.load(0, 10, 500)
    app.sleep(10)
    node.fact("tracing", 10, process=0, on=True)
    product(app, count=100)
    write(erg, node)
    assert findings(erg) == {}


def late_process(node, gpu, **starts_s):
    """A process whose facts of these kinds come so many seconds into the run."""
    first = len(node.facts)
    app = node.process(gpu)
    for fact in node.facts[first:]:
        fact["t_ns"] += starts_s.get(fact["fact"], 0) * 10**9
    return app


def test_a_delayed_trace_does_not_show_when_the_work_began(erg):
    node = Recorder()
    app = late_process(node, node.gpu(watts=IDLE_W), context=12, tracing=25)
    app.sleep(25)
    product(app, count=100)
    write(erg, node)
    assert findings(erg) == {}


def test_the_imports_of_a_later_process_are_not_data_loading(erg):
    node = Recorder()
    gpu = node.gpu(watts=IDLE_W)
    product(node.process(gpu), count=150)
    node.fact("context", 3, process=0, ordinal=0, open=False)
    later = late_process(node, gpu, process=3, context=15, tracing=15)
    later.sleep(15)
    later.launch("[memcpy HtoD]", 0.001, kind="copy")
    product(later, count=150)
    write(erg, node)
    assert findings(erg) == {}


def test_the_start_up_includes_the_time_before_cuda_and_its_tracing_begin(erg):
    node = Recorder()
    app = late_process(node, node.gpu(watts=IDLE_W), context=10, tracing=10)
    app.sleep(12)
    product(app, count=100)
    write(erg, node)
    start_up = findings(erg)["start-up"]
    assert start_up["joules"] == pytest.approx(12 * IDLE_W, rel=0.02)
    assert "after 12.0 s" in start_up["evidence"]


def test_a_gpu_that_is_held_and_never_used_is_an_idle_context(erg):
    node = Recorder()
    product(node.process(node.gpu(0)), count=150)
    node.process(node.gpu(1, watts=IDLE_W)).sleep(3)
    write(erg, node)
    assert findings(erg)["idle-context"]["joules"] == pytest.approx(3 * IDLE_W, rel=0.05)


def test_kernels_that_fill_the_gpu_together_are_not_small(erg):
    def step(app, streams):
        for stream in range(streams):
            app.launch("solve", 0.02, 220, stream=stream, blocks=60, wait=stream == streams - 1)

    record(erg, lambda app: step(app, 1))
    assert list(findings(erg)) == ["small-batches"]
    record(erg, lambda app: step(app, 4))
    assert findings(erg) == {}


def test_ranks_that_wait_name_the_busiest(erg):
    nodes = [Recorder(host=f"node{rank}", rank=rank) for rank in range(3)]
    for rank, node in enumerate(nodes):
        app = node.process(node.gpu(watts=IDLE_W, id=f"GPU-{rank}"))
        app.sleep(0.2)
        for _ in range(30):
            product(app, count=4 if rank == 1 else 2)
            app.launch("ncclDevKernel_AllReduce_Sum_f32", 0.001 if rank == 1 else 0.041, 150)
        app.sleep(0.2)
    write(erg, *nodes)
    (found,) = findings(erg).values()
    assert found["evidence"].startswith("Rank 1 on node1 computed 50% longer")
    assert found["joules"] == pytest.approx(2 * 30 * 0.04 * 150, rel=0.15)


def test_throttling_is_found(erg):
    node = Recorder()
    gpu = node.gpu(watts=IDLE_W)
    gpu.conditions = {"throttle_bits": 4, "sm_mhz": 1500}
    app = node.process(gpu)
    app.launch(PRODUCT, 0.02, 700, count=100)
    write(erg, node)
    assert "1500 MHz" in findings(erg)["throttling"]["evidence"]


def test_formats_rank_alike_and_names_stay_text(erg):
    def step(app):
        app.launch(UNALIGNED + "\x1b[2J,\n", 0.04, 500)
        app.launch(TO_NHWC, 0.01, 400)
        with app.region("\x1b[2J"):
            app.sleep(0.02)

    record(erg, step)
    rows = list(csv.DictReader(io.StringIO(erg.run("advise", "--format", "csv").stdout)))
    first = ["name", "joules", "saving_low_joules", "saving_high_joules", "evidence", "remedy"]
    assert list(rows[0])[:6] == first
    ranked = ["unaligned-products", "layout-conversions", "host-code"]
    assert [row["name"] for row in rows] == list(findings(erg)) == ranked
    text = erg.run("advise").stdout
    assert f"1. {rows[0]['title']}" in text
    assert "\x1b" not in text
    assert "(2 more)" in erg.run("advise", "-n", "1").stdout


def test_a_run_without_measured_launches_is_refused(erg):
    node = Recorder(seconds=1)
    node.process(node.gpu())
    write(erg, node)
    assert "nothing to advise on" in erg.run("advise", status=1).stderr


def test_launch_groups_are_not_taken_for_a_tuned_program(erg):
    record(erg, lambda app: app.launch("[kernels]", 0.05, 400))
    assert "without --regions-only" in " ".join(erg.run("advise").stdout.split())


def test_the_summary_of_record_shows_the_top_advice(fake):
    said = fake.record(f"device 0 launch {UNALIGNED[17:-1]}@500 30 10000 sync").stderr
    assert "Pad the sizes of unaligned matrix products" in said
    assert "ergtrace advise ergtrace.erg" in said


FAMILIES = {
    "matrix products": [PRODUCT, UNALIGNED, "Cijk_Ailk_Bljk_HHS_BH", "gemm_fusion_dot_53"],
    "convolutions": ["sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc"],
    "attention": ["cudnn_generated_fort_native_sdpa_sm90_flash_bprop_wgmma_f16", "fmha_cutlassF"],
    "elementwise": [
        ADD,
        "triton_poi_fused__scaled_dot_product_cudnn_attention_bmm",
        "flashinfer::activation::act_and_mul_kernel",
        "cupy_add__f",
    ],
    "normalisation": ["at::native::vectorized_layer_norm_kernel<float>", "vllm::rms_norm_kernel"],
    "copies and layout": [
        CAST,
        TO_NHWC,
        "vllm::reshape_and_cache_flash_kernel",
        "loop_transpose_fusion_5",
    ],
    "communication": ["ncclDevKernel_AllGather_RING_LL"],
    "random numbers": ["at::native::distribution_elementwise_grid_stride_kernel<normal_kernel>"],
    "other": ["fast_hadamard_transform_kernel", "diffuse", "solve(cublasGemvParams)"],
}


def test_families_sum_their_kernels(erg):
    def step(app):
        for names in FAMILIES.values():
            for name in names:
                app.launch(name, 0.02, 200 + 10 * len(name) % 300)

    record(erg, step, steps=5)
    families, kernels = erg.report("--by", "family"), erg.report()
    assert families.adds_up()
    for family, names in FAMILIES.items():
        row = families[family]
        assert (row["kernels"], row["calls"]) == (len(names), 5 * len(names))
        assert row["joules"] == pytest.approx(sum(kernels[name]["joules"] for name in names))
        assert {kernels[name]["family"] for name in names} == {family}
        assert row["joules_low"] < row["joules"] < row["joules_high"]
