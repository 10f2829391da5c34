"""Every call into llama.cpp. Nothing else in chainflow touches ctypes.

A failed assertion in llama.cpp ends the process, so whatever it asserts is checked here first.
Only one thread at a time may use a `Context`.
"""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from chainflow.backends.llama.resources import Footprint, Limits, brief_spinning
from chainflow.backends.llama.scheduler import Run
from chainflow.errors import ModelError

if TYPE_CHECKING:
    from llguidance import LLTokenizer


def _load_library() -> tuple[Any, str]:
    """The bindings, untyped: their annotations describe C types, not what ctypes accepts."""
    with brief_spinning():
        from llama_cpp import __version__, llama_cpp
    return llama_cpp, __version__


lib, _VERSION = _load_library()

Logits = NDArray[np.float32]

FIRST_CELLS = 1024
"""llama.cpp zeroes its whole cache at once, so the cache starts small and grows when needed."""

_MOST_FILLERS = 3
_LOG_LEVEL_ERROR = 4  # from ggml.h; the table in the bindings is out of date
_CORES = threading.Lock()
"""Held while decoding. Two models that ran at once would stall each other at every barrier."""
_errors: dict[int, deque[str]] = {}


def _keep_error(level: int, text: bytes, _: object) -> None:
    if level == _LOG_LEVEL_ERROR:
        recent = _errors.setdefault(threading.get_ident(), deque(maxlen=4))
        recent.append(text.decode(errors="replace").strip())


_log_callback = lib.llama_log_callback(_keep_error)


def _failure(what: str) -> ModelError:
    """An error that carries what llama.cpp last complained of on this thread."""
    reasons = _errors.pop(threading.get_ident(), ())
    return ModelError(f"{what}: {'; '.join(reasons) or 'llama.cpp gave no reason'}")


@dataclass(frozen=True, slots=True)
class Special:
    """A token that the tokenizer matches whole, before it splits the rest of the text."""

    token: int
    text: str
    control: bool
    """If not, it was added by the model's makers, and llama.cpp matches it even in plain text."""
    strips_left: bool
    strips_right: bool


class Vocabulary:
    """A model's tokens. It is valid until the model is closed."""

    def __init__(self, pointer: int) -> None:
        self._pointer = pointer
        self._buffer = ctypes.create_string_buffer(256)
        self.size: int = lib.llama_vocab_n_tokens(pointer)
        self.bos: int = lib.llama_vocab_bos(pointer)
        self.eos: int = lib.llama_vocab_eos(pointer)
        self.adds_bos: bool = lib.llama_vocab_get_add_bos(pointer) and self.bos >= 0
        count = ctypes.c_int32()
        suppressed = lib.llama_vocab_get_suppress_tokens(pointer, ctypes.byref(count))
        self.suppressed = [suppressed[i] for i in range(count.value)]
        self.specials = self._find_specials()
        candidates = {self.eos, *(special.token for special in self.specials)}
        self.endings = {token for token in candidates if lib.llama_vocab_is_eog(pointer, token)}

    def _find_specials(self) -> list[Special]:
        control = lib.LLAMA_TOKEN_ATTR_CONTROL | lib.LLAMA_TOKEN_ATTR_UNKNOWN
        special = control | lib.LLAMA_TOKEN_ATTR_USER_DEFINED
        attributes_of = lib.llama_vocab_get_attr
        return [
            Special(
                token,
                self.piece(token).decode(errors="replace"),
                control=bool(attributes & control),
                strips_left=bool(attributes & lib.LLAMA_TOKEN_ATTR_LSTRIP),
                strips_right=bool(attributes & lib.LLAMA_TOKEN_ATTR_RSTRIP),
            )
            for token in range(self.size)
            if (attributes := attributes_of(self._pointer, token)) & special
        ]

    def piece(self, token: int) -> bytes:
        """The bytes of a token, with a control token spelt out. No bytes for an unknown id."""
        if not 0 <= token < self.size:
            return b""
        buffer = self._buffer
        length = lib.llama_token_to_piece(self._pointer, token, buffer, len(buffer), 0, True)
        if length < 0:
            self._buffer = ctypes.create_string_buffer(-length)
            return self.piece(token)
        return buffer.raw[:length]

    def tokenize(self, text: str) -> list[int]:
        """The tokens of plain text: no BOS is added and no control token is recognised."""
        data = text.encode()
        room = len(data) + 1
        while True:
            tokens = (ctypes.c_int32 * room)()
            count = lib.llama_tokenize(self._pointer, data, len(data), tokens, room, False, False)
            if count >= 0:
                return tokens[:count]
            room = -count

    def for_llguidance(self, pieces: list[bytes]) -> "LLTokenizer":
        """An llguidance tokenizer over `pieces` that calls back into this vocabulary."""
        from llguidance import LLTokenizer

        tokenizer: LLTokenizer = LLTokenizer.from_llamacpp(  # type: ignore[attr-defined]
            tokens=pieces,
            vocab_ptr=self._pointer,
            tokenize_fptr=ctypes.cast(lib._lib.llama_tokenize, ctypes.c_void_p).value,
            eos_token=sorted(self.endings),
            slices=[],  # they speed up masks, which are rarely needed, and double the set-up
        )
        return tokenizer


