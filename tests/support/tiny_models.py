"""Writes tiny random-weight GGUF files, one for each way that llama.cpp keeps a context.

The weights are large enough for the logits to depend on the whole context, so a wrong cache shows.
"""

import gguf
import numpy as np

ARCHITECTURES = {"plain": "llama", "window": "gemma3", "hybrid": "lfm2", "recurrent": "mamba"}
WIDTH, HEADS, LAYERS, WINDOW = 64, 2, 4, 16
CONTROL = ["<s>", "</s>", "<|turn|>"]
ADDED = ["<think>", "</think>"]
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}{% endfor %}"
    "<|turn|>assistant\n{% if not enable_thinking %}<think></think>{% endif %}"
)


def write_model(
    path,
    kind="plain",
    *,
    template=TEMPLATE,
    context=4096,
    causal=True,
    scale=1.0,
    byte_tokens=256,
    long_rope_from=None,
):
    """A model with a SentencePiece vocabulary of bytes. `scale` multiplies its logits."""
    writer = gguf.GGUFWriter(path, ARCHITECTURES[kind])
    size = _add_vocabulary(writer, template, byte_tokens)
    _add_settings(writer, kind, context)
    writer.add_causal_attention(causal)
    random = np.random.default_rng(0)
    if long_rope_from:
        writer.add_rope_scaling_type(gguf.RopeScalingType.LONGROPE)
        writer.add_rope_scaling_orig_ctx_len(long_rope_from)
        for name, factor in (("short", 1), ("long", 8)):
            factors = np.full(WIDTH // HEADS // 2, factor, np.float32)
            writer.add_tensor(f"rope_factors_{name}.weight", factors)

    def add(name, *shape, gain=1.0):
        values = random.normal(size=shape) * gain / shape[-1] ** 0.5
        writer.add_tensor(name, values.astype(np.float32))

    add("token_embd.weight", size, WIDTH, gain=1 if kind == "window" else 8)
    add("output.weight", size, WIDTH, gain=4 * scale)
    norms = {"token_embd_norm" if kind == "hybrid" else "output_norm": WIDTH}
    for layer in range(LAYERS):
        matrices, layer_norms = _layer(kind, layer)
        for name, shape in matrices.items():
            add(f"blk.{layer}.{name}", *shape, gain=1.5)
        norms |= {f"blk.{layer}.{name}": length for name, length in layer_norms.items()}
        if kind == "recurrent":
            writer.add_tensor(f"blk.{layer}.ssm_a", np.full((2 * WIDTH, 16), -0.02, np.float32))
    for name, length in norms.items():
        writer.add_tensor(f"{name}.weight", np.ones(length, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_vocabulary(writer, template, byte_tokens):
    kinds = gguf.TokenType
    tokens = {"<unk>": kinds.UNKNOWN} | dict.fromkeys(CONTROL, kinds.CONTROL)
    tokens |= dict.fromkeys(ADDED, kinds.USER_DEFINED)
    tokens |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(byte_tokens)}
    tokens["▁"] = kinds.NORMAL
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(True)
    if template:
        writer.add_chat_template(template)
    return len(tokens)


def _add_settings(writer, kind, context):
    writer.add_context_length(context)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_feed_forward_length(2 * WIDTH)
    writer.add_head_count(0 if kind == "recurrent" else HEADS)
    if kind == "window":
        writer.add_sliding_window(WINDOW)
        writer.add_sliding_window_pattern(2)
    elif kind == "hybrid":
        writer.add_head_count_kv([0, HEADS] * (LAYERS // 2))
        writer.add_shortconv_l_cache(3)
    elif kind == "recurrent":
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(2 * WIDTH)
        writer.add_ssm_state_size(16)
        writer.add_ssm_time_step_rank(8)


def _layer(kind, layer):
    """The shapes of one layer's matrices, and the lengths of its norms."""
    inner = 2 * WIDTH
    if kind == "recurrent":
        return {
            "ssm_in.weight": (2 * inner, WIDTH),
            "ssm_conv1d.weight": (inner, 4),
            "ssm_conv1d.bias": (inner,),
            "ssm_x.weight": (8 + 2 * 16, inner),
            "ssm_dt.weight": (inner, 8),
            "ssm_dt.bias": (inner,),
            "ssm_d": (inner,),
            "ssm_out.weight": (WIDTH, inner),
        }, {"attn_norm": WIDTH}
    matrices = {"ffn_gate": (inner, WIDTH), "ffn_up": (inner, WIDTH), "ffn_down": (WIDTH, inner)}
    norms = {"attn_norm": WIDTH, "ffn_norm": WIDTH}
    if kind == "hybrid" and layer % 2 == 0:
        matrices["shortconv.conv"] = (WIDTH, 3)
        matrices["shortconv.in_proj"] = (3 * WIDTH, WIDTH)
        matrices["shortconv.out_proj"] = (WIDTH, WIDTH)
    else:
        matrices |= {f"attn_{part}": (WIDTH, WIDTH) for part in ("q", "k", "v", "output")}
        if kind != "plain":
            norms |= {"attn_q_norm": WIDTH // HEADS, "attn_k_norm": WIDTH // HEADS}
    if kind == "window":
        norms |= {"post_attention_norm": WIDTH, "post_ffw_norm": WIDTH}
    return {f"{name}.weight": shape for name, shape in matrices.items()}, norms
