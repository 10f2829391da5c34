"""Write SmolLM2-1.7B-Instruct (a 3.4 GB download) as a Q4_K_M GGUF of 1.1 GB.

    python benchmarks/speed/trained_model.py smollm2.gguf

It is the starter's larger sibling, so the starter's converter can read it.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import llama_cpp
from huggingface_hub import snapshot_download

from chainflow.backends.files.starter import SOURCES, convert

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def main() -> int:
    target = Path(sys.argv[1])
    source = Path(snapshot_download(REPOSITORY, allow_patterns=list(SOURCES)))
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype, settings.allow_requantize = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M, True
    with TemporaryDirectory(dir=target.parent) as folder:
        fine = Path(folder, "Q8_0.gguf")
        convert(source, fine, lambda *_: None)
        return llama_cpp.llama_model_quantize(os.fsencode(fine), os.fsencode(target), settings)


if __name__ == "__main__":
    sys.exit(main())
