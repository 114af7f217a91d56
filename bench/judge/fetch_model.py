"""fetch_model.py REPOSITORY OUT.gguf: downloads a SmolLM2 model from Hugging Face and converts it to GGUF.

llama.cpp's own converter needs torch, which is several times the size of all else here.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Tensor = NDArray[np.float32]
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}; only BF16 is converted")
        first, last = entry["data_offsets"]
        halves = np.frombuffer(data[start + first : start + last], "<u2")
        # A bfloat16 is the upper half of a float32.
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def interleave(weights: Tensor, heads: int) -> Tensor:
    """Transformers rotates the two halves of a head against each other, and llama.cpp neighbouring rows."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(out: gguf.GGUFWriter, tokenizer: dict[str, Any], settings: dict[str, Any]) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(ids[settings["bos_token"]])
    out.add_eos_token_id(ids[settings["eos_token"]])
    out.add_add_bos_token(False)
    out.add_chat_template(settings["chat_template"])


def add_weights(out: gguf.GGUFWriter, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, weights in tensors(path):
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None:
            sys.exit(f"{source} is not a tensor of a Llama model")
        if source.endswith("q_proj.weight"):
            weights = interleave(weights, config["num_attention_heads"])
        elif source.endswith("k_proj.weight"):
            weights = interleave(weights, config["num_key_value_heads"])
        # conda-forge's build multiplies with BLAS, so it would widen smaller weights anew for each prompt.
        out.add_tensor(name, weights)


def main(repository: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        *texts, weights = (Path(hf_hub_download(repository, name, local_dir=folder)) for name in FILES)
        config, tokenizer, settings = (json.loads(path.read_bytes()) for path in texts)
        whole = Path(folder, target.name)
        out = gguf.GGUFWriter(whole, "llama")
        out.add_name(repository)
        add_shape(out, config)
        add_tokenizer(out, tokenizer, settings)
        add_weights(out, config, weights)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_tensors_to_file()
        out.close()
        whole.replace(target)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
