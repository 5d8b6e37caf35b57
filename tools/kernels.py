"""Jupyter kernels that start in a moment, as forks of one process that has imported the big libraries.

Each is still a process of its own, and imports odgr and llmplan afresh, so no notebook sees another's state.
"""

import atexit
import contextlib
import multiprocessing
import os
import signal
import tempfile
import threading
from pathlib import Path
from typing import Any

from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning.local_provisioner import LocalProvisioner


def end_with_the_caller() -> None:
    """However the caller ends, leave no kernel or worker running."""
    if caller := multiprocessing.parent_process():
        caller.join()
        os.killpg(0, signal.SIGKILL)


def serve(arguments: list[str], folder: str) -> None:
    """Be a kernel in `folder`, in a process group of its own, until told to stop."""
    from ipykernel.kernelapp import IPKernelApp

    os.setsid()
    threading.Thread(target=end_with_the_caller, daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # as in any kernel; the caller's would leak locks
    os.chdir(folder)
    for stream in (1, 2):  # the notebook gets what is printed; the caller's terminal does not
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        IPKernelApp.launch_instance(arguments)
    finally:
        atexit._run_exitfuncs()  # multiprocessing would pass over them, and leave temporary files


class Fork:
    """A forked kernel, with the part of `subprocess.Popen` that Jupyter uses."""

    stdin = stdout = stderr = None

    def __init__(self, arguments: list[str], folder: str) -> None:
        self.process = multiprocessing.get_context("forkserver").Process(
            target=serve, args=(arguments, folder)
        )
        self.process.start()

    def poll(self) -> int | None:
        return self.process.exitcode

    wait = poll  # Jupyter waits by polling, and asks here only for the code

    def send_signal(self, number: int) -> None:
        if self.process.pid:
            os.kill(self.process.pid, number)


class ForkingProvisioner(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
        fork = Fork(cmd[cmd.index("-f") :], str(kwargs.get("cwd") or Path.cwd()))
        self.process = fork  # type: ignore[assignment]
        self.pid = self.pgid = fork.process.pid
        return self.connection_info


class WarmKernelManager(AsyncKernelManager):
    """For nbclient's and papermill's `kernel_manager_class`. It talks through files, so two kernels never race for a port."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.sockets = tempfile.TemporaryDirectory()
        self.transport, self.ip = "ipc", str(Path(self.sockets.name, "kernel"))
        self.provisioner = ForkingProvisioner(kernel_spec=self.kernel_spec, parent=self)


def kernel_manager() -> type[AsyncKernelManager]:
    """Start the process to fork from, with the present environment, and give the manager. Windows cannot fork."""
    if not hasattr(os, "fork"):
        return AsyncKernelManager
    from multiprocessing import forkserver

    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    forkserver.set_forkserver_preload(["preload"])
    with contextlib.chdir(Path(__file__).parent):  # where it finds preload.py
        forkserver.ensure_running()
    return WarmKernelManager
