"""A very small language model, and a text that every Python installation has."""

import codecs
import contextlib
import importlib
import io

import torch
from torch import Tensor, nn

from nsdm_lib.problem import Problem


class CharacterTransformer(nn.Module):
    """A causal transformer, with no dropout, that gives the logits of each next character."""

    def __init__(self, alphabet: int, context: int, width: int, depth: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(alphabet, width)
        self.positions = nn.Embedding(context, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, 2, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(depth)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, alphabet))

    def forward(self, tokens: Tensor) -> Tensor:
        """From (passage, position) to (passage, character, position), as cross-entropy takes it."""
        length = tokens.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(length, tokens.device)
        hidden = self.characters(tokens) + self.positions.weight[:length]
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        return self.head(hidden).transpose(1, 2)


def zen_of_python() -> str:
    """Tim Peters's nineteen aphorisms, from the standard library's module `this`."""
    with contextlib.redirect_stdout(io.StringIO()):  # importing it prints them
        return codecs.decode(importlib.import_module("this").s, "rot13")


def next_character(
    text: str, context: int = 16, width: int = 24, depth: int = 1, seed: int = 0
) -> Problem:
    """Predict each character of `text` from those before it, in passages of `context` characters.

    The loss is the mean cross-entropy over the whole text, in nats.
    """
    if not 0 < context < len(text):
        raise ValueError(f"context must be from 1 to {len(text) - 1} for this text, not {context}")
    alphabet = {character: index for index, character in enumerate(sorted(set(text)))}
    tokens = torch.tensor([alphabet[character] for character in text])
    passages = tokens.unfold(0, context + 1, context)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = CharacterTransformer(len(alphabet), context, width, depth)
    return Problem(model, passages[:, :-1], passages[:, 1:], nn.CrossEntropyLoss())
