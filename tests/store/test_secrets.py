"""Passwords and tokens are masked before they reach a result, an export or a merge."""

import json
import random
import shlex
import sys
from pathlib import Path

import pytest
from support.attaching import running
from support.plait import ROOT, Recording, plait
from support.secrets import EXPORT_FORMATS, column, fake_password, fake_token, fakes_in, source_in

pytestmark = pytest.mark.usefixtures("package")

# Each FAKE-…-1 names the place that it is in. Those that are put together reach the result by one way only.
PROGRAM = """
    import os, subprocess, threading, time, work
    from plait import nvtx
    SECRET_KEY = "FAKE-source-1"
    def fake(place): return "FAKE" + f"-{place}-1"
    def given(name, place): return name + "=" + fake(place)
    subprocess.run(["sh", "-c", "sleep 0.05", "--api-key", fake("child")])
    thread = threading.Thread(target=work.spin, args=[0.05], name=given("poll token", "thread"))
    thread.start(), thread.join()
    with nvtx.annotate("GET /items?" + given("api_key", "range"), payload=[{"password": fake("payload")}]):
        work.spin(0.1)
    os.mkfifo(pipe := given("pipe,password", "path"))
    reader = os.open(pipe, os.O_RDWR)
    threading.Timer(0.3, os.write, [reader, b"x"]).start()
    os.read(reader, 1)
    os.unlink(pipe)
"""
ARGUMENTS = ["--password=FAKE-option-1", "--db", "postgres://app:FAKE-url-1@db/app", "--epochs", "3"]
PLACES = {"source", "child", "thread", "range", "payload", "path", "option", "url"}


def test_a_result_holds_no_secret_and_counts_them(record):
    result = record(PROGRAM, *ARGUMENTS)
    (command,) = column(result.path, "SELECT value FROM meta WHERE key = 'command'")

    assert fakes_in(result.path) == set()
    assert result.totals["secrets_masked"] == len(PLACES) and result.warnings == []
    assert "'--password=***' --db 'postgres://app:***@db/app' --epochs 3" in command
    assert "Masked 8 secrets" in result.text("summary")
    assert list(result.ranges()) == ["GET /items?api_key=***"]
    assert source_in(result, "program.py")[4] == 'SECRET_KEY = "***"'
    assert plait("export", result.path, "--format=html").stderr == ""


def test_exports_and_merges_mask_what_a_result_holds(record):
    result = record(PROGRAM, *ARGUMENTS, options=["--keep-secrets"])
    assert fakes_in(result.path) == PLACES and result.totals["secrets_masked"] == 0

    kept = set()
    for kind in EXPORT_FORMATS:
        options = ["export", result.path, f"--format={kind}", "--range-frames", "-o", kind]
        said = plait(*options).stderr
        assert fakes_in(kind) == set() and "plait: masked" in said, kind
        assert plait(*options, "--keep-secrets").stderr == ""
        kept |= fakes_in(kind)
    assert kept == PLACES - {"child"}  # no export has the children's command lines

    assert "masked 8 secrets" in plait("merge", "-o", "masked.plait", result.path).stderr
    assert fakes_in("masked.plait") == set()
    assert Recording("masked.plait").totals["cpu_s"] == result.totals["cpu_s"]
    plait("merge", "-o", "again.plait", "masked.plait")
    assert Recording("again.plait").totals["secrets_masked"] == len(PLACES)
    plait("merge", "--keep-secrets", "-o", "kept.plait", result.path)
    assert fakes_in("kept.plait") == PLACES


def test_attaching_and_dumping(script):
    program = script('import work\nAPI_KEY = "FAKE-source-1"\nprint(flush=True)\nwhile True: work.spin(1)')
    with running([sys.executable, program, "--token", "FAKE-option-1"]) as process:
        plait("record", "-q", "-o", "run.plait", "--duration=300ms", "--pid", str(process.pid))
        dump = plait("dump", "--pid", str(process.pid), env={"COLUMNS": "1000"}).stdout
    assert fakes_in("run.plait") == set() and Recording("run.plait").totals["secrets_masked"] == 2
    assert "--token '***'" in dump


