"""Downloads that break, and files that change under them."""

import socket
import threading
import time
from email.utils import formatdate

import pytest
import s3fs

import vecconv
from tests.support import WORD2VEC, assert_table, random_table, refusal
from vecconv.streams import downloads
from vecconv.streams import web as web_module

KEYS, VECTORS = random_table(2000, 300)
MONDAY, TUESDAY = "Mon, 01 Jan 2024 00:00:00 GMT", "Tue, 02 Jan 2024 00:00:00 GMT"


@pytest.fixture
def url(web, tmp_path):
    vecconv.save(tmp_path / "t.bin", VECTORS, KEYS)
    return f"{web.url}/t.bin"


def on_request(web, number, action):
    web.before = lambda request: len(web.requests) == number and action(request)


@pytest.mark.parametrize("number", [1, 3])
@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_failure_is_tried_again(web, url, pauses, status, number):
    on_request(web, number, lambda request: request.answer(status))
    assert_table(vecconv.load(url), KEYS, VECTORS)
    assert pauses == [0.5]


def test_a_server_that_hangs_up_or_is_silent_is_tried_again(web, url, monkeypatch):
    monkeypatch.setattr(web_module, "_SILENCE_SECONDS", 0.5)
    done = threading.Event()

    def fail(request):
        if len(web.requests) == 5:
            done.wait()
        return len(web.requests) in (1, 2, 3, 5) and request.hang_up()

    web.before = fail
    try:
        assert_table(vecconv.load(url), KEYS, VECTORS)
    finally:
        done.set()


@pytest.mark.parametrize(
    ("asked", "waited"), [("7", 7), ("86400", 60), ("soon", 0.5), (MONDAY, 0.5), (None, 60)]
)
def test_retry_after_is_honoured_up_to_a_minute(web, url, pauses, asked, waited):
    asked = asked or formatdate(time.time() + 3600, usegmt=True)
    on_request(web, 1, lambda request: request.answer(429, {"Retry-After": asked}))
    vecconv.load(url)
    assert pauses == [waited]


@pytest.mark.parametrize(("status", "waited"), [(503, [0.5, 1, 2, 4, 8]), (403, []), (501, [])])
def test_tries_are_bounded(web, url, pauses, status, waited):
    web.statuses["t.bin"] = status
    assert f"the server answered {status}" in refusal(vecconv.load, url)
    assert (pauses, len(web.requests)) == (waited, len(waited) + 1)


@pytest.mark.parametrize("name", ["t.vec", "*.vec"])
def test_an_address_where_nothing_listens_fails_at_once(web, pauses, name):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/{name}"
        assert "Cannot connect" in refusal(vecconv.load, url)
    assert pauses == []


@pytest.mark.parametrize("inputs", ["", "*.vec"])
def test_a_listing_is_tried_again(web, file, inputs):
    file(WORD2VEC, "t.vec")
    on_request(web, 1, lambda request: request.answer(503))
    assert_table(vecconv.load(f"{web.url}/{inputs}"))


def test_a_download_goes_on_from_the_byte_reached(web, url, tmp_path):
    def cut_each_reply(request):
        web.cut_at = int(request.headers["Range"][6:].partition("-")[0]) + 50_000

    web.before = cut_each_reply
    assert_table(vecconv.load(url), KEYS, VECTORS)
    assert web.bytes_sent < 1.2 * (tmp_path / "t.bin").stat().st_size


def break_once(web, then=lambda: None):
    """Without ranges. The cut is past what the client buffers, so some bytes have been used."""
    web.ranges, web.cut_at = False, 2_000_000

    def mend(_):
        web.cut_at = None
        then()

    on_request(web, 2, mend)


@pytest.mark.parametrize("framing", [{}, {"chunked": True}, {"unframed": True}])
@pytest.mark.parametrize("validators", [{"ETag": '"1"'}, {"Last-Modified": MONDAY}])
def test_without_ranges_the_same_file_is_started_again(web, url, validators, framing):
    vars(web).update(framing, validators=validators)
    break_once(web)
    assert_table(vecconv.load(url), KEYS, VECTORS)
    assert len(web.requests) == 2


