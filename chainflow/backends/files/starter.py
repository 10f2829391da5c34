"""Convert the starter model, which is published only as safetensors, to a Q8_0 GGUF.

This is no general converter: it knows one Llama-style model with a byte-level BPE vocabulary.
"""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from chainflow.model import Progress

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
FILE_NAME = "SmolLM2-135M-Instruct-Q8_0.gguf"

_Q8_0 = gguf.GGMLQuantizationType.Q8_0


def convert(source: Path, target: Path, progress: Progress) -> None:
    """Write the model whose `SOURCES` are in the folder `source` to the file `target`."""
    config = json.loads((source / "config.json").read_bytes())
    with closing(gguf.GGUFWriter(target, "llama")) as writer:
        _add_architecture(writer, config)
        _add_vocabulary(writer, source)
        _add_weights(writer, source / "model.safetensors", config, progress)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name(REPOSITORY.partition("/")[2])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(_head_size(config))


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    control = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    # The merges, the ids of the special tokens and the chat template.
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _add_weights(
    writer: gguf.GGUFWriter, file: Path, config: dict[str, Any], progress: Progress
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = gguf.utility.SafetensorsLocal(file).tensors
    for done, (source_name, tensor) in enumerate(tensors.items(), start=1):
        name = names[source_name.removesuffix(".weight")] + ".weight"
        weights = gguf.dequantize(tensor.mmap_bytes(), gguf.GGMLQuantizationType[tensor.dtype])
        weights = weights.reshape(tensor.shape)
        if name.endswith((".attn_q.weight", ".attn_k.weight")):
            weights = _interleave_halves(weights, _head_size(config))
        if weights.ndim == 1:  # llama.cpp wants the norms in F32
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, _Q8_0), raw_dtype=_Q8_0)
        progress("converting the starter model", done, len(tensors))


def _interleave_halves(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Reorder each head's rows: transformers rotates row i with i + half, llama.cpp with i + 1."""
    halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def _head_size(config: dict[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])
