"""Source text in a result is what Python itself read."""

import importlib.util

DECLARATIONS = [  # the head of a file, the codec that Python takes from it, and a word in that codec
    ("# coding: shift_jis\n", "shift_jis", "日本表\\n~〜"),
    ("# coding: ms_kanji\n", "cp932", "①\\n~"),
    ("# -*- coding: latin-1-unix -*-\n", "latin-1", "café"),
    ("# -*- coding: utf-8-dos -*-\n", "utf-8", "café"),
    ("# -*- coding: ISO_Latin_1 -*-\n", "latin-1", "café"),
    ("# coding: mac_roman\n", "mac_roman", "café"),
    ("# Decoding helpers, coding: , -*- coding: latin-1 -*-\n", "latin-1", "café"),
    ("#!/usr/bin/python\n# vim: set fileencoding=koi8_r :\n", "koi8_r", "привет"),
    (" \f\n\t# coding=1252\n", "cp1252", "5 €"),
    ("# coding: iso_8859_2_1987\n", "iso8859_2", "żółć"),
    ("# coding: euc_kr\n", "euc_kr", "한글"),
    ("import sys\n# coding: latin-1\n", "utf-8", "café"),
    ("#\n#\n# coding: latin-1\n", "utf-8", "café"),
    ("import sys  # coding: latin-1\n", "utf-8", "café"),
    ("# coding:\n# latin-1\n", "utf-8", "café"),
]


def test_each_declaration_means_what_it_does_to_python(record, tmp_path):
    texts = {}
    for number, (head, codec, word) in enumerate(DECLARATIONS):
        text = f'{head}def call(function):\n    function("{word}")\n'
        assert importlib.util.decode_source(text.encode(codec)) == text
        (tmp_path / f"encoded_{number}.py").write_bytes(text.encode(codec))
        texts[f"encoded_{number}.py"] = text
    # Each module calls the next, so one stack holds them all.
    result = record(f"""
        import work
        def descend(number):
            if number == {len(texts)}:
                return work.spin(0.2)
            __import__("encoded_%d" % number).call(lambda word: descend(number + 1))
        descend(0)
    """)

    for name, text in texts.items():
        assert [row["text"] for row in result.rows("source", "--file", name)] == text.split("\n")[:-1]
