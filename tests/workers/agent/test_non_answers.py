import pytest

from squad_workers.agent.non_answers import is_written_call, without_reasoning

CALL = '{"name": "read_file", "arguments": {"path": "a.py"}}'


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"I will read it.\n<tool_call>{CALL}</tool_call>\nOne moment.",
        '<tool_call>{"name": "made_up"',
        "Let me look. <function=read_file><parameter=path>a.py</parameter></function>",
        '[TOOL_CALLS]read_file[ARGS]{"path": "a.py"}',
        '<|python_tag|>{"name": "read_file", "parameters": {}}',
        "<\uff5ctool\u2581calls\u2581begin\uff5c>read_file",
        'Looking.\n<function_calls><invoke name="read_file">',
        CALL,
        f"[{CALL}]",
        f'{{"type": "function", "function": {CALL}}}',
        f"I will read it:\n```json\n{CALL}\n```",
        '[read_file(path="a.py")]',
        '```tool_code\nprint(default_api.read_file(path="a.py"))\n```',
    ],
)
def test_a_call_written_as_text_is_recognised(text):
    assert is_written_call(text, ["read_file"])


@pytest.mark.parametrize(
    "text",
    [
        "I used read_file(path='a.py').",
        "Qwen wraps a call to read_file in `<tool_call>` tags.",
        "The parser looks for <tool_call> before it runs read_file.",
        f"It sends:\n```\n<tool_call>{CALL}</tool_call>\n```\nThe server parses that.",
        '{"name": "Ada", "arguments": ["for", "against"]}',
        '{"name": "read_file", "description": "Reads a file", "parameters": {}}',
        "connect(port=80)",
        "[1, 2]",
    ],
)
def test_an_answer_may_speak_of_calls(text):
    assert not is_written_call(text, ["read_file"])


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>\nHm.\n</think>\n\n42", "42"),
        ("Hm.\n</think>\n42", "42"),
        ("\n[THINK]Hm.[/THINK]42", "42"),
        ("<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>42", "42"),
        ("<think>Hm, and never done", ""),
        ("Strip the `</think>` tag.", None),
        ("It ends so:\n```\n</think>\n```", None),
        ("It writes <think>Hm.</think>", None),
    ],
)
def test_reasoning_is_no_part_of_an_answer(text, answer):
    assert without_reasoning(text) == (text if answer is None else answer)
