"""Run the README's examples, and save what they print in its text blocks.

python -m tools.refresh_readme
"""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"
# A Python block, and the text block straight after it, if there is one.
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?", re.DOTALL | re.MULTILINE
)


def run_examples(text: str) -> list[tuple[re.Match[str], str]]:
    """Each example of a page, with what it prints when all are run from top to bottom."""
    namespace = {"__name__": "__main__"}
    outputs = []
    for example in EXAMPLE.finditer(text):
        with redirect_stdout(io.StringIO()) as printed:
            exec(example["code"], namespace)
        outputs.append((example, printed.getvalue()))
    return outputs


def refreshed(text: str) -> str:
    for example, printed in reversed(run_examples(text)):
        if example["shown"] is not None:
            text = text[: example.start("shown")] + printed + text[example.end("shown") :]
    return text


if __name__ == "__main__":
    README.write_text(refreshed(README.read_text(encoding="utf-8")), encoding="utf-8")
