"""Which code is the user's own, which package it is in, and what its module is called."""

import json
import shutil
import sqlite3
import sys
import sysconfig
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from support import interpreters
from support.plait import PROGRAMS, ROOT, Recording, names, plait
from support.viewer import serving

SITE = Path("env/lib/python3.99/site-packages")
EXTENSION = f"kernel{sysconfig.get_config_var('EXT_SUFFIX')}"
CONSOLE_SCRIPT = """
    import re
    import sys
    from shop import main
    if __name__ == '__main__':
        sys.argv[0] = re.sub(r'(-script\\.pyw|\\.exe)?$', '', sys.argv[0])
        sys.exit(main())
"""
SHOP = """
    import json, time

    def repeat(function, *arguments):
        end = time.thread_time() + 0.15
        while time.thread_time() < end:
            function(*arguments)

    def price():
        sum(range(50_000))

    def main():
        from shop.fast import kernel
        repeat(price)
        repeat(kernel.count, 500_000)
        repeat(json.dumps, list(range(5000)))
"""


def write(path, text=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def extension(build):
    return build.library("kernel_module.c", f"-I{sysconfig.get_path('include')}", name="kernel.so")


def own(result, field, *options):
    """That field of all functions that count as the user's."""
    rows = result.rows("hotspots", "--frames=user", *options)
    return {row[field] for row in rows if row["kind"] != "marker"}


def your_lines(result, *options):
    """The files' names."""
    rows = result.rows("summary", *options)
    return {row["title"].split(" is at ")[1].split(":")[0] for row in rows if row["code"] == "lines"}


def packages_by_module(result):
    rows = result.rows("hotspots", "--group-by=package,module")
    return {row["module"]: row["package"] for row in rows}


def record_shop(folder, *options):
    path = folder / f"shop{len(options)}.plait"
    environment = {"PYTHONPATH": str(folder / SITE)}
    plait("record", "-q", "-o", path, *options, sys.executable, folder / "shop", env=environment)
    return Recording(path)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, build):
    """A run of an installed application, through a console script that is in no environment's folder."""
    folder = tmp_path_factory.mktemp("installed")
    write(folder / SITE / "shop/__init__.py", SHOP)
    write(folder / SITE / "shop/fast/__init__.py")
    shutil.copy(extension(build), folder / SITE / "shop/fast" / EXTENSION)
    write(folder / "shop", CONSOLE_SCRIPT)
    return record_shop(folder)


def test_a_console_script_is_not_the_users(shop):
    assert own(shop, "function") == set() and your_lines(shop) == set()
    assert shop.cpu("package=[launcher]") >= shop.cpu("function=main") > 0.3


def test_python_and_native_frames_have_a_package(shop):
    packages = packages_by_module(shop)
    totals = {row["package"]: row["total"] for row in shop.rows("hotspots", "--group-by=package")}

    assert packages["shop.fast.kernel"] == "shop" and packages["json.encoder"] == "[stdlib]"
    assert totals["shop"] == pytest.approx(shop.cpu("package=shop"))
    assert shop.cpu("package=shop") + shop.cpu("package!=shop") == pytest.approx(shop.cpu())
    assert "package" not in shop.rows("hotspots")[0]
    assert "[stdlib]" in shop.text("top-down", "--group-by=package", "--limit=0")
    assert "[launcher];shop" in plait("export", shop.path, "--format=collapsed", "--group-by=package").stdout
    (frames,) = shop.stacks("function=price", frames="python", options=["--group-by=package"])
    assert [frame["package"] for frame in frames] == ["[launcher]", "shop"]


def test_an_extension_has_its_dotted_name_and_filters_also_take_its_files(shop):
    plait("merge", "-o", "merged.plait", shop.path)

    for result in shop, Recording(Path("merged.plait")):
        assert {row["module"] for row in result.rows("hotspots") if row["function"] == "count"} == {
            "shop.fast.kernel"
        }
        assert result.cpu(f"module={EXTENSION}") == result.cpu("module=shop.fast.kernel") > 0.05
        assert packages_by_module(result) == packages_by_module(shop)


@pytest.mark.parametrize("file", [EXTENSION, "kernel.so"])
def test_an_extension_is_the_same_in_a_result_that_names_it_by_its_file(shop, file):
    shutil.copy(shop.path, "by_file.plait")
    with closing(sqlite3.connect("by_file.plait")) as database, database:
        database.execute("UPDATE modules SET path = replace(path, ?, ?)", [EXTENSION, file])
        database.execute("UPDATE functions SET module = ? WHERE module = 'shop.fast.kernel'", [file])
    by_file = Recording(Path("by_file.plait"))

    for pair in (by_file.path, shop.path), (shop.path, by_file.path):
        rows = json.loads(plait("diff", *pair, "--by=function", "--limit=0", "--format=json").stdout)["rows"]
        (row,) = [row for row in rows if row["name"] == "count"]
        assert row["base"] == row["new"] > 0
    assert by_file.cpu("module=shop.fast.kernel") == by_file.cpu(f"module={file}") > 0
    assert by_file.cpu("module=kernel") == by_file.cpu("module=shop.fast") == 0


