"""Seeded additions, updates and deletions, by any version's client."""

import random

NAMES = ("cosine", "ip", "l2")


def write_history(client, seed):
    rng = random.Random(seed)
    has_lists = tuple(map(int, client.get_version().split(".")[:2])) >= (1, 5)
    cells = ["", "é\n", 0, -(2**63), 1.0, 0.1, 1e300, True, False]
    cells += [["b", "a", "b"], [3, 1], [0.5, 2.0], [True, False]] * has_lists
    collections = []
    for space, threshold in zip(NAMES, rng.sample([7, 23, 1000], 3)):  # noqa: B905
        settings = {"space": space, "batch_size": 3, "sync_threshold": threshold, "M": 20}
        metadata = {"owner": rng.choice([7, "me"]), **{f"hnsw:{n}": v for n, v in settings.items()}}
        collections.append(client.create_collection(f"by_{space}", metadata=metadata))
    client.create_collection("never_filled")
    for step in range(75):
        collection = collections[step % 3]
        ids = [f"k{n}" for n in rng.sample(range(30), rng.randint(1, 6))]
        rows = {
            "embeddings": [[rng.gauss(0, 3) for _ in range(19)] for _ in ids],
            "metadatas": [{n: rng.choice(cells) for n in rng.sample("abcd", 2)} for _ in ids],
        }
        for name in ["documents", "uris"][: step % 4]:
            rows[name] = [str(rng.random()) for _ in ids]
        action = rng.choice(["add", "add", "upsert", "update", "relabel", "delete"])
        if action == "delete":
            collection.delete(ids)
        elif action == "relabel":
            collection.update(ids, metadatas=rows["metadatas"])
        else:
            getattr(collection, action)(ids, **rows)