@pytest.mark.parametrize("options, left", [([], set()), (["-keep-secrets"], {"option"})])
def test_vtunes_spelling(options, left):
    plait("-collect", "hotspots", "-r", "run", *options, "--", "true", "--password=FAKE-option-1")
    assert fakes_in("run/run.plait") == left


# In these, § is a password and ¤ a token. A password here may have any punctuation that its place allows.
SECRET_LINES = [
    'SECRET_KEY = "§"',
    "db_password: str = '§'",
    'self.clientSecret = b"§"',
    'connect(host="db", passwd="§", port=5432)',
    "settings = {'user': 'me', 'api_key': '§'}",
    'os.environ["AWS_SECRET_ACCESS_KEY"] = "§"',
    'key = os.getenv("OPENAI_API_KEY", "§")',
    'password = os.environ.get("PW") or "§"',
    'parser.add_argument("--password", type=str, default="§")',
    'run(["tool", "--api-key", "§"])',
    'password: SecretStr = SecretStr("§")',
    'requests.get(url, auth=("me", "§"))',
    'HF_TOKEN = "§"',
    'token = "§"',
    'if password == "§": pass',
    'url = "postgresql+psycopg://app:§@db:5432/app"',
    'url = "redis://:§@cache"',
    'dsn = "host=db password=§ user=me"',
    'dsn = "Server=db;Pwd=§;Uid=me"',
    'url = "https://example.com/v1?api_key=§&page=2"',
    """text = '{"password": "§"}'""",
    'text = "{\\"password\\": \\"§\\"}"',
    'headers = {"Authorization": "Bearer §"}',
    'os.system("mysql -u root -p§ shop")',
    "# password: §",
    "login('¤')",
    "# It was ¤, once.",
    'lines = "first\\n¤"',
    'url = "https://¤@example.com/repository.git"',
    'user, password = "me", "§"',
    'self.password, self.user = ("§", "me")',
    'host, password, port = find("a", "b"), "§", "5432"',
    'PASSWORD_DB = "§"',
    'API_KEY_OPENAI = "§"',
    'PASSWORDS = ["§"]',
    'API_KEYS = {"prod": "§"}',
    'DB_PASSWORD = os.environ.get("DBP", "§")',
    'password = str(os.getenv("A", os.getenv("B", default="§")))',
    'password = None if user == "x" else "§"',
    'password = os.environ["X"] if "X" in os.environ else "§"',
    'connect(password=mine or "§", host="db")',
    'settings = {"password": given.get("word", "§"), "user": "me"}',
    """sql = "CREATE USER a WITH PASSWORD '§';\"""",
    """sql = "CREATE USER a IDENTIFIED BY '§';\"""",
    'dsn = "app:§@tcp(db:3306)/x"',
]
ORDINARY_LINES = [
    "out = model.generate(max_tokens=512, pad_token_id=0, eos_token=tokenizer.eos_token)",
    'tokenizer = load("gpt2", pad_token="<pad>", unk_token="[UNK]", bos_token="<|begin_of_text|>")',
    'mask_token = "extra_id_0"',
    "token = next(it)",
    'token = "("',
    'if token == "identifier": pass',
    "words.sort(key=len)",
    'key = "model.layers.10.self_attn.k_proj.weight"',
    'cache = {"key": "value", "token": "the", "num_tokens": "100000"}',
    "connect(user=user, password=password, api_key=config.api_key)",
    'password = getpass("Password: ") or input("password: ")',
    'query = "password=" + password + "&user=" + user',
    'api_key = os.environ["API_KEY"]',
    'password = ""',
    'password = "".join(letters) + "!"',
    'TOKEN_VARIABLE = API_KEY = "OPENAI_API_KEY"',
    'password_file = "/run/secrets/db"',
    'secret_name = "prod-db-1"',
    'url = f"postgres://{user}:{password}@{host}/db"',
    'url = "postgres://%s:%s@db" % pair',
    'url = "http://localhost:8080/users/me@example.com"',
    'image = "docker://ubuntu:22.04@sha256:0123456789abcdef0123456789abcdef"',
    'headers = {"Authorization": f"Bearer {token}"}',
    'parser.add_argument("--password", "-p", help="the password")',
    'fields = ("password", "email")',
    'if line == "-----BEGIN RSA PRIVATE KEY-----": pass',
    'name = "task-0123456789abcdefghijklmnop"',
    'forward_pass = "conv2d_3x3"',
    "# password: the one that the user typed, as in login(password=password)",
    'user, password = pair.split(":", 1)',
    'user, password = "me", None',
    'password = config.get("database", "password").decode("latin-1")',
    'password = mine if mode == "own" else theirs["word"]',
    'schema = {"password": {"type": "string"}}',
    'PASSWORD_FIELD, API_KEY_HEADER = "pw", "X-Key"',
    'PASSWORD_TOO_SHORT = "Choose a longer one."',
    'tokens = ["layer1234", "the"]',
    'url = "http://localhost:8080?to=me@example.com"',
    "# password: str",
    "# as in password=read(path)",
    "rows = total // tokens; connect(password=mine)",
]
SECRET_ARGUMENTS = [
    ["--password=§"],
    ["--db-password", "§"],
    ["-secret", "§"],
    ["--token", "§"],
    ["--hf_token=§"],
    ["--wandb-api-key", "§"],
    ["PGPASSWORD=§"],
    ["+db.password=§"],
    ["--pass-phrase", "§"],
    ["--password-admin", "¤"],
    ["¤"],
    ["--header", "X-Thing: ¤"],
]
ORDINARY_ARGUMENTS = [
    ["--tokenizer", "gpt2"],
    ["--tokenizer=/cache/snapshots/0123456789abcdef0123456789abcdef01234567"],
    ["--max-tokens", "512"],
    ["max_tokens=512"],
    ["--pad-token", "<pad>"],
    ["--eos_token=</s>"],
    ["--key", "loss"],
    ["--use_auth_token", "True"],
    ["--no-password", "train.py"],
    ["--password-file", "/run/secrets/db"],
    ["--password", "--verbose"],
    ["--password-stdin", "registry"],
    ["--author", "someone1234"],
    ["PWD=/home/me"],
    ["-c", "token=next(it); print('it''s')"],
    ["http://localhost:8080/@me"],
    [""],
]


