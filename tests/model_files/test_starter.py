"""The conversion, on a one-layer model of the starter's family."""

import json
import struct
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import pytest

from chainflow.backends.files import fetch, starter
from chainflow.errors import ModelError

WIDTH = 32
CONFIG = {
    "vocab_size": 4,
    "max_position_embeddings": 64,
    "num_hidden_layers": 1,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000,
    "eos_token_id": 0,
}
TOKENIZER = {
    "added_tokens": [{"id": 0, "content": "<|im_end|>", "special": True}],
    "model": {"vocab": {"ab": 3, "a": 1, "b": 2, "<|im_end|>": 0}, "merges": ["a b"]},
}
NUMBERED_ROWS = np.repeat(np.arange(8, dtype=np.float32)[:, None], WIDTH, axis=1)


def safetensors(tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        bf16 = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        span = [len(data), len(data) + len(bf16)]
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": span}
        data += bf16
    encoded = json.dumps(header).encode()
    return struct.pack("<Q", len(encoded)) + encoded + data


@pytest.fixture(autouse=True)
def _repository(hub):
    weights = {
        "model.layers.0.self_attn.k_proj.weight": NUMBERED_ROWS,
        "model.layers.0.self_attn.v_proj.weight": NUMBERED_ROWS,
        "model.norm.weight": np.full(WIDTH, 1.5, np.float32),
    }
    hub.repositories[starter.REPOSITORY] = {
        "config.json": json.dumps(CONFIG).encode(),
        "tokenizer.json": json.dumps(TOKENIZER).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": "{{ messages }}"}).encode(),
        "model.safetensors": safetensors(weights),
    }


def test_matrices_are_quantized_and_only_rotated_ones_are_reordered():
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(fetch("starter")).tensors}

    def row_order(name):
        values = gguf.dequantize(tensors[name].data, gguf.GGMLQuantizationType.Q8_0)
        return values[:, 0].round().tolist()

    assert row_order("blk.0.attn_k.weight") == [0, 2, 1, 3, 4, 6, 5, 7]
    assert row_order("blk.0.attn_v.weight") == [0, 1, 2, 3, 4, 5, 6, 7]
    assert tensors["output_norm.weight"].data.tolist() == [1.5] * WIDTH


def test_the_vocabulary_keeps_its_order_control_tokens_and_template():
    fields = gguf.GGUFReader(fetch("starter")).fields
    assert fields["tokenizer.ggml.tokens"].contents() == ["<|im_end|>", "a", "b", "ab"]
    assert fields["tokenizer.ggml.token_type"].contents()[:2] == [3, 1]
    assert fields["tokenizer.ggml.eos_token_id"].contents() == 0
    assert fields["tokenizer.chat_template"].contents() == "{{ messages }}"


def test_it_is_converted_once(hub):
    path = fetch("starter")
    hub.repositories.clear()
    assert fetch("starter", lambda *report: pytest.fail("nothing is left to do")) == path


def test_an_interrupted_conversion_leaves_nothing_behind(tmp_path):
    def interrupt(what, done, total):
        if what.startswith("converting"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch("starter", interrupt)
    assert [entry.name for entry in (tmp_path / "cache").iterdir()] == ["hub"]


def test_conversions_that_race_all_end_with_a_whole_file():
    with ThreadPoolExecutor(3) as pool:
        [path] = set(pool.map(fetch, ["starter"] * 3))
    assert len(gguf.GGUFReader(path).tensors) == 3


def test_sources_that_cannot_be_converted_are_a_model_error(hub):
    hub.repositories[starter.REPOSITORY]["config.json"] = b"<html>Sign in to the network</html>"
    with pytest.raises(ModelError, match="cannot be converted"):
        fetch("starter")
