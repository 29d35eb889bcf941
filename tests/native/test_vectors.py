"""Which instructions the samples of native functions fall on."""

import pytest


@pytest.fixture
def compute(record, build):
    library = build.library("loops.c", "-O3")
    return lambda vector_s, scalar_s: record(f"""
        from work import load, seconds
        loops = load("{library}")
        loops.compute(seconds({vector_s}), seconds({scalar_s})), loops.count(seconds(0.2))
    """)


def test_vector_and_scalar_loops_are_told_apart(compute):
    result = compute(0.3, 0.3)
    rows = {row["function"]: row for row in result.rows("vectors")}
    vector, scalar, integer = rows["side_by_side"], rows["one_by_one"], rows["count_to"]
    (finding,) = [row for row in result.rows("summary") if row["code"] == "scalar_loop"]

    # A sample falls on the instruction after a slow one, which may only count or branch.
    assert vector["vector_loop"] > 0.9 * vector["self"] and vector["vector_share"] > 0.3
    assert vector["vector_share"] == pytest.approx(vector["vector"] / vector["self"], abs=1e-3)
    assert scalar["scalar_loop"] > 0.9 * scalar["self"] and scalar["scalar"] > 0.3 * scalar["self"]
    assert vector["scalar_loop"] == scalar["vector"] == scalar["vector_loop"] == 0
    assert integer["self"] > 0.1 and integer["vector"] == integer["scalar"] == integer["scalar_loop"] == 0
    assert "one_by_one" in finding["title"] and "report vectors" in finding["next_command"]


def test_a_vectorised_program_gets_no_finding(compute):
    assert "scalar_loop" not in [row["code"] for row in compute(0.3, 0).rows("summary")]
