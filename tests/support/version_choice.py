"""A test that is written for many Python versions runs on every third one, unless `--all-versions` is given.

Its name decides which third, so each version meets a third of those tests, and always the same ones.
`--other-versions` runs only what that leaves out.
"""

import re
import zlib
from collections import defaultdict

FEW = 4


def pytest_addoption(parser):
    parser.addoption(
        "--all-versions", action="store_true", help="run each test on every Python that it names"
    )
    parser.addoption("--other-versions", action="store_true", help="run only what --all-versions adds")


def pytest_configure(config):
    config.addinivalue_line("markers", "all_versions: always runs on every Python that it names")


def version_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    named = (parameters.get(name) for name in ("python", "package_python", "version"))
    return next((version for version in named if re.fullmatch(r"\d\.\d+t?|system", str(version))), None)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all-versions"):
        return
    versions = defaultdict(dict)  # of each test, with their places
    for item in items:
        if version_of(item) and not item.get_closest_marker("all_versions"):
            places = versions[item.function]
            places.setdefault(version_of(item), len(places))

    def runs_by_default(item):
        places = versions[item.function]
        turn = zlib.crc32(item.originalname.encode())
        return len(places) <= FEW or (places[version_of(item)] + turn) % 3 == 0

    def is_wanted(item):
        return runs_by_default(item) != config.getoption("--other-versions")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)
