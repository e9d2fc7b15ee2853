def by_task(**scripts):
    """A script for a tree of agents: each session follows the answers named by its task's first word.

    An answer may be a function of the request. The last one is repeated.
    """

    def script(request):
        answers = scripts[request.task.split()[0]]
        answer = answers[min(request.step, len(answers) - 1)]
        return answer(request) if callable(answer) else answer

    return script


def fail_then(*answers):
    """Gives one answer to each request in turn, whatever its step, and repeats the last."""
    waiting = list(answers)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]