@pytest.mark.parametrize("validators", [{}, {"ETag": 'W/"1"'}])
def test_without_ranges_or_a_validator_a_cut_is_an_error(web, url, validators):
    web.validators = validators
    break_once(web)
    assert "nor an ETag or date" in refusal(vecconv.load, url)


def test_a_change_that_the_date_hides_is_seen_in_the_skipped_bytes(web, url, tmp_path):
    web.validators = {"Last-Modified": MONDAY}
    break_once(web, lambda: vecconv.save(tmp_path / "t.bin", -VECTORS, KEYS, overwrite=True))
    assert "changed while it was read" in refusal(vecconv.load, url)


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize(
    "difference",
    [("ETag", '"1"', '"2"'), ("Last-Modified", MONDAY, TUESDAY), ("length", None, None)],
)
def test_a_changed_file_gives_no_output(web, url, tmp_path, ranges, difference):
    fact, old, new = difference

    def change(*_):
        if fact == "length":
            vecconv.save(tmp_path / "t.bin", VECTORS[1:], KEYS[1:], overwrite=True)
        else:
            web.validators = {fact: new}

    web.validators = {fact: old} if old else {"ETag": '"1"'}
    on_request(web, 2, change) if ranges else break_once(web, change)
    message = refusal(vecconv.convert, url, tmp_path / "out.vecl")
    assert f"t.bin: cannot read: the file changed while it was read (its {fact} differs)" in message
    assert not (tmp_path / "out.vecl").exists()


@pytest.mark.parametrize("name", ["t.parquet", "t.h5", "t.npz", "t.vecl", "t.vec.gz", "t.csv"])
def test_no_reader_hides_a_change(web, tmp_path, name):
    vecconv.save(tmp_path / name, VECTORS, KEYS)
    web.before = lambda _: web.validators.update(ETag=f'"{len(web.requests)}"')
    assert "changed while it was read" in refusal(vecconv.load, f"{web.url}/{name}")


def test_weak_etags_are_compared_by_their_value(web, url):
    web.validators = {"ETag": '"1"'}
    on_request(web, 2, lambda _: web.validators.update(ETag='W/"1"'))
    assert_table(vecconv.load(url), KEYS, VECTORS)
    on_request(web, len(web.requests) + 2, lambda _: web.validators.update(ETag='W/"2"'))
    assert "its ETag differs" in refusal(vecconv.load, url)


def test_redirects_to_mirrors_with_fresh_signatures_are_one_file(web, url, start_web):
    mirrors = [start_web(), start_web()]
    for number, mirror in enumerate(mirrors):
        mirror.validators = {"ETag": f'"{number}"', "Last-Modified": MONDAY}

    def redirect(request):
        count = len(web.requests)
        target = f"{mirrors[count % 2].url}/t.bin?signature={count}"
        return request.answer(302, {"Location": target, "ETag": f'"redirect {count}"'})

    web.before = redirect
    assert_table(vecconv.load(url), KEYS, VECTORS)
    mirrors[0].validators["Last-Modified"] = TUESDAY
    assert "changed while it was read" in refusal(vecconv.load, url)


def test_a_changed_s3_object_gives_no_output(bucket, tmp_path, monkeypatch):
    vecconv.save(f"{bucket}/t.bin", VECTORS, KEYS)
    vecconv.save(tmp_path / "new.bin", -VECTORS, KEYS)
    fetch = downloads._fetch_stored

    def replace_after(*arguments):
        data = fetch(*arguments)
        s3fs.S3FileSystem().put_file(str(tmp_path / "new.bin"), f"{bucket}/t.bin")
        return data

    monkeypatch.setattr(downloads, "_fetch_stored", replace_after)
    # A change that is seen on opening only makes it open the file again.
    monkeypatch.setattr("vecconv.reading.file_set.remote_version", lambda location: None)
    message = refusal(vecconv.convert, f"{bucket}/t.bin", tmp_path / "out.vecl")
    assert "changed while it was read" in message
    assert not (tmp_path / "out.vecl").exists()
