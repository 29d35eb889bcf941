"""For the programs that object_reader.c starts. It runs from Python 2.6."""

import ctypes
import json
import os


def address_of(name):
    try:
        return ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, name))
    except ValueError:
        return 0


def ready(answer):
    """Says where the interpreter's symbols are, and stands still with the GIL until it is killed."""
    words = [str(address_of(name)) for name in os.environ["SYMBOLS"].split()]
    os.write(1, (" ".join(words) + " " + json.dumps(answer) + "\n").encode())
    ctypes.PyDLL(None).sleep(120)
