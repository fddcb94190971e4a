import pytest

pytest.register_assert_rewrite("operations.operating", "pair")

from pair import CE, Pair  # noqa: E402


@pytest.fixture(scope="session")
def desk(cluster, tmp_path_factory):
    """The tests are one story: each starts where the last left the site."""
    cluster.head = CE  # Where users type their commands, so that no fault reaches them.
    return Pair(cluster, tmp_path_factory.mktemp("desk"))
