"""Offers these classes under `nvtx._lib.lib`, the path that NVIDIA's documentation gives for them."""

from plait._annotate import Domain, DummyDomain, EventAttributes, RegisteredString, dummy_domain

__all__ = ["Domain", "DummyDomain", "EventAttributes", "NvtxWarning", "RegisteredString", "dummy_domain"]


class NvtxWarning(UserWarning):
    """For programs that filter it. plait never gives it, since a filter can make a warning raise."""
