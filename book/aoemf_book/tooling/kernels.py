"""Jupyter kernels forked from a server that has imported the numerical libraries.

Those imports take about three seconds, which is longer than most pages take to execute.
"""

import multiprocessing
import os
from threading import Thread
from typing import Any

from jupyter_client.provisioning import LocalProvisioner

from aoemf._notebooks import OwnKernelManager

# Third-party modules only: every kernel imports the project's own code afresh.
PRELOADED_MODULES = [
    "ipykernel.kernelapp",
    "matplotlib.backends.backend_svg",
    "matplotlib.pyplot",
    "pandas",
    "pyarrow.parquet",
    "scipy.stats",
    "sklearn.ensemble",
    "numba",
    "GPy",
    "emukit.multi_fidelity.kernels",
    __name__,
]
FORK_CONTEXT = multiprocessing.get_context("forkserver")


class ForkedKernelManager(OwnKernelManager):
    """A kernel manager for papermill that launches its kernel by a fork."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.provisioner = _ForkProvisioner(kernel_spec=self.kernel_spec, parent=self)


class _ForkProvisioner(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **options: Any) -> dict[str, Any]:
        FORK_CONTEXT.set_forkserver_preload(PRELOADED_MODULES)
        self.process = _KernelProcess(cmd[cmd.index("-f") :], options["env"])
        self.process.start()
        self.pid = self.pgid = self.process.pid
        return self.connection_info


class _KernelProcess(FORK_CONTEXT.Process):
    """A kernel, with the part of the ``subprocess.Popen`` interface that a provisioner uses."""

    stdin = stdout = stderr = None

    def __init__(self, arguments: list[str], environment: dict[str, str]) -> None:
        super().__init__()
        self.arguments, self.environment = arguments, environment

    def run(self) -> None:
        from ipykernel.kernelapp import IPKernelApp

        os.setsid()  # the provisioner signals the process group
        os.environ.clear()
        os.environ.update(self.environment)
        Thread(target=_exit_with_parent, daemon=True).start()
        IPKernelApp.launch_instance(self.arguments)

    def poll(self) -> int | None:
        return self.exitcode

    wait = poll  # the provisioner calls it only after poll has returned an exit code

    def send_signal(self, signal_number: int) -> None:
        if self.is_alive():
            os.kill(self.pid, signal_number)


def _exit_with_parent() -> None:
    multiprocessing.parent_process().join()
    os._exit(1)
