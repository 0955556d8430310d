from benchmarks.cluster import COLUMNS, DEPTH, fit_gputree, table
from benchmarks.cluster_traffic import estimate, metered


def test_traffic_is_counted_by_level_and_scaled(client):
    with metered() as lines:
        model = fit_gputree(client, *table(12_000))
    assert model.tree_.n_node_samples[0] == 12_000
    assert [line["depth"] for line in lines[:3]] == ["setup", 0, 1]
    assert len(lines) <= DEPTH + 3
    histogram_bytes = COLUMNS * 2 * 256 * 4
    assert 3 * histogram_bytes < lines[1]["client_bytes"] < 12_000 * COLUMNS * 4
    assert lines[-1]["peer_bytes"] > 0
    few, many = (estimate(lines, 12_000, 3, 10**9, gpus) for gpus in (8, 64))
    assert many["client_bytes"] == 8 * few["client_bytes"] > 0
