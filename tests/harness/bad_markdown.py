"""Markdown that makes a careless parser take quadratic time, or recurse until its stack overflows."""

_UNITS = ("[", "[a](", "[a](b(", "*a ", "**a ", "_a ", "`a``", "~~a ", "> ", "- ", "1. ", "|", "|-\n", "http://", "\\")

# Draws each text in the page. It gives the milliseconds that each took, and how much of it is shown.
DRAW = """async (texts) => {
  const { markdown } = await import("/static/lib/markdown.js");
  return texts.map((text) => {
    const began = performance.now();
    const element = document.body.appendChild(markdown(text));
    const height = element.offsetHeight;
    element.remove();
    return { height, milliseconds: performance.now() - began };
  });
}"""


def bad_markdown(length):
    """Texts of just under `length` characters."""
    repeated = [unit * (length // len(unit) - 1) for unit in _UNITS]
    stairs = "".join(f"{'  ' * depth}- a\n" for depth in range(int(length**0.5) - 5))
    return [*repeated, stairs, "~" * (length - 2) + "`", "a|\n" + "|-" * (length // 2 - 3) + "x"]
