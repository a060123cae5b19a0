"""URLs, through fsspec. Every failure is our error, and carries no credentials."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from vecconv.core.extras import import_extra
from vecconv.core.urls import is_web
from vecconv.streams.remote_errors import remote_errors

_ABSENT = (401, 403, 404, 410)  # a store that hides its listing answers "forbidden"


def file_system(url: str) -> tuple[Any, str]:
    """The file system, and the path within it."""
    fsspec = import_extra("fsspec", "remote", "a URL")
    if is_web(url):
        import_extra("aiohttp", "remote", "a web address")
        from vecconv.streams.web import web_system

        return web_system(), url
    with remote_errors(url, "open"):
        # Other machines write to the same folders, so an old listing would mislead. SFTP keeps
        # none, and would pass the option on to paramiko.
        options = {} if is_sftp(url) else {"use_listings_cache": False}
        system, path = fsspec.core.url_to_fs(url, **options)
    return system, path


def is_sftp(url: str) -> bool:
    return url.startswith(("sftp://", "ssh://"))


def facts_of(url: str) -> dict[str, Any] | None:
    """What the store says of a file or folder. None if it is absent; a failure is an error."""
    system, path = file_system(url)
    with remote_errors(url, "read"):
        try:
            return dict(system.info(path))
        except (FileNotFoundError, PermissionError) as error:
            if is_web(url) and getattr(error.__cause__, "status", None) not in _ABSENT:
                raise
            return None


def upload(file: Path, url: str) -> None:
    """Readers see the old file or the whole new one."""
    system, path = file_system(url)
    with remote_errors(url, "write"):
        if url.startswith("hf://"):
            _upload_to_hub(file, system, path)
        elif system.async_impl:  # object stores show an upload only once it is complete
            system.put_file(str(file), path)
        else:
            _upload_and_rename(file, system, path, is_sftp(url))


def _upload_to_hub(file: Path, system: Any, path: str) -> None:
    """`put_file` closes its target on any exception, which there commits what it has so far."""
    from huggingface_hub import HfApi

    hub, place = HfApi(endpoint=system.endpoint, token=system.token), system.resolve_path(path)
    if hasattr(place, "bucket_id"):
        hub.batch_bucket_files(place.bucket_id, add=[(str(file), place.path)])
    else:
        hub.upload_file(
            path_or_fileobj=str(file),
            path_in_repo=place.path_in_repo,
            repo_id=place.repo_id,
            repo_type=place.repo_type,
            revision=place.revision,
        )
    system.invalidate_cache()


def _upload_and_rename(file: Path, system: Any, path: str, has_modes: bool) -> None:
    folder = path.rpartition("/")[0]
    temporary = f"{folder}/.vecconv-{os.urandom(8).hex()}.tmp"
    system.makedirs(folder, exist_ok=True)
    try:
        if has_modes and system.exists(path):
            system.touch(temporary)
            system.ftp.chmod(temporary, system.ftp.stat(path).st_mode & 0o777 | 0o200)
        system.put_file(str(file), temporary)
        system.mv(temporary, path)
    except BaseException:
        with suppress(Exception):  # the first error is the cause
            system.rm_file(temporary)
        raise
