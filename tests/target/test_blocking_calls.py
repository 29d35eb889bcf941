"""Waits that are too short to be found from outside have a stack, in each family of libc's blocking calls."""

import os

PROGRAM = """
    import ctypes, fcntl, json, os, socket, threading, time
    libc = ctypes.CDLL(None)
    libc.fdopen.restype = libc.popen.restype = ctypes.c_void_p
    step, space = (ctypes.c_long * 2)(0, 30_000_000), ctypes.create_string_buffer(8)
    def soon(action): threading.Timer(0.03, action).start()
    def pipe():
        source, sink = os.pipe()
        soon(lambda: os.write(sink, b"a line\\n"))
        return source
    def stream(): return ctypes.c_void_p(libc.fdopen(pipe(), b"r"))
    def locked():
        held, other = open("locked", "w"), open("locked", "w")
        fcntl.fcntl(held, fcntl.F_OFD_SETLK, (fcntl.F_WRLCK).to_bytes(32, "little"))
        soon(held.close)
        return other
    def fifo():
        soon(lambda: os.close(os.open("fifo", os.O_WRONLY)))
        return b"fifo"

    def in_open(): os.close(os.open(fifo(), os.O_RDONLY))
    def in_open_2(): os.close(libc["__open_2"](fifo(), os.O_RDONLY))
    def in_fcntl(): fcntl.lockf(locked(), fcntl.LOCK_EX)
    def in_lockf(): os.lockf((file := locked()).fileno(), os.F_LOCK, 0)
    def in_ppoll_chk(): libc["__ppoll_chk"](None, 0, step, None, 0)
    def in_recvfrom_chk():
        ours, theirs = socket.socketpair()
        soon(theirs.close)
        libc["__recvfrom_chk"](ours.fileno(), space, 8, 8, 0, None, None)
    def in_fread(): libc.fread(space, 1, 4, stream())
    def in_fgets_chk(): libc["__fgets_chk"](space, 8, 8, stream())
    def in_splice(): libc.splice(pipe(), None, os.pipe()[1], None, 4, 0)
    def in_pclose(): libc.pclose(ctypes.c_void_p(libc.popen(b"sleep 0.03", b"w")))
    def in_getaddrinfo():
        try: socket.getaddrinfo("some.invalid", 80)
        except socket.gaierror: pass
    def in_getnameinfo():
        libc.getnameinfo(None, 0, space, 8, None, 0, 1234)
        assert space.value == b"1234"

    os.mkfifo("fifo")
    took = {}
    for name, call in [item for item in globals().items() if item[0].startswith("in_")]:
        took[name] = 0
        for _ in range(5):
            start = time.monotonic()
            call()
            took[name] += time.monotonic() - start
            # A timer that still held the fifo open would let the next call through at once.
            for timer in set(threading.enumerate()) - {threading.main_thread()}: timer.join()
    print(json.dumps(took))
"""


def test_each_family_of_calls(record, build):
    lookups = build.library("slow_lookups.c")
    result = record(PROGRAM, env={**os.environ, "LD_PRELOAD": str(lookups)})
    rows = result.rows("waits", "--filter=thread=MainThread")
    objects = {
        "in_open": "/fifo",
        "in_fcntl": "/locked",
        "in_lockf": "/locked",
        "in_getaddrinfo": "lookup of some.invalid",
    }

    assert len(result.answer) == 12
    for function, took in result.answer.items():
        here = [row for row in rows if row["function"] == function and row["wait_kind"] != "gil"]
        # A busy machine can take some of the 150 ms before the call begins.
        assert 0.05 < sum(row["wait_s"] for row in here) <= took, function
        assert here[0]["object"].endswith(objects.get(function, "")), function
