"""`make test-torch`: PyTorch on the CPU, whose kernels have no CFI or are generated at run time."""

import json
import os
import subprocess
import sys

import pytest


def test_training_unwinds_to_the_root(record):
    result = record("""
        import time, torch
        from torch import nn
        transformer = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True), 3)
        convolutions = nn.Sequential(nn.Conv2d(16, 64, 3), nn.BatchNorm2d(64), nn.Conv2d(64, 64, 3))

        def train(model, batch):
            optimizer, end = torch.optim.Adam(model.parameters()), time.process_time() + 10
            while time.process_time() < end:
                model(batch).square().mean().backward()
                optimizer.step()
                optimizer.zero_grad()

        train(transformer, torch.randn(16, 128, 256))
        train(convolutions, torch.randn(16, 16, 64, 64))
    """)
    totals = result.totals
    unwound = 1 - (totals["unwind_failed_s"] + totals["unsampled_s"]) / totals["cpu_s"]
    print(f"\n{unwound:.2%} of {totals['cpu_s']:.1f} s has a stack unwound to its root")

    assert not any(totals["lost"].values())
    assert result.cpu("function=train", "module=libtorch_cpu.so") > 5
    assert unwound >= 0.99 or os.uname().machine != "x86_64"


def test_the_threads_of_autograd_work_under_the_line_that_calls_backward(record):
    result = record("""
        import threading, torch, work
        class Nested(torch.autograd.Function):
            @staticmethod
            def forward(context, tensor, depth):
                context.depth = depth
                return tensor.clone()
            @staticmethod
            def backward(context, gradient):
                if context.depth:
                    with torch.enable_grad(): differentiate(context.depth - 1)
                else:
                    assert threading.get_ident() != threading.main_thread().ident
                    work.spin(0.5)
                return gradient, None
        def differentiate(depth): Nested.apply(torch.ones(1, requires_grad=True), depth).sum().backward()

        # Beyond 60 nested calls of backward, the engine goes on in a thread of its own.
        def first(): differentiate(64)
        def second(): differentiate(64)
        first(), second()
    """)
    under_lines = [result.cpu("function=spin", f"function={name}") for name in ("first", "second")]

    assert min(under_lines) > 0
    assert sum(under_lines) >= 0.95 * result.cpu("function=spin")


def test_its_nvtx_module_works_after_install(record, package):
    result = record("""
        import plait.nvtx, time
        plait.nvtx.install()
        import torch

        matrix = torch.randn(1000, 1000)
        assert torch.cuda.nvtx.range_push("outer") == 0
        started = torch.cuda.nvtx.range_start("started")
        torch.cuda.nvtx.range_end(started)
        with torch.cuda.nvtx.range("multiply {}", 1000):
            torch.cuda.nvtx.mark("begun")
            for _ in range(100): matrix @ matrix
        assert torch.cuda.nvtx.range_pop() == 0
    """)
    assert result.events("name") == ["outer", "started", "multiply 1000", "begun"]
    # LLVM's OpenMP spins for 200 ms after the last product, when the range has ended.
    in_range = result.selected("range=multiply*", "function=*gemm*")["effective_s"]
    assert in_range > 0.95 * result.selected("function=*gemm*")["effective_s"] > 0


COMPILED = """
    import functools, json, torch
    from torch._dynamo.testing import CompileCounter
    from plait import cuda, nvtx

    @nvtx.annotate()
    def function(x, factor=2): return x.sin() * factor
    @nvtx.annotate()
    def generator(x): yield from (x + 1, x + 2)
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nvtx.annotate("layer")(torch.nn.ReLU())
        @nvtx.annotate()
        def forward(self, x): return self.layer(x) + self.offset
        @nvtx.annotate()
        @property
        def offset(self): return 3
    partial = nvtx.annotate()(functools.partial(torch.add, other=1))
    class Doubler:
        def __call__(self, x): return x * 2
    doubler = nvtx.annotate()(Doubler())
    cached = nvtx.annotate()(functools.cache(lambda: 5))
    alike = [nvtx.annotate()(eval(compile(f"lambda x: x + {i}", __file__, "eval"))) for i in range(12)]
    decorated = [function, lambda x: function(x + 1) + 1, lambda x: sum(generator(x)), Model(), Model().layer,
                 partial, doubler, lambda x: doubler(x), lambda x: x + cached(), *alike]

    def block(x):
        with nvtx.annotate("block"): return x + 1
    def pushed(x): return nvtx.push_range("pushed"), x + 1, nvtx.pop_range()
    def cuda_block(x):
        with cuda.nvtx.range("cuda block"): return x + 1
    def cuda_pushed(x): return cuda.nvtx.range_push("cuda pushed"), x + 1, cuda.nvtx.range_pop()

    def outcome(code, fullgraph):
        graphs = CompileCounter()
        try:
            compiled = torch.compile(code, backend=graphs, fullgraph=fullgraph)
            return str(compiled(torch.ones(2))), graphs.frame_count
        except torch._dynamo.exc.Unsupported:
            return "refused", 0

    outcomes = []
    for fullgraph in True, False:
        torch._dynamo.reset()
        every = [block, pushed, cuda_block, cuda_pushed, *decorated]
        outcomes.append([outcome(code, fullgraph) for code in every])
    function(torch.ones(2))
    nvtx.annotate("around")(torch.compile(lambda x: x + 1, backend="eager", fullgraph=True))(torch.ones(2))
    print(json.dumps(outcomes))
"""


