"""Where oneDNN may be installed. This only looks at files, since loading the library takes a while."""

import os
import site
import sys
from collections.abc import Iterator, Sequence

from graphdef.ir.extras import MissingExtraError

MAJOR_VERSION = 3
PATH_VARIABLE = "GRAPHDEF_ONEDNN_LIBRARY"

_FILE_NAME = {"darwin": f"libdnnl.{MAJOR_VERSION}.dylib", "win32": "dnnl.dll"}.get(
    sys.platform, f"libdnnl.so.{MAJOR_VERSION}"
)
_SYSTEM_FOLDERS = ("/usr/local/lib", "/usr/local/lib64", "/opt/homebrew/lib", "/usr/lib64", "/usr/lib")


def candidates() -> Iterator[str]:
    """The files to try, best first."""
    chosen = os.environ.get(PATH_VARIABLE)
    paths = [chosen] if chosen else (os.path.join(folder, _FILE_NAME) for folder in _folders() if os.path.isabs(folder))
    return filter(os.path.isfile, paths)


def _folders() -> Iterator[str]:
    for prefix in (sys.prefix, site.getuserbase(), sys.base_prefix, os.environ.get("CONDA_PREFIX", "")):
        yield os.path.join(prefix, "Library", "bin") if sys.platform == "win32" else os.path.join(prefix, "lib")
    yield from os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    yield from _SYSTEM_FOLDERS
    yield f"/usr/lib/{getattr(sys.implementation, '_multiarch', '')}"


def missing(problems: Sequence[str] = ()) -> MissingExtraError:
    chosen = os.environ.get(PATH_VARIABLE)
    if chosen and not problems:
        problems = [f"{PATH_VARIABLE} is {chosen}, which is not a file"]
    advice = (
        f"the backend 'onednn' needs the library oneDNN {MAJOR_VERSION}. On Linux x86-64, install graphdef with its "
        f"extra 'onednn': graphdef[onednn]. Elsewhere install the system's or conda's package, or set {PATH_VARIABLE}."
    )
    return MissingExtraError("\n  ".join([advice, *problems]))
