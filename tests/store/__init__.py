import pytest

pytest.register_assert_rewrite("tests.store.players", "tests.store.raw")
