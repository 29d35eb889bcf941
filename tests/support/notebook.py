"""A real Jupyter kernel."""

import os
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from jupyter_client import KernelManager


@contextmanager
def kernel():
    """Gives a function that runs a cell, and returns its outputs by their type."""

    def run(cell):
        outputs = {}

        def take(message):
            content = message["content"]
            outputs[message["msg_type"]] = content.get("data", content)

        outputs["status"] = client.execute_interactive(cell, output_hook=take, timeout=120)["content"][
            "status"
        ]
        return outputs

    with TemporaryDirectory() as folder:
        manager = KernelManager(
            transport="ipc", ip=f"{folder}/kernel", connection_file=f"{folder}/kernel.json"
        )
        manager.start_kernel(env={**os.environ, "IPYTHONDIR": folder})
        client = manager.client()
        try:
            client.start_channels()
            client.wait_for_ready(timeout=120)
            yield run
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
