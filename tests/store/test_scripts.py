from importlib.resources import files

from squad.store.scripts import script


def test_redis_compiles_every_script(play):
    """Lua limits a function's local names and outer names, which luacheck does not know."""
    names = [path.name.removesuffix(".lua") for path in (files("squad.store") / "lua").iterdir() if path.is_file()]
    assert "record" in names
    for name in names:
        assert play.client.script_load(script(name).source) == script(name).sha
