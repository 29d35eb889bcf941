"""After plait.nvtx.install(), the modules that only NVIDIA's package has still work."""

import pytest

pytestmark = pytest.mark.usefixtures("package")


@pytest.mark.parametrize("before", ["", "import nvtx"])
@pytest.mark.parametrize("importing", ["import nvtx.writer as writer", "from nvtx import writer"])
def test_nvidias_writer_loads_beside_plaits_ranges(record, before, importing):
    result = record(f"""
        {before}
        import plait.nvtx
        plait.nvtx.install()
        {importing}
        import nvtx._dtype_validation, nvtx._lib.lib, nvtx._lib.writer, nvtx._metadata, nvtx.writer

        assert nvtx is plait.nvtx and nvtx._lib is plait.nvtx._lib and nvtx._lib.lib is plait.nvtx._lib.lib
        assert nvtx.writer is writer and writer.Session is nvtx._lib.writer.Session
        # It checks its arguments against the enumerations that the program has.
        assert nvtx._lib.writer.EventKind is nvtx.EventKind
        time = nvtx.numpy_dtype("int64", entry_kind=nvtx.EntryKind.COUNTER_TIMESTAMP)
        nvtx._lib.writer._validate_counter_layout(nvtx.numpy_dtype([("time", time), ("value", "int64")]))
        with nvtx.annotate("still plait's"): pass
    """)
    assert result.events("name") == ["still plait's"]


def test_a_module_that_neither_has_is_missing(record):
    result = record("""
        import plait.nvtx
        plait.nvtx.install()
        try:
            import nvtx.nothing
        except ModuleNotFoundError as error:
            print(error.name, hasattr(plait.nvtx, "nothing"))
    """)
    assert result.done.stdout == "nvtx.nothing False\n"
