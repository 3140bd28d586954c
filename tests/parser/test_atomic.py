import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from graphdef import GraphError
from graphdef.parser.atomic import atomic_write

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old"
    path.write_bytes(b"old")
    return path


def write(path):
    with atomic_write(path) as file:
        file.write(b"new")


def test_an_interrupt_leaves_the_old_file_and_no_litter(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert {path.name: path.read_bytes() for path in old.parent.iterdir()} == {"old": b"old"}


def test_a_full_disk_is_a_graph_error_and_leaves_the_old_file(old, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(GraphError, match=r"cannot write .*old: No space left"):
        write(old)
    assert {path.name: path.read_bytes() for path in old.parent.iterdir()} == {"old": b"old"}


@pytest.mark.parametrize("name", ["missing/file", "folder/", "a\0b", "."])
def test_an_impossible_name_is_a_graph_error(name, tmp_path):
    with pytest.raises(GraphError, match="cannot write"):
        write(f"{tmp_path}/{name}")
    assert not list(tmp_path.iterdir())


@posix_only
def test_permissions_are_kept(old):
    old.chmod(0o640)
    write(old)
    assert (stat.S_IMODE(old.stat().st_mode), old.read_bytes()) == (0o640, b"new")


@posix_only
def test_a_new_file_has_the_usual_permissions(old):
    write(old.with_name("new"))
    assert old.with_name("new").stat().st_mode == old.stat().st_mode


@posix_only
def test_a_symbolic_link_is_followed(old):
    link = old.with_name("link")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


@posix_only
def test_a_pipe_is_written_directly(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe")
        assert reader.read() == b"new"


@posix_only
def test_standard_output_keeps_what_it_has(capfd):
    os.write(1, b"first ")
    write("/dev/stdout")
    assert capfd.readouterr().out == "first new"


@posix_only
@pytest.mark.parametrize("writer", ["atomic_write", "atomic_folder"])
def test_termination_leaves_no_temporary_file(writer, tmp_path):
    lines = [
        f"import signal, sys; from graphdef.parser.atomic import {writer}",
        f"with {writer}(sys.argv[1]): signal.raise_signal(signal.SIGTERM)",
    ]
    done = subprocess.run([sys.executable, "-c", "\n".join(lines), tmp_path / "out"])
    assert (done.returncode, os.listdir(tmp_path)) == (-signal.SIGTERM, [])
