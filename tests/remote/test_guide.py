from tests.docs.runner import Runner
from tests.docs.sample_tables import IDS, VECTORS
from tests.docs.samples import make_named_in
from tests.support import assert_table
from vecconv import load


def test_every_example_runs(cli, web, bucket, cluster):
    make_named_in("in.vec")
    stand_ins = {
        "https://example.org": web.url,
        "s3://bucket": bucket,
        "tcp://10.0.0.1:8786": cluster.scheduler_address,
    }
    Runner(cli, stand_ins=stand_ins).run("docs/many-files.md")
    assert_table(load(f"{bucket}/out/"), IDS, VECTORS)
