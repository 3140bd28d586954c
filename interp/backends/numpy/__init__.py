"""The "numpy" backend, which compiles a plan to bare NumPy calls on buffers that it keeps."""

from graphdef.interp.backend import Backend
from graphdef.interp.steps import Executable, Plan


def _compile(plan: Plan) -> Executable:
    # A process that runs its graph once never gets here, so it need not import the compiler.
    from graphdef.interp.backends.numpy.specializing import Specializer

    return Specializer(plan)


NUMPY = Backend("numpy", passes=("default",), lazy=True, priority=10, compile_plan=_compile)


def load() -> Backend:
    return NUMPY
