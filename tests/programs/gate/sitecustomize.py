"""Holds an interpreter back until a line comes on stdin, so that plait can attach first."""

import ctypes
import os

if os.environ.pop("HOLD_AT_GATE", None):
    set_ptracer, anyone = 0x59616D61, ctypes.c_ulong(-1)  # for Yama
    ctypes.CDLL(None).prctl(set_ptracer, anyone, 0, 0, 0)
    os.write(1, b"\n")
    os.read(0, 1)
