"""Write a GGUF with Qwen2.5-1.5B's shapes, vocabulary size and Q4_K_M types, and random weights.

    python benchmarks/speed/shaped_model.py shaped.gguf

It writes nonsense until `max_tokens`, so it is good for timing and nothing else.
"""

import sys

import gguf
import numpy as np

from chainflow.backends.files import fetch

LAYERS, WIDTH, INNER, HEADS, KV_HEADS, VOCABULARY = 28, 1536, 8960, 12, 2, 151_936
Q4, Q6 = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q6_K
SCALE_BYTES = {Q4: slice(0, 4), Q6: slice(-2, None)}  # a block's float16 scales
SCALES = {Q4: [1e-4, 7.5e-4], Q6: [2e-5]}


def add_matrix(writer: gguf.GGUFWriter, name: str, rows: int, columns: int, kind: int) -> None:
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    dice = np.random.default_rng(list(name.encode()))
    blocks = dice.integers(0, 256, (rows * columns // weights, size), np.uint8)
    blocks[:, SCALE_BYTES[kind]] = np.array(SCALES[kind], np.float16).view(np.uint8)
    writer.add_tensor(f"{name}.weight", blocks.reshape(rows, -1), raw_dtype=kind)


def add_vocabulary(writer: gguf.GGUFWriter) -> None:
    """The starter's, padded with words that no text is split into."""
    fields = gguf.GGUFReader(fetch("starter")).fields
    for key, field in fields.items():
        if key.startswith("tokenizer."):
            value = field.contents()
            if key.endswith(".tokens"):
                value += [f"Ġpad{index}" for index in range(len(value), VOCABULARY)]
            elif key.endswith(".token_type"):
                value += [int(gguf.TokenType.NORMAL)] * (VOCABULARY - len(value))
            writer.add_key_value(key, value, *field.types)


def main() -> None:
    writer = gguf.GGUFWriter(sys.argv[1], "llama")
    add_vocabulary(writer)
    writer.add_context_length(32768)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-6)
    add_matrix(writer, "token_embd", VOCABULARY, WIDTH, Q4)
    add_matrix(writer, "output", VOCABULARY, WIDTH, Q6)
    norms, kv_width = ["output_norm"], WIDTH // HEADS * KV_HEADS
    for layer in range(LAYERS):
        finer = Q6 if layer % 2 else Q4
        for name, *shape in [
            ("attn_q", WIDTH, WIDTH, Q4),
            ("attn_k", kv_width, WIDTH, Q4),
            ("attn_v", kv_width, WIDTH, finer),
            ("attn_output", WIDTH, WIDTH, Q4),
            ("ffn_gate", INNER, WIDTH, Q4),
            ("ffn_up", INNER, WIDTH, Q4),
            ("ffn_down", WIDTH, INNER, finer),
        ]:
            add_matrix(writer, f"blk.{layer}.{name}", *shape)
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