def test_torch_compile_makes_the_same_graphs_with_and_without_a_tool(record, script, package):
    alone = subprocess.run([sys.executable, script(COMPILED)], capture_output=True, text=True, check=True)
    result = record(COMPILED)
    whole_graphs, _ = result.answer
    counts = {name: row["count"] for name, row in result.ranges().items()}

    assert result.answer == json.loads(alone.stdout)
    assert [graph_count for _, graph_count in whole_graphs[4:]] == [1] * 21
    assert counts == dict.fromkeys(["block", "pushed", "cuda block", "cuda pushed", "function", "around"], 1)
    assert "compiled_annotation" in dict(result.warnings)


def test_a_matrix_product_is_under_its_line_and_range_on_all_threads(record, package):
    result = record("""
        import torch
        from plait import nvtx
        torch.set_num_threads(2)
        matrix = torch.randn(1000, 1000)
        def multiply():
            for _ in range(200): matrix @ matrix
        with nvtx.annotate("multiply"): multiply()
    """)
    share = result.cpu("range=multiply", "function=multiply", "line=7") / result.cpu("during=multiply")
    print(f"\n{share:.2%} of all threads' CPU time is under the line and the range")
    assert share >= 0.95 and result.cpu("function=[parallel]") > 0.3 * result.cpu("during=multiply")


@pytest.mark.parametrize("work", ["sum(range(1_000_000))", "time.sleep(0.03)"])
def test_the_summary_names_what_a_data_loader_waits_for(record, work):
    """The batches are large, so waiting for them takes far longer than importing and handing them over."""
    result = record(f"""
        import time, torch
        def decode(): {work}
        class Slow(torch.utils.data.Dataset):
            def __len__(self): return 800
            def __getitem__(self, index):
                decode()
                return torch.zeros(8)
        def train():
            for batch in torch.utils.data.DataLoader(Slow(), batch_size=40, num_workers=2): batch.sum()
        train()
    """)
    (finding,) = [row for row in result.rows("summary") if row["code"] == "waits_for_workers"]
    # A worker's own sleep takes about as long as the wait for it, so either may come first.
    first = next(row for row in result.rows("waits") if row["wait_kind"] != "sleep")

    assert "in train" in finding["detail"] and "in decode" in finding["detail"]
    assert (first["function"], first["released_by"]) == ("train", "decode")


def test_emit_itt_gives_ranges_and_the_kernels_of_onednn_have_names(record):
    result = record("""
        import torch, work
        layers, batch = torch.nn.Conv2d(16, 64, 3), torch.randn(16, 16, 64, 64)
        def train():
            for _ in range(40):
                with torch.profiler.itt.range("step"): layers(batch).sum().backward()
        work.answer(torch.profiler.itt.is_available())
        if torch.profiler.itt.is_available():
            with torch.autograd.profiler.emit_itt(): train()
    """)
    if not result.answer:
        pytest.skip("this build of PyTorch has no ITT")
    counts = {(row["domain"], row["name"]): row["count"] for row in result.rows("ranges")}
    generated = result.cpu("kind=jit")

    assert counts["PyTorch", "step"] == counts["PyTorch", "aten::conv2d"] == 40
    assert counts["dnnl::primitive::execute", "convolution"] >= 80
    assert result.cpu("function=jit_*conv*", "range=step", "function!=[unwind failed]") > 0.2 * generated > 0
    assert result.cpu("function=[generated code]") == 0
    assert result.cpu("kind=jit", "function=train") > 0.99 * generated
