import pytest

from squad import Report
from squad.cli.follow import conclude

EXACT = '{\n  "price": 1.10,\n  "name": "Zo\\u00eb"\n}'


@pytest.mark.parametrize(
    ("text", "printed"), [(EXACT, EXACT), (f"Here:\n```json\n{EXACT}\n```", '{"price": 1.1, "name": "Zoë"}')]
)
def test_a_typed_answer_is_printed_exactly_unless_it_is_fenced(capsys, text, printed):
    conclude(Report.model_construct(text=text, output={"price": 1.1, "name": "Zoë"}, status="completed"))

    assert capsys.readouterr().out == printed + "\n"