def fill(template, chance, punctuation):
    """The text with a new secret in it, and as it should be masked."""
    secret = fake_token(chance) if "¤" in template else fake_password(chance, punctuation)
    template = template.replace("¤", "§")
    return template.replace("§", secret), template.replace("§", "***")


def shuffled(chance, *lists):
    every = [item for items in lists for item in items]
    return chance.sample(every, len(every))


@pytest.mark.parametrize("seed", range(4))
def test_exactly_the_secrets_are_masked(record, seed):
    chance = random.Random(seed)
    templates = shuffled(chance, SECRET_LINES * 3, ORDINARY_LINES * 3)
    lines = [fill(template, chance, "_-.") for template in templates]
    options = shuffled(chance, SECRET_ARGUMENTS * 2, ORDINARY_ARGUMENTS)
    words = [fill(word, chance, " '\"\\$&;=(),@/#é") for option in options for word in option]
    body = "".join(f"    {line}\n" for line, _ in lines)

    result = record(f"import work\ndef never():\n{body}work.spin(0.1)\n", *[word for word, _ in words])
    shown = source_in(result, "program.py")
    (command,) = column(result.path, "SELECT value FROM meta WHERE key = 'command'")

    assert [shown[number + 3].strip() for number in range(len(lines))] == [masked for _, masked in lines]
    assert shlex.split(command)[2:] == [masked for _, masked in words]
    assert column(result.path, "SELECT command FROM processes WHERE pid") == [command]
    assert result.totals["secrets_masked"] == sum(given != masked for given, masked in lines + words)
    assert plait("export", result.path, "--format=html").stderr == ""  # which finds nothing more