def _spells_any_text(vocabulary: int) -> bool:
    """Without byte tokens, SentencePiece ends the process at the first unknown character."""
    kind = lib.llama_vocab_type(vocabulary)
    if kind != lib.LLAMA_VOCAB_TYPE_SPM:
        return bool(kind != lib.LLAMA_VOCAB_TYPE_NONE)
    tokens = range(lib.llama_vocab_n_tokens(vocabulary))
    return any(lib.llama_vocab_get_attr(vocabulary, n) & lib.LLAMA_TOKEN_ATTR_BYTE for n in tokens)


def _stamp(path: Path) -> str:
    with suppress(OSError):  # loading it will say what is wrong
        file = path.stat()
        return ascii((_VERSION, path.resolve(), file.st_size, file.st_mtime_ns, file.st_ctime_ns))
    return ""


class Model:
    """The weights and metadata of a GGUF file that can generate text."""

    def __init__(self, path: Path) -> None:
        lib.llama_log_set(_log_callback, None)
        lib.llama_backend_init()
        _errors.pop(threading.get_ident(), None)
        parameters = lib.llama_model_default_params()
        parameters.n_gpu_layers = 0
        self.stamp = _stamp(Path(path))
        """Changes if the file or llama.cpp does."""
        self.pointer = lib.llama_model_load_from_file(os.fsencode(path), parameters)
        if not self.pointer:
            raise _failure(f"cannot load {path}")
        vocabulary = lib.llama_model_get_vocab(self.pointer)
        if not (self._generates() and _spells_any_text(vocabulary)):
            self.close()
            raise ModelError(f"cannot use {path}: it is not a model that can continue any text")
        self.vocabulary = Vocabulary(vocabulary)
        template = lib.llama_model_chat_template(self.pointer, None) or b""
        self.chat_template: str = template.decode(errors="replace")
        self.window: int = lib.llama_model_n_swa(self.pointer)
        self.stateful: bool = any(
            test(self.pointer) for test in (lib.llama_model_is_recurrent, lib.llama_model_is_hybrid)
        )

    def _generates(self) -> bool:
        return not (
            lib.llama_model_has_encoder(self.pointer)
            or lib.llama_model_is_diffusion(self.pointer)
            or self._setting("attention.causal") == "false"
            or self._number("pooling_type") > 0
        )

    def _metadata(self, key: str) -> str:
        value = ctypes.create_string_buffer(256)
        lib.llama_model_meta_val_str(self.pointer, key.encode(), value, len(value))
        return value.value.decode(errors="replace")

    def _setting(self, name: str) -> str:
        return self._metadata(f"{self._metadata('general.architecture')}.{name}")

    def _number(self, name: str) -> int:
        return int(value) if (value := self._setting(name)).isdecimal() else 0

    def first_cells(self) -> int:
        """A LongRoPE model encodes positions another way once its cache passes a certain size.

        A cache that grew past that size would hold keys that no longer fit, so it starts there.
        """
        threshold = self._number("rope.scaling.original_context_length")
        may_switch = threshold < lib.llama_model_n_ctx_train(self.pointer)
        is_yarn = self._setting("rope.scaling.type") == "yarn"
        return max(FIRST_CELLS, threshold + 1) if may_switch and not is_yarn else FIRST_CELLS

    def footprint(self) -> Footprint:
        """What the model's cache costs. For a hybrid it errs high: every layer counts as both."""
        layers = lib.llama_model_n_layer(self.pointer)
        width = lib.llama_model_n_embd(self.pointer)
        heads = max(1, lib.llama_model_n_head(self.pointer))
        head_size = self._number("attention.key_length") or width // heads
        keys = head_size * (lib.llama_model_n_head_kv(self.pointer) or heads)
        state = self._number("ssm.state_size") * self._number("ssm.inner_size")
        state += (self._number("wkv.head_size") + 4) * width
        return Footprint(
            trained_context=lib.llama_model_n_ctx_train(self.pointer),
            weight_bytes=lib.llama_model_size(self.pointer),
            cell_bytes=layers * keys * 4,  # a key and a value, in 16-bit floats
            state_bytes=layers * state * 4 if self.stateful else 0,
        )

    def close(self) -> None:
        if self.pointer:
            lib.llama_model_free(self.pointer)
            self.pointer = None


