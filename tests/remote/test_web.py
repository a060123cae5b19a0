import base64

import pytest

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, assert_table, random_table, refusal
from vecconv.core.urls import shown, without_secrets

NAMES = ["t.vec", "t.vec.gz", "t.bin", "t.npy", "t.vecl", "t.parquet", "t.safetensors", "t.csv"]
SERVERS = {"ranges": {}, "no ranges": {"ranges": False}, "chunked": {"ranges": False, "chunked": 1}}


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("name", NAMES)
def test_a_url_reads_like_its_file(web, tmp_path, name, server):
    vars(web).update(SERVERS[server])
    keys, vectors = random_table(3000, 300)
    vecconv.save(tmp_path / name, vectors, keys)
    assert_table(vecconv.load(f"{web.url}/{name}?signature=abc"), keys, vectors)


@pytest.mark.parametrize(
    "server", [*SERVERS.values(), {"admits_cut": True}, {"ranges": False, "unframed": True}]
)
def test_a_reply_cut_at_the_end_of_a_row_is_an_error(web, tmp_path, server):
    keys, vectors = random_table(3000, 50)
    vecconv.save(tmp_path / "t.txt", vectors, keys, format="glove")
    vars(web).update(server, cut_at=(tmp_path / "t.txt").read_bytes().index(b"\n", 900_000) + 1)
    message = refusal(vecconv.convert, f"{web.url}/t.txt", tmp_path / "out.vecl")
    assert "/t.txt: cannot read: " in message
    assert not (tmp_path / "out.vecl").exists()


@pytest.mark.parametrize(
    ("name", "most"),
    [("t.vec", 0.3), ("t.bin", 0.3), ("t.npy", 0.6), ("t.vecl", 1), ("t.parquet", 2.5)],
)
def test_inspect_fetches_little(web, tmp_path, name, most):
    keys, vectors = random_table(20_000, 256)
    vecconv.save(tmp_path / name, vectors, keys)
    found = vecconv.inspect(f"{web.url}/{name}")
    assert (found.rows, found.dim, found.first_keys) == (20_000, 256, keys[:5])
    assert web.bytes_sent < most * 1e6


def test_a_key_file_that_fails_is_not_taken_for_absent(web, tmp_path):
    vecconv.save(tmp_path / "t.npy", VALUES, KEYS)
    web.statuses["t.npy.keys.txt"] = 503
    assert "t.npy.keys.txt: cannot read: the server answered 503" in refusal(
        vecconv.load, f"{web.url}/t.npy"
    )


def test_a_listed_folder_and_a_glob_are_shards(web, tmp_path):
    for number, row in ((1, 0), (10, 2), (2, 1)):
        vecconv.save(tmp_path / f"my part {number}.npy", VALUES[row], [KEYS[row]])
    assert_table(vecconv.load(f"{web.url}/"))
    assert_table(vecconv.load(f"{web.url}/*.npy"))


@pytest.mark.parametrize("name", ["absent.vec", "bad.vec", "cut.vec", "good.vec", "*.none"])
def test_credentials_reach_no_message(web, cli, file, tmp_path, name):
    for each, text in (("good", WORD2VEC), ("bad", WORD2VEC + "x 1\n"), ("cut", WORD2VEC * 9)):
        file(text, f"{each}.vec")
    web.cut_at = 200
    url = f"{web.url}/{name}?token=hunter3".replace("//", "//alice:hunter2@")
    for command in (["inspect", url, "--json"], ["convert", url, tmp_path / "out.bin"]):
        status, out, err = cli(*command)
        assert status == (name != "good.vec")
        assert "hunter" not in out + err
        assert "alice" not in out + err


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://u:p@h/a.vec?sig=1#x", "https://h/a.vec"),
        ("https://token@h:8080/a@b.vec", "https://h:8080/a@b.vec"),
        ("https://h:8080/a?user=me@x", "https://h:8080/a"),
        ("s3://KEY:se/cr@et@bucket/a?.npy", "s3://bucket/a?.npy"),
        ("hf://org/model@v1/a.npy", "hf://org/model@v1/a.npy"),
        ("postgresql://user:12/ab@h:5432/db", "postgresql://h:5432/db"),
        ("postgresql+psycopg://u:1/a?b@c@h/db?password=x@y", "postgresql+psycopg://h/db"),
        ("postgresql://h:5432/db?user=me@x", "postgresql://h:5432/db"),
        ("qdrant://k/e+y=@h:6333", "qdrant://h:6333"),
        ("hf://gpt2@v1", "hf://gpt2@v1"),
        ("a:b@c?d=e", "a:b@c?d=e"),
    ],
)
def test_how_a_location_is_shown(url, expected):
    assert shown(url) == expected


