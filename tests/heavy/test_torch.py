"""`make test-torch`: PyTorch on the CPU, whose kernels have no CFI or are generated at run time."""

import os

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
    assert result.cpu("range=multiply*", "function=*gemm*") > 0.95 * result.cpu("function=*gemm*") > 0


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
    result = record(f"""
        import time, torch
        def decode(): {work}
        class Slow(torch.utils.data.Dataset):
            def __len__(self): return 400
            def __getitem__(self, index):
                decode()
                return torch.zeros(8)
        def train():
            for batch in torch.utils.data.DataLoader(Slow(), batch_size=8, num_workers=2): batch.sum()
        train()
    """)
    (finding,) = [row for row in result.rows("summary") if row["code"] == "waits_for_workers"]
    first = result.rows("waits")[0]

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
