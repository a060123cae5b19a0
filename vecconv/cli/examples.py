"""A few uses of each command, which a test runs, and the flags that its `-h` shows."""

EXAMPLES = {
    "convert": {
        "Word vectors to the binary file that gensim loads": "in.vec out.bin --to word2vec-bin",
        "Records to Parquet, read back and compared": "chunks.jsonl chunks.parquet --verify",
        "Some of the rows, into a database": "chunks.parquet docs.lance --where \"lang = 'de'\"",
        "A file that opens at once, at half the size": "in.vec words.vecl --dtype float16",
    },
    "inspect": {
        "Format, shape and first rows": "in.vec",
        "Read it all, and look for damage and odd rows": "in.vec --check",
        "Draw a page about it": "chunks.parquet --plot page.png --color lang",
    },
    "diff": {
        "The same keys and the same values?": "in.vec out.bin",
        "The same columns too, in any order?": "chunks.jsonl chunks.parquet --any-order",
        "How many neighbours did shrinking keep?": "in.vec words.vecl --recall 10",
    },
    "get": {
        "Two words' vectors": "words.vecl king queen",
        "The first row, with a column, as JSON": "chunks.parquet --row 0 --show lang --json",
    },
    "similar": {
        "A word's nearest neighbours": "words.vecl king --top 5",
        "An analogy": "words.vecl king --plus woman --minus man",
        "Ground truth for an ANN benchmark": "in.vec --queries queries.npy --out gt.ivecs",
    },
    "shrink": {
        "Each way to make it smaller": "in.vec",
        "With your own queries, and a chart": "in.vec --queries queries.npy --plot sizes.png",
    },
    "evaluate": {
        "Which searches better?": "in.vec words.vecl --queries queries.npy --relevant qrels.tsv",
        "Word similarity, for two tables side by side": "in.vec words.vecl --pairs wordsim.tsv",
        "Analogies": "in.vec --analogies questions.txt",
    },
    "fit": {
        "Learn the map that searches best": "other.vec in.vec map.safetensors --method best",
    },
    "probe": {
        "What did shrinking cost a classifier?": "in.vec words.vecl labels.tsv",
        "With the labels in a column": "chunks.parquet lang",
    },
    "bench": {
        "The published comparison, on a small seeded table": "",
        "Your own files, beside other libraries": "my-folder --peers",
    },
    "formats": {"As a table": "", "As JSON": "--json"},
}
FIRST_EXAMPLES = [
    "vecconv inspect in.vec",
    "vecconv convert chunks.jsonl chunks.parquet --verify",
]
COMMON_FLAGS = {
    "convert": "--to --force --verify --dtype --where --collection",
    "inspect": "--check --plot --vector --collection --json",
    "diff": "--tolerance --any-order --recall --out --json",
    "get": "--row --show --collection --json",
    "similar": "--top --ask --where --show --queries --json",
    "shrink": "--queries --plot --limit --json",
    "evaluate": "--queries --relevant --pairs --analogies --json",
    "fit": "--pairs --test-pairs --holdout --force --json",
    "probe": "--holdout --seed --json",
    "bench": "--generate --source --rows --peers --plot --json",
    "formats": "--json",
}


def example_lines(command: str) -> list[str]:
    lines = []
    for purpose, arguments in EXAMPLES[command].items():
        lines += [f"# {purpose}", f"vecconv {command} {arguments}".rstrip()]
    return lines
