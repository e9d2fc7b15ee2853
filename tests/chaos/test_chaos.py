from tests.chaos.run import run


def test_a_short_run_loses_and_doubles_nothing(tmp_path):
    wanted = {"kills": 2, "freezes": 1, "restarts": 1, "refusals": 1}

    findings = run(tmp_path, seed=1, sessions=60, commands=0.4, lease=1.5, wanted=wanted)

    # It is too short to use every feature.
    assert findings.keys() <= {"features that were never used"}
