"""An instruction model on PyTorch in bfloat16, which is faster than conda-forge's llama.cpp."""

from importlib import import_module
from typing import Any

Messages = list[dict[str, str]]


class Model:
    def __init__(self, name: str, threads: int) -> None:
        # They are installed only for an evaluation, so the type checker does not have them.
        self.torch, transformers = import_module("torch"), import_module("transformers")
        self.torch.set_num_threads(threads)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=self.torch.bfloat16)
        self.cache = transformers.DynamicCache()
        self.cached: list[int] = []

    def next_token(self, messages: Messages) -> list[dict[str, Any]]:
        """The start that a prompt shares with the one before is not computed again."""
        text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        ids: list[int] = self.tokenizer(text, add_special_tokens=False).input_ids
        pairs = enumerate(zip(ids[:-1], self.cached, strict=False))
        shared = next((at for at, (new, old) in pairs if new != old), min(len(ids) - 1, len(self.cached)))
        if shared < len(self.cached):
            self.cache.crop(shared - len(self.cached))
        self.cached = ids
        with self.torch.inference_mode():
            output = self.model(
                self.torch.tensor([ids[shared:]]), past_key_values=self.cache, logits_to_keep=1
            )
        top = output.logits[0, -1].float().log_softmax(0).topk(20)
        found = zip(top.indices.tolist(), top.values.tolist(), strict=True)
        return [{"token": self.tokenizer.decode(token), "logprob": logprob} for token, logprob in found]
