import pytest

from chainflow.backends.files import fetch
from chainflow.errors import ModelError


def test_a_path_may_be_relative_or_start_at_home(tmp_path, monkeypatch):
    model = tmp_path / "model.gguf"
    model.touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert fetch("~/model.gguf") == fetch("model.gguf") == model


def test_a_link_keeps_its_name_so_that_split_parts_are_found(tmp_path):
    (tmp_path / "blob").touch()
    link = tmp_path / "model-00001-of-00002.gguf"
    link.symlink_to("blob")
    assert fetch(str(link)) == link


def test_a_folder_is_refused_with_the_models_in_it(tmp_path):
    (tmp_path / "small.gguf").touch()
    with pytest.raises(ModelError, match=r"is a folder, not a GGUF file\n.*small\.gguf"):
        fetch(str(tmp_path))


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("missing.gguf", "there is no file at"),
        ("", "there is no file at"),
        ("~no-such-user/model.gguf", "there is no file at"),
        ("x" * 5000, "cannot get the model"),
        ("startr", "did you mean 'starter'?"),
        ("acme/tiny-GGUF:Q8_0", "did you mean 'hf:acme/tiny-GGUF:Q8_0'?"),
        ("https://huggingface.co/acme/tiny-GGUF", "did you mean 'hf:acme/tiny-GGUF'?"),
        ("hf:tiny", "the form hf:OWNER/REPO"),
        ("hf:../tiny", "the form hf:OWNER/REPO"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_spec_gives_its_cause_and_the_alternatives(spec, advice):
    with pytest.raises(ModelError) as caught:
        fetch(spec)
    assert advice in str(caught.value)
    assert "--model starter" in str(caught.value)
