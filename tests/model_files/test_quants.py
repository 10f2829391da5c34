import pytest

from chainflow.backends.files.quants import choose_files
from chainflow.errors import HintError

FILES = [
    "README.md",
    "tiny-q4_k.gguf",
    "tiny-Q4_K_M.gguf",
    "tiny-IQ4_XS.gguf",
    "tiny.Q4_0.gguf",
    "tiny-Q4_0_4_4.gguf",
    "tiny-UD-Q4_K_XL.gguf",
    "tiny-bf16.gguf",
    "tiny_f16.gguf",
    "mmproj-tiny-f16.gguf",
    "imatrix.gguf",
]


@pytest.mark.parametrize(
    ("quant", "file"),
    [
        ("", "tiny-Q4_K_M.gguf"),
        ("Q4_K", "tiny-q4_k.gguf"),
        ("Q4_K_M", "tiny-Q4_K_M.gguf"),
        ("Q4_0", "tiny.Q4_0.gguf"),
        ("Q4_K_XL", "tiny-UD-Q4_K_XL.gguf"),
        ("UD-Q4_K_XL", "tiny-UD-Q4_K_XL.gguf"),
        ("F16", "tiny_f16.gguf"),
        ("TINY-BF16.GGUF", "tiny-bf16.gguf"),
    ],
)
def test_a_quant_names_exactly_one_file(quant, file):
    assert choose_files(FILES, quant) == (file,)


@pytest.mark.parametrize("quant", ["Q4", "Q4_XS", "K_M", "Q8_0"])
def test_an_unknown_quant_lists_those_there_are(quant):
    with pytest.raises(HintError, match=f"has no {quant}") as caught:
        choose_files(FILES, quant)
    assert caught.value.hint.endswith(": BF16, F16, IQ4_XS, Q4_0, Q4_0_4_4, Q4_K, Q4_K_M, Q4_K_XL")


@pytest.mark.parametrize(
    "files",
    [["m-Q8_0.gguf", "m-Q2_K.gguf", "m-F16.gguf"], ["model.gguf", "mmproj.gguf", "imatrix.gguf"]],
)
def test_the_default_falls_back_to_a_larger_quant_or_the_only_model(files):
    assert choose_files(files, "") == (files[0],)


def test_two_models_of_one_quant_are_not_guessed_between():
    files = ["base-Q4_K_M.gguf", "chat-Q4_K_M.gguf"]
    with pytest.raises(HintError, match="several files") as caught:
        choose_files(files, "Q4_K_M")
    assert ", ".join(files) in caught.value.hint


def test_a_split_model_gives_every_part_in_order_unless_it_is_also_whole():
    parts = ("m-q8_0-00001-of-00002.gguf", "m-q8_0-00002-of-00002.gguf")
    assert choose_files(reversed(parts), "Q8_0") == parts
    assert choose_files([*parts, "m-q8_0.gguf"], "Q8_0") == ("m-q8_0.gguf",)


def test_a_missing_part_is_named():
    with pytest.raises(HintError, match=r"lacks m-00002-of-00002\.gguf"):
        choose_files(["m-00001-of-00002.gguf"], "")
