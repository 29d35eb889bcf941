"""Makes up secrets, and looks for them in all that a file holds. None of them has ever been valid."""

import gzip
import re
import sqlite3
import string
from contextlib import closing
from pathlib import Path

from support.plait import plait

LETTERS_AND_DIGITS = string.ascii_letters + string.digits
# A prefix, and the characters and the length of the rest.
TOKEN_SHAPES = [
    ("AK" + "IA", string.ascii_uppercase + string.digits, 16),
    ("AI" + "za", LETTERS_AND_DIGITS + "_-", 35),
    ("gh" + "p_", LETTERS_AND_DIGITS, 36),
    ("github" + "_pat_", LETTERS_AND_DIGITS + "_", 82),
    ("gl" + "pat-", LETTERS_AND_DIGITS, 20),
    ("hf" + "_", string.ascii_letters, 34),
    ("sk" + "-", LETTERS_AND_DIGITS, 48),
    ("sk" + "-proj-", LETTERS_AND_DIGITS + "_-", 100),
    ("sk" + "-ant-api03-", LETTERS_AND_DIGITS + "_-", 95),
    ("sk" + "_live_", LETTERS_AND_DIGITS, 24),
    ("xo" + "xb-", LETTERS_AND_DIGITS + "-", 50),
    ("ey" + "JFAKEFAKE.ey" + "JFAKEFAKE.", LETTERS_AND_DIGITS + "_-", 43),
]
EXPORT_FORMATS = ["html", "collapsed", "pprof", "perfetto", "chrome", "speedscope", "sqlite", "pstats"]


def fake_token(random):
    prefix, characters, length = random.choice(TOKEN_SHAPES)
    return prefix + "FAKEFAKE" + "".join(random.choices(characters, k=length - 8))


def fake_password(random, punctuation=""):
    return (
        "FAKE7" + "".join(random.choices(LETTERS_AND_DIGITS + punctuation, k=random.randint(3, 30))) + "FAKE"
    )


def column(path, sql):
    with closing(sqlite3.connect(path)) as result:
        return [value for (value,) in result.execute(sql)]


def source_in(result, name):
    """The lines of a file, as the result has them."""
    rows = result.rows("source", f"--file=*/{name}", "--limit=0")
    return {row["line"]: row["text"] for row in rows}


def fakes_in(path):
    """Searches the bytes, so free pages count too. A result's sources are packed, and come from its views."""
    data = Path(path).read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if str(path).endswith(".plait"):
        data += plait("export", path, "--format=html", "--keep-secrets").stdout.encode()
    return {found.decode() for found in re.findall(rb"FAKE-([a-z]+)-1", data)}
