"""Runs two different queries in turn on the engine that is named, and prints the CPU time of each line."""

import json
import os
import sys
import time

# No engine may look for a GPU or report to its makers, and NumPy's threads must not spin meanwhile.
os.environ.update(JAX_PLATFORMS="cpu", ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")
os.environ.update(POLARS_MAX_THREADS="4", RAYON_NUM_THREADS="4")

import numpy as np

ROWS = 1_000_000
chance = np.random.default_rng(0)


def make_table():
    return {"key": chance.integers(0, 50_000, ROWS), "value": chance.random(ROWS)}


def polars():
    import polars as pl

    frame = pl.LazyFrame(make_table())
    return frame.group_by("key").agg(pl.col("value").median()).collect, frame.sort("value").collect


def duckdb():
    import duckdb

    database = duckdb.connect(config={"threads": 4})
    database.execute(f"create table t as select range % 50000 as key, random() as value from range({ROWS})")
    return (
        lambda: database.execute(
            "select sum(m) from (select median(value) m from t group by key)"
        ).fetchall(),
        lambda: database.execute("select max(md5(key::text)) from t").fetchall(),
    )


def arrow():
    import pyarrow as pa

    pa.set_cpu_count(4)
    table = pa.Table.from_batches(pa.table(make_table()).to_batches(20_000))
    keys = pa.table({"key": np.arange(50_000)})
    return lambda: table.group_by("key").aggregate([("value", "stddev")]), lambda: table.join(keys, "key")


def jax():
    import jax

    matrix = jax.numpy.asarray(chance.random((900, 900), dtype=np.float32))
    product, order = jax.jit(lambda x: jax.numpy.tanh(x @ x) @ x), jax.jit(lambda x: jax.numpy.sort(x[:200]))
    return lambda: product(matrix).block_until_ready(), lambda: order(matrix).block_until_ready()


def onnxruntime():
    import onnxruntime
    from onnx import TensorProto, helper

    def load(count):
        nodes = [helper.make_node("MatMul", [f"x{i}", "x0"], [f"x{i + 1}"]) for i in range(count)]
        ends = [[helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [800, 800])] for i in (0, count)]
        graph = helper.make_graph(nodes, "powers", *ends)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 2
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return lambda: session.run(None, inputs)

    inputs = {"x0": np.eye(800, dtype=np.float32)}
    return load(4), load(8)


def tokenizers():
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = [f"w{i}" for i in range(1000)]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    encode = tokenizer.compile().encode_batch
    long_texts, short_texts = [" ".join(words)] * 1000, [" ".join(words[:100])] * 5000
    return lambda: encode(long_texts), lambda: encode(short_texts)


def first(query):
    query()


def second(query):
    query()


queries = dict(zip((first, second), globals()[sys.argv[1]]()))
used = {"first": 0.0, "second": 0.0}
for query in queries.values():
    query()
while sum(used.values()) < 1.5:
    for function, query in queries.items():
        start = time.process_time()
        function(query)
        used[function.__name__] += time.process_time() - start
print(json.dumps(used))
