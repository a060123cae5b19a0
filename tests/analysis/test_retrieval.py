import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytrec_eval

import vecconv
from tests.support import any_warnings, refusal, warns
from vecconv.embedding import model

RANDOM = np.random.default_rng(0)
# Small whole numbers, so that many scores tie exactly.
DOCUMENTS, QUERIES = (RANDOM.integers(1, 4, (rows, 4)).astype("f4") for rows in (60, 12))
KEYS, IDS = [f"d{n}" for n in range(60)], [f"q{n}" for n in range(12)]
QRELS = {
    query: {f"d{n}": int(RANDOM.integers(-1, 4)) for n in RANDOM.choice(70, 25, replace=False)}
    for query in IDS[1:-1]
} | {"q0": {"d1": 0}}
LINES = [(query, *judged) for query, grades in QRELS.items() for judged in grades.items()]
FRAME = pd.DataFrame(LINES, columns=["query-id", "corpus-id", "score"])
SAVED = {
    "beir.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "indexed.csv.gz": lambda path: FRAME.iloc[:, ::-1].to_csv(path),
    "excel.csv": lambda path: FRAME.astype({"score": float}).to_csv(
        path, sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n", quoting=1
    ),
    "bare.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False, header=False),
    "trec.txt": lambda path: path.write_text("".join("{} Q0  {} {}\n\n".format(*x) for x in LINES)),
    "mixed.txt": lambda path: path.write_text("".join("{} 0 {}\t{}\n".format(*x) for x in LINES)),
    "marco.tsv": lambda path: path.write_text("".join("{}\t0\t{}\t{}\n".format(*x) for x in LINES)),
    "nested.json": lambda path: path.write_text(json.dumps(QRELS, indent=1)),
    "mteb.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "hub.parquet": FRAME.to_parquet,
}


@pytest.fixture(autouse=True)
def files(own_folder):
    vecconv.save("q.vecl", QUERIES, IDS)
    vecconv.save("dot.vecl", DOCUMENTS, KEYS, metric="dot")
    SAVED["beir.tsv"]("beir.tsv")


def oracle(scores, keys=KEYS):
    run = {query: {} for query in IDS}
    for query, line in zip(IDS, scores.tolist(), strict=True):
        for key, score in zip(keys, line, strict=True):
            run[query][key] = max(score, run[query].get(key, score))
    names = "ndcg_cut_10", "recall_10", "recip_rank"
    found = pytrec_eval.RelevanceEvaluator(QRELS, set(names)).evaluate(run)
    each = np.array([[own[name] for name in names] for own in found.values()])
    each[each[:, 2] < 0.1, 2] = 0  # its reciprocal rank has no cut
    return pytest.approx(each.mean(axis=0).tolist())


def scored(*tables, relevant="beir.tsv", queries="q.vecl", **options):
    found = vecconv.evaluate(tables, queries=queries, relevant=relevant, **options).tables
    return [[table.ndcg_at_10, table.recall_at_10, table.mrr_at_10] for table in found]


@pytest.mark.parametrize("name", SAVED)
def test_judgements_as_people_save_them(name):
    SAVED[name](Path(name))
    assert scored("dot.vecl", relevant=name) == [oracle(QUERIES @ DOCUMENTS.T)]


def test_each_table_goes_by_its_own_metric_and_not_by_its_order():
    vecconv.save("l2.vecl", DOCUMENTS[::-1], KEYS[::-1], metric="l2")
    vecconv.save("plain.npz", noise := np.random.default_rng(1).normal(size=(60, 4)), KEYS)
    distances = np.linalg.norm(QUERIES[:, None] - DOCUMENTS, axis=2)
    cosines = QUERIES @ noise.T / np.linalg.norm(noise, axis=1)
    assert scored("l2.vecl", "plain.npz") == [oracle(-distances), oracle(cosines)]
    assert scored("dot.vecl", metric="l2") == [oracle(-distances)]