def test_secrets_of_several_lines_keep_the_line_numbers(record):
    key_lines = "FAKE" * 16 + "\n" + "FAKE" * 16
    begin, end = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
    result = record(
        f'import work\npem = """{begin}\n{key_lines}\n{end}"""\n'
        'password = """FAKE\nFAKE"""\n'
        'SECRET_KEY = (\n    "FAKE1"\n    "FAKE2"\n)\n'
        "work.spin(0.1)\n"
    )
    shown = source_in(result, "program.py")
    assert "FAKE" not in str(shown) and shown[5] == f'{end}"""' and shown[12] == "work.spin(0.1)"


def test_secrets_that_look_like_words_or_code(record):
    source = (
        'import work\nyaml = """\ndb:\n  password: §\n  user: me\n"""\n'
        'api_key = (\n    # for staging\n    "§"\n)\n'
        'user, password = (\n    "me",\n    "§",\n)\n'
        'password_admin = "§"\n'
        'dict(\n    [], password="§", user="me"\n)\n'
        "work.spin(0.1)\n"
    )
    secrets = {
        "user=a password=§ host=b": "FAKE(y",
        "X-Api-Key: §": "lettersonly",
        "postgres://app:§@h/": "12345#x",
    }
    words = [word.replace("§", secret) for word, secret in secrets.items()]
    result = record(source.replace("§", "word"), *words)
    (command,) = column(result.path, "SELECT value FROM meta WHERE key = 'command'")

    assert list(source_in(result, "program.py").values()) == source.replace("§", "***").splitlines()
    assert shlex.split(command)[2:] == [word.replace("§", "***") for word in secrets]


def test_a_password_in_code_may_begin_with_a_dash(record):
    result = record('import work\nwords = ["--password", "-FAKE7", "--token", "-v"]\nwork.spin(0.1)\n')
    assert source_in(result, "program.py")[2] == 'words = ["--password", "***", "--token", "-v"]'


def test_a_payload_stays_json(record):
    texts = [
        'password="FAKE\\"',
        "a://b:FAKE\\@c",
        "x password=FAKE\\\n",
        '{"secret": "FAKE"}',
        "pwd='FAKE\"'",
    ]
    source = """
        import json, sys
        from plait import nvtx
        for text in json.load(sys.stdin): nvtx.mark("m", payload=[text])
    """
    result = record(source, input=json.dumps(texts))
    payloads = [json.dumps(json.loads(text)) for text in column(result.path, "SELECT json FROM payloads")]
    assert len(payloads) == len(texts) and "FAKE" not in str(payloads)


def test_sources_without_secrets_stay_as_they_are(record):
    text = "".join(path.read_text() for path in sorted((ROOT / "python").rglob("*.py")))
    Path("big.py").write_text(text)
    result = record(
        "exec(compile('import work; work.spin(0.1)', __file__.replace('program', 'big'), 'exec'))"
    )
    assert list(source_in(result, "big.py").values()) == text.splitlines()


def test_a_script_with_numpy_and_pandas_has_no_secret(record):
    result = record([sys.executable, ROOT / "examples" / "rolling_model.py"])
    assert result.totals["secrets_masked"] == 0


def test_long_repetitions_end_and_hide_no_secret(record):
    """With a search in quadratic time, each of these lines of 200 kB would take minutes."""
    pieces = [
        "key=",
        "key",
        "a://b:",
        "key: ",
        '\\"key\\":',
        "eyJ",
        "curl ",
        "--key ",
        "PRIVATE KEY-----",
        "key='",
        " ",
    ]
    lines = "".join(f"# {piece * (200_000 // len(piece))}\n" for piece in pieces)
    code_pieces = ["key=", "key=(", "key=() ", "key, ", '"key":', "a:b", "password_"]
    lines += "".join(f"{piece * (200_000 // len(piece))};\n" for piece in code_pieces)
    Path("big.py").write_text(f"import work; work.spin(0.1)\n{lines}password = 'FAKE'\n")
    result = record(
        "exec(compile('import work; work.spin(0.1)', __file__.replace('program', 'big'), 'exec'))",
        timeout=100,
    )
    assert source_in(result, "big.py")[len(pieces + code_pieces) + 2] == "password = '***'"
