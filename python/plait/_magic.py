"""`%%plait`, for IPython and Jupyter."""

from __future__ import annotations

import ast
import html
import linecache
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.display import publish_display_data

from plait.__main__ import find_executable
from plait._recording import Recording


def _write_cells(folder: Path) -> None:
    """Cells have no source files, so this writes copies in which `plait record` can find their lines."""
    for name, entry in list(linecache.cache.items()):
        if len(entry) == 4 and entry[1] is None and ("ipykernel" in name or name.startswith("<ipython")):
            (folder / Path(name).name).write_text("".join(entry[2]), "utf-8", "replace")


def _output_of(*arguments: str | Path) -> str:
    done = subprocess.run([find_executable(), *arguments], capture_output=True, encoding="utf-8")
    return done.stdout or done.stderr


def _show(result: Path) -> None:
    summary = _output_of("report", "summary", result)
    # Without a base of its own, the page's links would lead to the notebook.
    page = _output_of("export", result, "--format", "html", "-o", "-").replace(
        "<title>", '<base href="about:srcdoc"><title>', 1
    )
    markup = (
        f'<iframe title="plait" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
        'style="width: 100%; height: 640px; border: 1px solid #8884"></iframe>'
        f"<details><summary>The summary as text</summary><pre>{html.escape(summary)}</pre></details>"
    )
    publish_display_data({"text/plain": summary, "text/html": markup})  # type: ignore[no-untyped-call]


def register(shell: Any) -> None:
    def plait(line: str, cell: str) -> object:
        """Profiles the cell, and shows the report under it.

        It takes the options of `plait record`, as in `%%plait -a all`. With `-o FILE` the result is kept.
        """
        source = shell.transform_cell(cell)
        if shell.should_run_async(cell, transformed_cell=source):
            raise UsageError("%%plait cannot await; put the cell's code in `with plait.record():` instead")
        name = shell.compile.cache(source, shell.execution_count)
        tree = shell.transform_ast(shell.compile.ast_parse(source, name))
        last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        statements = shell.compile(tree, name, "exec")
        expression = shell.compile(ast.Expression(last) if last else "None", name, "eval")
        with tempfile.TemporaryDirectory(prefix="plait-") as folder:
            _write_cells(Path(folder))
            try:
                arguments = [f"--output={folder}/cell.plait", f"--search-dir={folder}", *shlex.split(line)]
                recording = Recording(arguments).__enter__()
            except ValueError as error:
                raise UsageError(str(error)) from None
            try:
                exec(statements, shell.user_global_ns, shell.user_ns)
                return eval(expression, shell.user_global_ns, shell.user_ns)
            finally:  # a cell that was interrupted for being slow has the most to show
                recording.__exit__()
                if recording.path:
                    _show(recording.path)

    shell.register_magic_function(plait, "cell")
