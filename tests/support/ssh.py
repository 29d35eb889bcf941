"""An `ssh` for the host "far": to the sshd that PLAIT_TEST_SSHD names, on loopback, or else a stand-in."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.attaching import started
from support.plait import wait_until

# Like sshd it starts at home, and leaves the command running if the connection ends.
STAND_IN = """#!/bin/sh
[ "$3" = far ] || {{ echo "ssh: Could not resolve hostname $3" >&2; exit 255; }}
cd {home} && exec setsid --wait --fork sh -c "$4"
"""
SERVER = """ListenAddress 127.0.0.1:{port}
HostKey {folder}/key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
ForceCommand cd {home} && exec sh -c "$SSH_ORIGINAL_COMMAND"
"""
CLIENT = """Host far
  HostName 127.0.0.1
  Port {port}
  IdentityFile {folder}/key
  UserKnownHostsFile {folder}/known
  StrictHostKeyChecking accept-new
  LogLevel ERROR
Host * !far
  ProxyCommand false
"""


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def far_host(folder):
    """Gives its home. `folder` then has the `ssh`, and belongs in PATH."""
    home, ssh, sshd = folder / "home", folder / "ssh", os.environ.get("PLAIT_TEST_SSHD")
    home.mkdir()
    with ExitStack() as stack:
        if sshd:
            with socket.create_server(("127.0.0.1", 0)) as free:
                facts = {"port": free.getsockname()[1], "folder": folder, "home": home}
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
            (folder / "server").write_text(SERVER.format(**facts))
            (folder / "client").write_text(CLIENT.format(**facts))
            if os.getuid() == 0:
                Path("/run/sshd").mkdir(exist_ok=True)
            stack.enter_context(started([sshd, "-D", "-f", folder / "server"]))
            wait_until(lambda: is_listening(facts["port"]))
        ssh.write_text(
            f'#!/bin/sh\nexec /usr/bin/ssh -F {folder}/client "$@"\n' if sshd else STAND_IN.format(home=home)
        )
        ssh.chmod(0o755)
        yield home
