"""Pictures and sentences in one space: SigLIP 2's embeddings (Tschannen et al., 2025)."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lookalike_core import limits
from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_core.memory import MEGABYTE, residents
from lookalike_core.threads import stop_if_abandoned
from lookalike_vision.features.context import ImageContext
from lookalike_vision.features.feature import Feature, LabelScore, TextEncoder
from lookalike_vision.features.metrics import Cosine, unit
from lookalike_vision.models import Models

DIMENSIONS = 768

_TOKENIZER_BYTES = 64 * MEGABYTE
_TOKENS = 64
"""The model reads exactly this many: the sentence's own, an end mark, and then padding."""
_LABEL_PROMPT = "a photo of {}."


def embed_texts(models: Models, texts: Sequence[str]) -> Floats:
    """The vectors of sentences, to compare with those of pictures. The picture tower is not loaded.

    Args:
        models: Includes ``DESCRIPTION.models``.
        texts: Sentences in any language that the model knows. Letter case does not count.

    Returns:
        float32 (len(texts), 768), each row of unit length.

    Raises:
        InvalidInputError: A sentence is blank, or longer than the model reads.
    """
    vocabulary = _vocabulary(models.paths["description_vocabulary"])
    sentences = [vocabulary.tokenize(text) for text in texts]
    vectors = np.empty((len(texts), DIMENSIONS), np.float32)
    for row, tokens in enumerate(sentences):
        stop_if_abandoned()
        vectors[row] = unit(models["description_text"].run(tokens=vocabulary.look_up(tokens))[0][0])
    return vectors


def score_labels(models: Models, picture: Floats, labels: Sequence[str]) -> list[LabelScore]:
    """Score a picture against the caller's labels. Their vectors are remembered for the next picture.

    Args:
        models: Includes ``DESCRIPTION.models``.
        picture: The picture's ``description`` vector, (768,).
        labels: Words or phrases, such as ``dog`` or ``a city at night``. Repeated ones count once.

    Returns:
        A score for each label, the best first.

    Raises:
        InvalidInputError: There are no labels or too many, or one is blank or too long.
    """
    labels = list(dict.fromkeys(labels))
    limits.require_between("the number of labels", len(labels), 1, limits.LABELS)
    paths = tuple((name, models.paths[name]) for name in ("description_text", "description_vocabulary"))
    vocabulary = _vocabulary(models.paths["description_vocabulary"])
    for label in labels:
        vocabulary.tokenize(label)  # Refuse a bad label in the user's own words, before any work.
    similarities = np.stack([_label_vector(paths, label) for label in labels]) @ unit(picture)
    logits = similarities.astype(np.float64) * vocabulary.scale + vocabulary.bias
    odds = np.exp(logits)
    scores = zip(
        labels, (odds / odds.sum()).tolist(), (odds / (1 + odds)).tolist(), similarities.tolist(), strict=True
    )
    return sorted(map(LabelScore._make, scores), key=lambda one: -one.similarity)


@lru_cache(maxsize=4 * limits.LABELS)
def _label_vector(paths: tuple[tuple[str, Path], ...], label: str) -> Floats:
    vector: Floats = embed_texts(Models(dict(paths)), [_LABEL_PROMPT.format(label.strip())])[0]
    return vector


class _Vocabulary:
    """The tokenizer and the token embeddings. Their table is 200 MB, so it stays on disk."""

    def __init__(self, path: Path) -> None:
        from safetensors import SafetensorError, safe_open
        from sentencepiece import SentencePieceProcessor

        self._lease = residents.lease(_TOKENIZER_BYTES, "the tokenizer")
        try:
            file: Any = safe_open(path, "np")
            self._tokenizer = SentencePieceProcessor(model_proto=file.get_tensor("tokenizer").tobytes())
            self._levels, self._steps = file.get_slice("levels"), file.get_slice("steps")
            self.scale, self.bias = (file.get_tensor(name).item() for name in ("scale", "bias"))
        except (OSError, RuntimeError, SafetensorError) as error:
            raise UnavailableError(f"the model {path.name} can't be loaded: {error}") from error

    def tokenize(self, text: str) -> list[int]:
        """The ids of a sentence's tokens, with the end mark and the padding."""
        limits.require_between("the length of a description", len(text), 0, limits.DESCRIPTION_CHARACTERS)
        words = unicodedata.normalize("NFC", text).lower().split()
        if not words:
            raise InvalidInputError("a description or a label is blank: say in words what the picture shows")
        ids = [*self._tokenizer.encode(" ".join(words).encode(errors="replace")), self._tokenizer.eos_id()]
        if len(ids) > _TOKENS:
            raise InvalidInputError(
                f"{text[:40]!r}... has {len(ids) - 1} tokens, but the model reads {_TOKENS - 1}, "
                "or about 50 words: shorten it"
            )
        return ids + [self._tokenizer.pad_id()] * (_TOKENS - len(ids))

    def look_up(self, ids: list[int]) -> Floats:
        """float32 (len(ids), 768): the tokens' embeddings."""
        return np.concatenate([self._levels[at : at + 1] * self._steps[at : at + 1] for at in ids])


_vocabulary = lru_cache(maxsize=2)(_Vocabulary)


def _describe(context: ImageContext) -> Floats:
    _, (embedding, *_) = context.siglip
    return unit(embedding[0])


DESCRIPTION = Feature(
    name="description",
    version=1,
    describe=_describe,
    dimensions=lambda bins: DIMENSIONS,
    metric=Cosine("int8"),
    spread=0.15,
    weight=15,
    centred=True,
    short_dimensions=512,
    models=("description", "description_text", "description_vocabulary"),
    text=TextEncoder(embed_texts, score_labels, spread=0.045, fits_within=0.91),
)