def test_a_library_may_quote_parts_of_a_url():
    said = 'Invalid bucket name "KEY:se", redirected to https://cdn/x?Signature=77'
    cleaned = without_secrets(said, "s3://KEY:se/cret@bucket/a")
    assert cleaned == 'Invalid bucket name "...:...", redirected to https://cdn/x'


def test_a_web_address_is_not_written(web):
    assert "read but not written" in refusal(vecconv.save, f"{web.url}/a.npy", VALUES)


def test_a_shard_that_cannot_be_fetched_is_not_passed_over(web, tmp_path):
    vecconv.save(tmp_path / "1.vec", VALUES[0], KEYS[:1])
    vecconv.save(tmp_path / "2.txt", VALUES[1:], KEYS[1:])
    web.statuses["2.txt"] = 503
    assert "2.txt: cannot read: the server answered 503" in refusal(vecconv.load, f"{web.url}/")


@pytest.mark.parametrize("before", [[], ["diff", "a", "b"], ["bench"], ["inspect", "a", "--limit"]])
def test_a_misplaced_url_is_quoted_without_its_credentials(cli, before):
    status, _, err = cli(*before, "https://alice:hunter2@127.0.0.1/a.vec?token=hunter3")
    assert status
    assert "hunter" not in err


@pytest.mark.parametrize("redirected", [False, True])
@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("/a%2Fb%7e%7E%41/t.vec?s=x%2Fy%2f%7E%3D+~/:,&a[]=&b", None),
        ("/my é/100%.vec?q=a é#top", "/my%20%C3%A9/100%25.vec?q=a%20%C3%A9"),
    ],
)
def test_a_path_and_query_are_sent_as_given(web, file, given, sent, redirected):
    file(WORD2VEC, "t.vec")

    def route(request):
        if request.path == "/moved":
            return request.answer(302, {"Location": given.encode().decode("latin-1")})
        request.path = "/t.vec"
        return False

    web.before = route
    assert_table(vecconv.load(web.url + ("/moved" if redirected else given)))
    assert web.requests == ["/moved"] * redirected + [sent or given]


def test_a_password_follows_a_redirect_only_within_its_server(web, start_web, file):
    file(WORD2VEC, "t.vec")
    other, seen = start_web(), []
    targets = {"/a": "/b", "/b": f"{other.url}/t.vec?signature=hunter3"}

    def redirect(request):
        seen.append(request.headers["Authorization"])
        return request.path in targets and request.answer(302, {"Location": targets[request.path]})

    web.before = other.before = redirect
    url = web.url.replace("//", "//alice:hunter%402@") + "/a"
    assert_table(vecconv.load(url))
    assert seen == ["Basic " + base64.b64encode(b"alice:hunter@2").decode()] * 2 + [None]
    other.statuses["t.vec"] = 503
    assert "hunter" not in refusal(vecconv.load, url)


def test_a_proxy_is_used(web, start_web, file, monkeypatch):
    file(WORD2VEC, "t.vec")
    proxy = start_web()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert_table(vecconv.load(f"{web.url}/t.vec?s=%2f"))
    assert (proxy.requests, web.requests) == ([f"{web.url}/t.vec?s=%2f"], [])


@pytest.mark.parametrize("flags", [["--row", "9"], ["--row", "0", "--show", "absent"]])
def test_get_names_a_signed_url_without_its_query(web, tmp_path, flags):
    from vecconv.cli.app import make_app

    vecconv.save(tmp_path / "t.vecl", VALUES, KEYS)
    assert "t.vecl has no" in refusal(
        make_app(), ["get", f"{web.url}/t.vecl?token=hunter2", *flags]
    )