@pytest.mark.parametrize("documents", [4, 13])
def test_a_document_of_several_rows_ranks_by_its_best(documents):
    with any_warnings():
        vecconv.save("chunks.vecl", DOCUMENTS, keys := (KEYS[:documents] * 15)[:60], metric="dot")
        assert scored("chunks.vecl") == [oracle(QUERIES @ DOCUMENTS.T, keys)]


class Lookup(model.Model):
    """The text "number 3" has the vector of query 3, which the model a/reversed turns round."""

    def __init__(self, name, _):
        self.name = name

    def embed(self, texts, prompt, *, are_queries=False):
        vectors = QUERIES[[int(text.split()[-1]) for text in texts]]
        return vectors[:, ::-1] if self.name == "a/reversed" else vectors


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("q.jsonl", "", '{{"_id": "q{0}", "text": "what is number {0}", "metadata": {{}}}}'),
        ("q.csv", "question,qid\n", "what is number {0},q{0}"),
        ("q.tsv", "", "q{0}\twhat is number {0}"),
    ],
)
def test_texts_are_embedded_by_the_model_of_each_table(monkeypatch, cli, name, header, line):
    monkeypatch.setattr(model, "_local_model", Lookup)
    Path(name).write_text(header + "".join(line.format(n) + "\n" for n in range(12)))
    vecconv.save("a.vecl", DOCUMENTS, KEYS, metric="dot", meta={"model": "a/plain"})
    vecconv.save("b.vecl", DOCUMENTS, KEYS, metric="dot", meta={"model": "a/reversed"})
    vecconv.convert("b.vecl", "cut.vecl", dim=2)
    plain, turned = oracle(QUERIES @ DOCUMENTS.T), oracle(QUERIES[:, ::-1] @ DOCUMENTS.T)
    cut = oracle(QUERIES[:, :1:-1] @ DOCUMENTS[:, :2].T)
    assert scored("a.vecl", "b.vecl", "cut.vecl", queries=name) == [plain, turned, cut]
    assert "as texts" in refusal(scored, "a.vecl", "b.vecl")
    assert "--embed MODEL" in refusal(scored, "a.vecl", "dot.vecl", queries=name)
    flags = "--relevant", "beir.tsv", "--embed", "", "--embed", "a/reversed", "--json"
    found = json.loads(cli("evaluate", "a.vecl", "dot.vecl", "--queries", name, *flags)[1])
    assert [[t[f"{m}_at_10"] for m in ("ndcg", "recall", "mrr")] for t in found["tables"]] == [
        plain,
        turned,
    ]


def test_what_is_absent_is_counted(cli):
    relevant = [document for _, document, grade in LINES if grade > 0]
    absent = sum(document not in KEYS for document in relevant)
    printed = cli("evaluate", "dot.vecl", "--queries", "q.vecl", "--relevant", "beir.tsv")[1]
    assert f"{absent} of {len(relevant)}" in printed
    assert f"{oracle(QUERIES @ DOCUMENTS.T).expected[0]:.4f}" in printed
    Path("more.tsv").write_text(Path("beir.tsv").read_text() + "unasked\td1\t1\n")
    with warns("only in more.tsv: 1 .*unasked"):
        assert scored("dot.vecl", relevant="more.tsv") == scored("dot.vecl")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no document is relevant"),
        ("q1 Q0 d1 1 0.9 run\n", "line 1: expected lines of query"),
        ("q1\td1\t1\nq1\td2\n", "line 2: expected lines of query"),
        ("q1\td1\t1\nq1\td2\tyes\n", "line 2: expected a query's id"),
        ("q1\td1\t1\nq1\td1\t2\n", "keep one of them"),
        ("1\td1\t1\n", "none of the queries"),
        ("q1\t1\t1\n", "none of the relevant documents"),
        ('{"q1": 1}', "document id"),
    ],
)
def test_judgements_that_cannot_be_right_are_refused(text, problem):
    Path("bad.txt").write_text(text)
    assert problem in refusal(scored, "dot.vecl", relevant="bad.txt")
