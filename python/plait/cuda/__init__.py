"""The counterpart of torch.cuda, as far as NVTX goes. It needs no GPU."""

from plait.cuda import nvtx

__all__ = ["nvtx"]
