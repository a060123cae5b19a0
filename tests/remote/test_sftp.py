"""Against paramiko's own SSH server, on loopback."""

import os
import socket
import threading
from contextlib import suppress

import numpy as np
import paramiko
import pytest
from fsspec.implementations.sftp import SFTPFileSystem

import vecconv
from tests.support import assert_table, random_table, refusal

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the server's paths are POSIX")
KEYS, VECTORS = random_table(3000, 256)


class Login(paramiko.ServerInterface):
    def check_auth_password(self, username, password):
        is_right = (username, password) == ("me", "hunter2")
        return paramiko.AUTH_SUCCESSFUL if is_right else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED


def answering(action):
    def answer(self, *arguments):
        try:
            found = action(*arguments)
        except OSError as error:
            return paramiko.SFTPServer.convert_errno(error.errno)
        return paramiko.SFTP_OK if found is None else found

    return answer


def attributes(path):
    return paramiko.SFTPAttributes.from_stat(os.stat(path), os.path.basename(path))


def opened(path, flags, _):
    handle = paramiko.SFTPHandle(flags)
    mode = "wb" if flags & os.O_WRONLY else "r+b" if flags & os.O_RDWR else "rb"
    handle.readfile = handle.writefile = os.fdopen(os.open(path, flags, 0o666), mode)
    handle.stat = lambda: attributes(path)
    return handle


class Files(paramiko.SFTPServerInterface):
    stat = lstat = answering(attributes)
    open, chattr = answering(opened), answering(paramiko.SFTPServer.set_file_attr)
    list_folder = answering(lambda path: [attributes(one.path) for one in os.scandir(path)])
    remove, rmdir, posix_rename = map(answering, (os.remove, os.rmdir, os.replace))
    mkdir = answering(lambda path, _: os.mkdir(path))


@pytest.fixture
def url(tmp_path, monkeypatch):
    # The client is to use none of the user's own keys.
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    key, transports = paramiko.ECDSAKey.generate(), []

    def serve():
        with suppress(OSError):
            while True:
                transports.append(transport := paramiko.Transport(listener.accept()[0]))
                transport.add_server_key(key)
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Files)
                transport.start_server(threading.Event(), Login())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"sftp://me:hunter2@127.0.0.1:{listener.getsockname()[1]}{tmp_path}"
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)
    for transport in transports:
        transport.close()
    SFTPFileSystem.clear_instance_cache()


@pytest.mark.parametrize("name", ["t.npy", "t.parquet"])
def test_writing_and_reading(url, tmp_path, name):
    report = vecconv.save(f"{url}/new/{name}", VECTORS, KEYS, verify=True)
    assert "hunter2" not in repr(report)
    assert_table(vecconv.load(tmp_path / "new" / name), KEYS, VECTORS)
    assert_table(vecconv.load(f"{url}/new/{name}", threads=4), KEYS, VECTORS)


def test_shards(url, tmp_path):
    vecconv.save(f"{url}/parts/t.vecl", VECTORS[:9], KEYS[:9], shard_rows=4)
    assert sorted(os.listdir(tmp_path / "parts")) == [f"t-0000{n}.vecl" for n in range(3)]
    assert_table(vecconv.load(f"{url}/parts/*.vecl"), KEYS[:9], VECTORS[:9])


def test_a_replaced_file_keeps_its_mode(url, tmp_path):
    (path := tmp_path / "t.npy").touch(0o600)
    vecconv.save(f"{url}/t.npy", VECTORS[:2], overwrite=True)
    assert (path.stat().st_mode & 0o777, np.load(path).shape) == (0o600, (2, 256))


def test_a_cut_upload_leaves_the_old_file_alone(url, tmp_path, monkeypatch):
    def cut(self, reader, writer, *_, **__):
        writer.write(reader.read(100))
        raise OSError("the line broke")

    (tmp_path / "t.npy").write_bytes(b"old")
    monkeypatch.setattr(paramiko.SFTPClient, "_transfer_with_callback", cut)
    assert "the line broke" in refusal(vecconv.save, f"{url}/t.npy", VECTORS, overwrite=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_wrong_password_is_not_shown(url):
    message = refusal(vecconv.load, f"{url.replace('hunter2', 'hunter3')}/t.npy")
    assert "Authentication failed" in message
    assert "hunter" not in message
