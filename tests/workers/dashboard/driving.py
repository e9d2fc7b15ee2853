"""What the tests of Flower do to it."""

from tests.harness import until


def watching(flower):
    """Once it hears the workers' events."""
    until(lambda: any("worker-heartbeat" in worker for worker in flower.json("/workers?json=1")["data"]))
    return flower


def name_of(flower, worker):
    return until(lambda: [name for name in flower.json("/api/workers?status=1") if f"-{worker.pid}@" in name])[0]


def tasks_of(flower, subagent):
    return [task for task in flower.json("/api/tasks").values() if task["session"] == subagent.id]


def task_of(flower, subagent, state, turn=1):
    def is_it(task):
        return task["state"] == state and task["kwargs"].startswith(f"turn={turn} ")

    return until(lambda: next(filter(is_it, tasks_of(flower, subagent)), None))


def revoke(flower, task, terminate=False):
    return flower.json(f"/api/task/revoke/{task['uuid']}", {"terminate": terminate})["message"]
