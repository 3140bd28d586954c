"""Where oneDNN may be installed. This only looks at files, since loading the library takes a while."""

import os
import re
import site
import sys
from collections.abc import Iterator, Sequence

from graphdef.ir.extras import MissingExtraError

NAME = "onednn"
# The oldest release that has passed the tests. 3.0 gives wrong results.
MAJOR_VERSION, OLDEST_MINOR_VERSION = 3, 2
PATH_VARIABLE = "GRAPHDEF_ONEDNN_LIBRARY"

_STEM, _SUFFIX = {"darwin": (f"libdnnl.{MAJOR_VERSION}", ".dylib"), "win32": ("dnnl", ".dll")}.get(
    sys.platform, (f"libdnnl.so.{MAJOR_VERSION}", "")
)
_SYSTEM_FOLDERS = ("/usr/local/lib", "/usr/local/lib64", "/opt/homebrew/lib", "/usr/lib64", "/usr/lib")


def candidates() -> Iterator[str]:
    """The files to try, best first."""
    chosen = os.environ.get(PATH_VARIABLE)
    paths = (
        [chosen] if chosen else (path for folder in _folders() if os.path.isabs(folder) for path in _paths_in(folder))
    )
    return filter(os.path.isfile, paths)


def _paths_in(folder: str) -> list[str]:
    """The usual name is a link, which some installers drop. The files that it could name then count, newest first."""
    usual = os.path.join(folder, _STEM + _SUFFIX)
    if os.path.isfile(usual):
        return [usual]
    try:
        names = [name for name in os.listdir(folder) if name.startswith(_STEM)]
    except OSError:
        return []
    matches = (re.fullmatch(rf"{re.escape(_STEM)}\.([0-9]+)[.0-9]*{re.escape(_SUFFIX)}", name) for name in names)
    newest_first = sorted(((int(match[1]), match[0]) for match in matches if match), reverse=True)
    return [os.path.join(folder, name) for _, name in newest_first]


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
        f"the backend 'onednn' needs the library oneDNN {MAJOR_VERSION}.{OLDEST_MINOR_VERSION} or a later "
        f"{MAJOR_VERSION}.x. On Linux x86-64, install graphdef with its extra 'onednn': graphdef[onednn]. "
        f"Elsewhere install the system's or conda's package, or set {PATH_VARIABLE}."
    )
    return MissingExtraError("\n  ".join([advice, *problems]))
