"""squad's producer."""

from benchmarks.contenders import driver
from benchmarks.stack import turns
from squad import Squad


def main(settings):
    with Squad(settings["store"], cwd=settings["project"], model=settings["model"]) as squad:
        for count in driver.orders():
            list(turns(squad, count, **settings.get("task", {})))


if __name__ == "__main__":
    main(driver.settings())