def test_sql_has_the_packages_of_reports(shop):
    def query(sql):
        rows = json.loads(plait("query", shop.path, sql, "--format=json").stdout)["rows"]
        return {row["package"]: row["cpu_s"] for row in rows if row["cpu_s"]}

    rows = shop.rows("hotspots", "--group-by=package")
    by_leaf = query("select package, sum(cpu_s) as cpu_s from samples group by 1")
    under = query("""
        select package, sum(cpu_s) as cpu_s from (select distinct stack, package from stacks)
        join (select stack, cpu_s from samples) using (stack) group by 1
    """)

    assert by_leaf == pytest.approx({row["package"]: row["self"] for row in rows if row["self"]})
    assert under == pytest.approx({row["package"]: row["total"] for row in rows if row["total"]})
    assert under["shop"] > 0


@pytest.mark.parametrize("pattern", ["shop", "sh?p", "site-packages/shop"])
def test_user_code_adds_a_package_as_a_result_is_read(shop, pattern):
    option = f"--user-code={pattern}"

    assert {"main", "price", "count"} <= own(shop, "function", option)
    assert {Path(file).name for file in own(shop, "file", option)} <= {"__init__.py", "kernel_module.c", ""}
    assert "__init__.py" in your_lines(shop, option)
    commands = [row["next_command"] for row in shop.rows("summary", option) if row["code"] == "lines"]
    assert all("--user-code" in command for command in commands)


def test_user_code_works_wherever_a_result_is_read(shop):
    assert own(shop, "module", "--user-code=shop.fast") == {"shop.fast.kernel"}
    chosen = ["--frames=user", "--user-code=shop"]
    assert "price (shop)" in plait("export", shop.path, "--format=collapsed", *chosen).stdout
    assert "price" in plait("diff", shop.path, shop.path, "--limit=0", "--format=csv", *chosen).stdout
    with serving(shop.path, "--read-only", "--user-code=shop") as server:
        rows = server.ask("views/hotspots", result=shop.path, frames="user")["rows"]
        assert "price" in names(rows) and "shop" in server.ask("views/about", result=shop.path)["packages"]


def test_user_code_is_kept_in_a_recording(shop):
    result = record_shop(shop.path.parent, "--user-code", "shop")

    assert own(result, "module") == {"shop", "shop.fast.kernel"}


def test_a_pattern_that_matches_nothing_is_said(shop):
    warnings = shop.report("hotspots", "--user-code=shoop")["warnings"]

    assert any(warning["code"] == "user_code" and "shoop" in warning["message"] for warning in warnings)
    assert "needs a package" in plait("report", shop.path, "--user-code=", status=2).stderr


def test_a_result_without_packages_gets_them_from_its_paths(shop):
    old = Recording(Path(shutil.copy(ROOT / "tests/formats/1.plait", ".")))
    packages = packages_by_module(old)
    assert (packages["work"], packages["threading"], packages["libc.so.6"]) == (
        "[user]",
        "[stdlib]",
        "[system]",
    )

    with closing(sqlite3.connect(shutil.copy(shop.path, "earlier.plait"))) as earlier, earlier:
        earlier.execute("UPDATE functions SET package = NULL")
        earlier.execute("UPDATE functions SET module = ? WHERE module = 'shop.fast.kernel'", [EXTENSION])
    assert packages_by_module(Recording(Path("earlier.plait")))[EXTENSION] == "shop"
    changes = json.loads(plait("diff", "earlier.plait", shop.path, "--by=function", "--format=json").stdout)
    (count,) = [row for row in changes["rows"] if row["name"] == "count"]
    assert count["base"] == count["new"]


def test_editable_installs_are_the_users_but_cpythons_headers_are_not(record, build):
    write("checkout/shop/__init__.py", SHOP + f"\n    __path__.append({str(SITE.absolute() / 'shop')!r})")
    write(SITE / "shop-1.0.dist-info/direct_url.json", json.dumps({"dir_info": {"editable": True}}))
    (SITE / "shop/fast").mkdir(parents=True)
    shutil.copy(extension(build), SITE / "shop/fast/kernel.so")
    write("env/pyvenv.cfg")
    command = write("env/bin/shop", "import shop\nshop.main()")
    result = record([sys.executable, command], env={"PYTHONPATH": "checkout"})

    assert own(result, "module") == {"shop", "shop.fast.kernel"}
    assert own(result, "package", "--group-by=package,function") == {"shop"}
    assert result.cpu("function=*Py_??CREF") > 0
    assert your_lines(result) == {"__init__.py", "kernel_module.c"}


