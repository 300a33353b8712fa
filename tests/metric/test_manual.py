import re
from pathlib import Path


def test_the_examples_of_the_library_page_run_as_written(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["matrix"].shape == (10, 390)
    assert names["scores"][0] > names["scores"][1]
    assert names["same"].tolist() == [True, False]
    assert names["ratio"] > 0
