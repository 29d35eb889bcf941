"""Bundle the viewer's styles and scripts into the head of one HTML page.

Usage: bundle_page.py OUTPUT FILE...

The build puts the output into the executable, and `plait export --format html` appends a result's data to it.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from urllib.parse import quote

HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; \
style-src 'unsafe-inline'; script-src 'unsafe-inline' data:">
<meta name="viewport" content="width=device-width">
<title>plait</title>
"""

# Every printable character but those that would end the URL, or the JSON string or element around it.
UNESCAPED = "".join(chr(code) for code in range(32, 127) if chr(code) not in '"\\%<#?')


def module_url(source: str) -> str:
    """A module at a data URL cannot import by a relative path, so it uses the names of the import map."""
    source = re.sub(r'(?<=from ")\./', "", source)
    return "data:text/javascript," + quote(source, safe=UNESCAPED)


def bundle(paths: list[Path]) -> str:
    texts = {path.name: path.read_text(encoding="utf-8") for path in sorted(paths)}
    styles = [f"<style>\n{text}</style>\n" for name, text in texts.items() if name.endswith(".css")]
    modules = {name: module_url(text) for name, text in texts.items() if name.endswith(".js")}
    import_map = f'<script type="importmap">{json.dumps({"imports": modules})}</script>\n'
    # A module runs once the whole page is parsed, so it finds the data that follows.
    start = '<script type="module">import "main.js";</script>\n'
    return "".join([HEAD, *styles, import_map, start])


if __name__ == "__main__":
    output, *inputs = map(Path, sys.argv[1:])
    output.write_text(bundle(inputs), encoding="utf-8")
