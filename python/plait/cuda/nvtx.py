"""The API of torch.cuda.nvtx and tensorplay.cuda.nvtx."""

from plait._annotate import cuda as _cuda

__all__ = ["mark", "range", "range_end", "range_pop", "range_push", "range_start"]

mark = _cuda.mark
range = _cuda.range
range_end = _cuda.range_end
range_pop = _cuda.range_pop
range_push = _cuda.range_push
range_start = _cuda.range_start