class Context:
    """A unified cache of many sequences, and the forward pass. It is the scheduler's `Memory`."""

    def __init__(self, model: Model, limits: Limits, threads: int) -> None:
        self._model, self._limits, self._threads = model, limits, threads
        self.rewinds = not (model.stateful or model.window)
        self._spare = _MOST_FILLERS if self.rewinds else 0
        """Sequences, cells and rows beyond the limits, for `_fillers`."""
        self._open(min(model.first_cells(), limits.cells))
        self._batch = lib.llama_batch_init(limits.batch + self._spare, 0, 1)

    def _open(self, cells: int) -> None:
        parameters = lib.llama_context_default_params()
        rows = max(self._limits.batch, self._limits.slots) + self._spare
        parameters.n_batch = parameters.n_ubatch = rows
        parameters.n_ctx = max(cells, rows)
        parameters.n_seq_max = parameters.n_outputs_max = self._limits.slots + self._spare
        parameters.n_threads = parameters.n_threads_batch = self._threads
        parameters.kv_unified = parameters.swa_full = parameters.no_perf = True
        parameters.op_offload = parameters.offload_kqv = False
        self._pointer = lib.llama_init_from_model(self._model.pointer, parameters)
        if not self._pointer:
            raise _failure(f"cannot make a cache of {cells:,} tokens")
        self._memory = lib.llama_get_memory(self._pointer)
        if not self._memory:
            lib.llama_free(self._pointer)
            raise ModelError("this is not a model that continues text: it keeps no context")
        self.cells: int = lib.llama_n_ctx(self._pointer)

    def grow(self, cells: int) -> None:
        """Move to a larger cache, with every sequence and all that they share."""
        size = lib.llama_state_get_size(self._pointer)
        state = (ctypes.c_uint8 * size)()
        size = lib.llama_state_get_data(self._pointer, state, size)
        lib.llama_free(self._pointer)
        self._open(cells)
        if not lib.llama_state_set_data(self._pointer, state, size):
            raise _failure(f"cannot grow the cache to {cells:,} tokens")

    def export(self, sequence: int, most_bytes: int) -> memoryview | None:
        """The state of a sequence. None if it is too large, or llama.cpp cannot give it."""
        if (size := lib.llama_state_seq_get_size(self._pointer, sequence)) > most_bytes:
            return None
        state = (ctypes.c_uint8 * size)()
        size = lib.llama_state_seq_get_data(self._pointer, state, len(state), sequence)
        return memoryview(state)[:size] if size else None

    def restore(self, sequence: int, state: bytes) -> bool:
        """Fill an empty sequence from `export`. If llama.cpp refuses, it stays empty."""
        source = ctypes.cast(ctypes.c_char_p(state), ctypes.POINTER(ctypes.c_uint8))
        if lib.llama_state_seq_set_data(self._pointer, source, len(state), sequence):
            return True
        self.truncate(sequence, 0)
        return False

    def copy(self, source: int, target: int, length: int) -> None:
        lib.llama_memory_seq_cp(self._memory, source, target, 0, length)

    def truncate(self, sequence: int, length: int) -> None:
        if not lib.llama_memory_seq_rm(self._memory, sequence, length, -1):
            raise _failure("cannot shorten a cached sequence")

    def can_rewind(self, sequence: int, length: int) -> bool:
        if self._model.stateful:
            return False
        if not self._model.window:
            return True
        # Cells that have left a sequence's window may have been given to another since.
        oldest: int = lib.llama_memory_seq_pos_min(self._memory, sequence)
        return 0 <= oldest <= max(0, length - self._model.window)

    def decode(self, runs: Sequence[Run], free_cells: int) -> list[Logits]:
        """One forward pass. The logits of each run that has jobs are valid until the next one."""
        if sum(len(run.tokens) for run in runs) > self._limits.batch:
            raise ValueError("more tokens than the batch holds")
        batch, row, outputs = self._batch, 0, []
        tokens, positions, wanted = batch.token, batch.pos, batch.logits
        counts, sequences = batch.n_seq_id, batch.seq_id
        fillers = self._fillers(runs, free_cells)
        for run in (*runs, *fillers):
            for position, token in enumerate(run.tokens, run.start):
                tokens[row], positions[row], wanted[row] = token, position, False
                counts[row], sequences[row][0] = 1, run.sequence
                row += 1
            if run.jobs:
                wanted[row - 1] = True
                outputs.append(row - 1)
        batch.n_tokens = row
        with _CORES:
            if code := lib.llama_decode(self._pointer, batch):
                raise _failure(f"the model failed to run (code {code})")
        for filler in fillers:
            self.truncate(filler.sequence, 0)
        return [self._logits(row) for row in outputs[: len(outputs) - len(fillers)]]

    def _fillers(self, runs: Sequence[Run], free_cells: int) -> list[Run]:
        """Rows that mean nothing. Kernels take rows in 4s and 16s, so 16 are quicker than 15."""
        rows = len(runs)
        missing = -rows % 16 if -rows % 16 <= _MOST_FILLERS else int(rows > 4 and rows % 4 == 3)
        is_plain = all(len(run.tokens) == 1 and run.jobs for run in runs)
        if not is_plain or missing > min(self._spare, free_cells):
            return []
        return [replace(runs[0], sequence=self._limits.slots + n, start=0) for n in range(missing)]

    def _logits(self, row: int) -> Logits:
        values = lib.llama_get_logits_ith(self._pointer, row)
        return np.ctypeslib.as_array(values, (self._model.vocabulary.size,))

    def close(self) -> None:
        lib.llama_batch_free(self._batch)
        lib.llama_free(self._pointer)
