import pytest

pytest.register_assert_rewrite("operating")

from operating import Desk  # noqa: E402


@pytest.fixture(scope="session")
def desk(cluster, tmp_path_factory):
    """The tests are one story: each starts where the last left the site."""
    return Desk(cluster, tmp_path_factory.mktemp("desk"))
