from tests.chaos.run import run


def test_a_short_run_loses_and_doubles_nothing(tmp_path):
    assert run(tmp_path, seed=1, sessions=60, lease=1.5, wanted={"kill": 2, "freeze": 1, "restart": 1, "refusal": 1})
