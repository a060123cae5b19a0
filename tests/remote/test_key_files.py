import pytest
import s3fs

import vecconv
from tests.support import KEYS, VALUES, assert_table, refusal, warns

MAY_HAVE_KEYS = "t.npy: read without keys, but it may have some.*--keys-file"
FALLBACKS = {
    "400": lambda request: request.answer(400),
    "401": lambda request: request.answer(401),
    "403": lambda request: request.answer(403),
    "loop": lambda request: request.answer(302, {"Location": request.path}),
    "page": lambda request: request.answer(
        200, {"Content-Type": "text/html"}, b"<!doctype html>\n%d\n</html>\n" % id(request)
    ),
    "text": lambda request: request.answer(200, {}, f"{request.path} is not here".encode()),
    "data": lambda request: setattr(request, "path", "/t.npy"),
}


@pytest.fixture(params=FALLBACKS)
def url(web, tmp_path, request):
    """Of a server that answers otherwise than 404 for a file that it does not have."""

    def fall_back(asked):
        is_there = (tmp_path / asked.path[1:].partition("?")[0]).exists()
        return not is_there and FALLBACKS[request.param](asked)

    web.before = fall_back
    return f"{web.url}/t.npy?id=hunter2"


def test_an_unclear_answer_is_keyless_with_advice_that_works(url, tmp_path, file):
    vecconv.save(tmp_path / "t.npy", VALUES)
    with warns(MAY_HAVE_KEYS) as said:
        assert vecconv.load(url).keys is None
    assert "hunter2" not in str(said.pop(vecconv.VecconvWarning).message)
    assert_table(vecconv.load(url, keys_file=file("\n".join(KEYS), "keys.txt")))


def test_a_real_key_file_is_found_and_counted(url, tmp_path):
    keys = ["<!doctype html>", "<html>", "</html>"]
    vecconv.save(tmp_path / "t.npy", VALUES, keys)
    assert_table(vecconv.load(url), keys)
    for content in ("a\nb\n", ""):
        (tmp_path / "t.npy.keys.txt").write_text(content)
        assert "there must be one for each row" in refusal(vecconv.load, url)


def test_a_404_is_keyless_without_a_word_or_a_needless_request(web, tmp_path):
    vecconv.save(tmp_path / "t.npy", VALUES)
    assert vecconv.load(f"{web.url}/t.npy").keys is None
    assert web.requests == ["/t.npy", "/t.npy.keys.txt"]


def test_a_key_file_takes_no_request_for_another_name(web, tmp_path):
    vecconv.save(tmp_path / "t.npy", VALUES, KEYS)
    assert_table(vecconv.load(f"{web.url}/t.npy"))
    assert set(web.requests) == {"/t.npy", "/t.npy.keys.txt"}


def test_shards_are_converted_in_spite_of_a_400(web, tmp_path):
    vecconv.save(tmp_path / "t.npy", VALUES)
    web.statuses["t.npy.keys.txt"] = 400
    with warns(MAY_HAVE_KEYS):
        report = vecconv.convert(f"{web.url}/*.npy", f"{tmp_path}/out/", suffix=".npy", workers=1)
    assert report.rows == 3


def test_a_store_that_denies_access_warns(bucket, monkeypatch):
    vecconv.save(f"{bucket}/t.npy", VALUES, KEYS)
    call = s3fs.S3FileSystem._call_s3

    async def deny_keys(self, *arguments, **options):
        if options.get("Key", "").endswith(".keys.txt"):
            raise PermissionError("Forbidden")
        return await call(self, *arguments, **options)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", deny_keys)
    with warns(MAY_HAVE_KEYS):
        assert vecconv.load(f"{bucket}/t.npy").keys is None


def test_a_dangling_link_is_an_error(tmp_path):
    vecconv.save(tmp_path / "t.npy", VALUES)
    (tmp_path / "t.npy.keys.txt").symlink_to("gone")
    assert "t.npy.keys.txt: cannot read" in refusal(vecconv.load, tmp_path / "t.npy")


@pytest.mark.parametrize("place", ["web", "bucket"])
def test_columns_and_description_are_found_beside_a_remote_file(place, request, tmp_path):
    is_web, found = place == "web", request.getfixturevalue(place)
    out = tmp_path / "s.npy" if is_web else f"{found}/s.npy"
    vecconv.save(out, VALUES, KEYS, columns={"n": [1, 2, 3]}, metric="l2")
    table = vecconv.load(address := f"{found.url}/s.npy" if is_web else out)
    assert (table.keys, table.columns, table.metric) == (KEYS, {"n": [1, 2, 3]}, "l2")
    vecconv.save(out, VALUES, KEYS, overwrite=True)
    assert vecconv.load(address).columns == {}
