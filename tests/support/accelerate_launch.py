import os
import socket
import subprocess
import sys


def launch_two_processes(*argv):
    """The standard output of `accelerate launch` with two processes."""
    with socket.create_server(("127.0.0.1", 0)) as free_socket:
        port = free_socket.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    launch += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    return subprocess.check_output([*launch, *argv], env=os.environ | loopback, text=True, timeout=300)
