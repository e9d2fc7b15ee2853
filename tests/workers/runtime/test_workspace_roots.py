from squad.testing import call


def test_a_worker_works_only_under_its_roots(fleet, tmp_path):
    first, second, lookalike, outside = (tmp_path / name for name in ("first", "second", "first-too", "outside"))
    for folder in (first / "deep", first / "swapped", second, lookalike, outside):
        folder.mkdir(parents=True)
    (first / "way-out").symlink_to(outside)
    (outside / "way-in").symlink_to(first)
    (tmp_path / "link-to-second").symlink_to(second)
    fleet.model.script = [call("run_command", command="touch was-here"), "Done."]
    allowed = [first, first / "deep", second, outside / "way-in"]
    refused = [outside, lookalike, first / "way-out", first / "../outside", tmp_path, first / "swapped"]
    squad = fleet.squad()
    agents = {folder: squad.start("Go", preset="anvil", cwd=folder) for folder in allowed + refused}
    # The producer saw a directory here, so only the worker can notice the link.
    (first / "swapped").rmdir()
    (first / "swapped").symlink_to(outside)

    fleet.worker(SQUAD_WORKSPACE_ROOTS=f"{first}, {tmp_path / 'link-to-second'}")

    reports = {folder: agent.wait(30) for folder, agent in agents.items()}
    assert [folder for folder, report in reports.items() if report.status == "completed"] == allowed
    assert all("outside this worker's SQUAD_WORKSPACE_ROOTS" in reports[folder].error for folder in refused)
    assert len(fleet.model.requests) == 2 * len(allowed)
    assert not any((folder / "was-here").exists() for folder in (outside, lookalike, tmp_path))