def test_bundled_libraries_and_private_modules_belong_to_their_package(record, build):
    write(SITE / "sklearn/__init__.py")
    write(
        SITE / "scikit_learn-1.0.dist-info/RECORD", "scikit_learn.libs/libburn.so,,\nsklearn/__init__.py,,\n"
    )
    shutil.copy(PROGRAMS / "work.py", SITE / "_sklearn_work.py")
    library = shutil.copy(build.library("burn.c"), write(SITE / "scikit_learn.libs/libburn.so"))
    source = """
        import sys, _sklearn_work as work
        work.spin(0.1)
        work.load(sys.argv[1]).burn(work.seconds(0.1))
    """
    packages = packages_by_module(record(source, library, env={"PYTHONPATH": str(SITE)}))

    assert (packages["libburn.so"], packages["_sklearn_work"]) == ("sklearn", "sklearn")
    assert packages["program"] == "[user]"


def test_real_packages(record, libraries_python):
    source = """
        import numpy, pandas
        words = pandas.Series(numpy.arange(200_000), dtype=object)
        matrix = numpy.ones((700, 700))
        for _ in range(5):
            words.map(str)
            matrix @ matrix
    """
    result = record(source, python=libraries_python, env={"OPENBLAS_NUM_THREADS": "1"})
    packages = packages_by_module(result)

    assert packages["pandas._libs.lib"] == packages["pandas.core.series"] == "pandas"
    assert {package for module, package in packages.items() if "openblas" in module} == {"numpy"}
    assert own(result, "module") == {"program"}


def test_pytest_and_its_workers_are_not_the_users(record, script, libraries_python):
    test = script("import work\ndef test_it(): work.spin(0.3)", "test_it.py")
    pytest_script = Path(libraries_python).with_name("pytest")
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = record([pytest_script, "-q", "-p", "xdist.plugin", "-n1", test], env=environment)

    assert own(result, "module") == {"test_it", "work"}
    assert packages_by_module(result)["_pytest.main"] == "pytest"


def test_a_command_is_the_users_unless_it_only_starts_a_worker(record, script):
    script("import work\ndef job(): work.spin(0.1)", "jobs.py")
    command = """if True:
        import jobs, multiprocessing, os, subprocess, sys
        def typed():
            for _ in range(5_000_000): pass
        typed()
        if os.fork() == 0:
            typed()
            os._exit(0)
        os.wait()
        subprocess.run([sys.executable, "-uc", "from jobs import job; job()"])
        worker = multiprocessing.get_context("spawn").Process(target=jobs.job)
        worker.start()
        worker.join()
    """
    result = record([sys.executable, "-X", "utf8", "-c", command])

    assert {tuple(names(frames)) for frames in result.stacks("function=typed", frames="user")} == {
        ("<module>", "typed")
    }
    assert {names(frames)[0] for frames in result.stacks("function=job", frames="user")} == {"job"}
    assert any(row["title"].endswith("<string>:4, in typed") for row in result.rows("summary"))


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_generated_code_is_the_users_only_if_they_wrote_it(record, version):
    decorators = """
        def logged(function):
            scope = {"function": function}
            exec("def wrapper():\\n    total = sum(range(20_000))\\n    return function()", scope)
            return scope["wrapper"]
    """
    write(SITE / "decorators.py", decorators)
    write(f"cache/ab/cab{'q' * 49}.py", "def call(): sum(range(20_000))")
    source = f"""
        import collections, dataclasses, time
        from decorators import logged
        from cache.ab.cab{"q" * 49} import call

        @dataclasses.dataclass(frozen=True)
        class Price:
            amount: int

        class Order:
            def __init__(self): pass

        Point = collections.namedtuple("Point", "x")
        exec("def rule(): sum(range(20_000))")
        exec(compile("def step(): sum(range(20_000))", "<model 1>", "exec"))

        def repeat(function, *arguments):
            end = time.thread_time() + 0.15
            while time.thread_time() < end:
                for _ in range(200):
                    function(*arguments)

        repeat(Price, 1), repeat(Point, 1), repeat(logged(Order)), repeat(call), repeat(rule), repeat(step)
    """
    result = record(source, python=interpreters.find(version), env={"PYTHONPATH": str(SITE)})
    generated = {
        row["function"].split(".")[-1]
        for row in result.rows("hotspots", "--group-by=package,function")
        if row["package"] == "[generated]"
    }
    users = own(result, "function")

    assert {"<lambda>", "wrapper", "call"} <= generated
    assert {"repeat", "rule", "step"} <= users and not users & {"<lambda>", "wrapper", "call"}
    for frames in result.stacks("module=program", "function=*__init__", "function!=wrapper", frames="user"):
        assert names(frames)[-1] in ("<module>", "repeat")
