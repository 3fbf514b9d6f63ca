"""From a transducer's encoder output to words, by the search that the options name."""

from collections.abc import Iterable, Sequence
from itertools import chain

from torch import Tensor

from gss.errors import InputError
from tsasr.recognizers.base import SearchOptions, Word, join_pieces
from tsasr.search.base import Emission, Search, Transducer
from tsasr.search.beam import Beam, Scorer
from tsasr.search.greedy import Greedy
from tsasr.search.ngram import Arpa, Fusion
from tsasr.search.phrases import Phrases


class Decoder:
    """`pieces` is each token's text, with a space before one that starts a word."""

    def __init__(
        self, model: Transducer, pieces: Sequence[str], bias: Tensor, frame_seconds: float, options: SearchOptions
    ) -> None:
        self.model, self.pieces, self.bias, self.frame_seconds = model, pieces, bias, frame_seconds
        self.method, self.size = options.chosen, options.beam
        self.scorers: list[Scorer] = []
        if options.phrases:
            self.scorers.append(Phrases.read(options.phrases, pieces, options.phrase_weight))
        if options.lm:
            self.scorers.append(Fusion(Arpa(options.lm), pieces, options.lm_weight, options.lm_bonus))
        self.check()

    def check(self) -> None:
        if self.method == "fast_beam":
            raise InputError("--search fast_beam needs an RNN-T with a stateless predictor; use --search beam")

    def search(self, rows: int) -> Search:
        if self.method == "greedy":
            return Greedy(self.model, self.bias, rows)
        return Beam(self.model, self.bias, rows, self.size, self.scorers)

    def timed(self, emissions: Iterable[Emission]) -> list[Word]:
        step = self.frame_seconds
        return [Word(self.pieces[token], start * step, end * step) for token, start, end in emissions]

    def words(self, encoded: Tensor, lengths: Sequence[int], chunk: int | None = None) -> list[list[Word]]:
        """For whole utterances (N, T, dim). Given `chunk` frames at a time, a search decides as in a stream."""
        search, step = self.search(len(lengths)), chunk or encoded.shape[1]
        parts = [
            search.advance(encoded[:, start : start + step], [min(max(length - start, 0), step) for length in lengths])
            for start in range(0, encoded.shape[1], step)
        ]
        return [join_pieces(self.timed(chain(*own))) for own in zip(*parts, search.finish(), strict=True)]
