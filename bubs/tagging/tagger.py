"""`Tagger`: named entities or parts of speech, ready-made or from your own data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

from typing_extensions import Self

from bubs.arrays import Floats
from bubs.chunks import chunked, chunked_until_error, split_rows
from bubs.engine.embedder import Known
from bubs.engine.head import HeadRunner
from bubs.engine.threads import available_cores
from bubs.errors import require_one_of
from bubs.files import PathLike
from bubs.models.archive import check_archive_output
from bubs.models.loading import ModelSource
from bubs.models.names import model_paths
from bubs.models.tagger import TaggerModel, write_tagger
from bubs.models.word_sources import WordSource
from bubs.readers.documents import Record
from bubs.tagging.data.reader import Settings, Tagged, read_tagged, read_training_data
from bubs.tagging.features import Features
from bubs.tagging.loading import default_compute_type, load_tagger, tagger_in_keras
from bubs.tagging.names import NameTrimmer, with_markup_barred
from bubs.tagging.reports.evaluation import Evaluation, evaluate_corpus
from bubs.tagging.texts import Prediction, Span, TaggedText
from bubs.tagging.training.origin import Origin
from bubs.tagging.training.recipe import Choices
from bubs.tagging.votes import with_voted_types
from bubs.tags.schemes import TagScheme
from bubs.text.tokenizers import DEFAULT_SPLIT, SPLITS, get_tokenizer
from bubs.text.tokens import (
    TokenizedText,
    check_sentences,
    check_text,
    check_texts,
    warn_if_unsplit,
)

_CHARACTERS_PER_TOKEN = 16  # Far more than in prose.


class Tagger:
    """Finds names, parts of speech or any other labelled spans in text.

    It is a BiLSTM-CRF, called its head, on the vectors of a language model. Get one from `load`,
    `train` or `from_keras`. It needs neither Keras nor torch, and is safe to share among threads
    and to pickle.

    Args:
        model: The weights, such as another tagger's `model`.
        compute_type: The language model's number type: `"float32"`, or the faster and slightly
            less exact `"int16"` or `"int8"`. With either of those, the head runs in int16.
        threads: How many threads to use. By default, one per core.

    Attributes:
        history: After training, a dict for each epoch with its `epoch`, `loss` and `dev_f1`. It is
            saved with the tagger.

    Example:
        ```python
        >>> tagger = bubs.Tagger.load("bubs-ner")
        >>> [(span.text, span.label) for span in tagger.tag("Anna went to Paris.")]
        [('Anna', 'PER'), ('Paris', 'LOC')]

        ```
    """

    def __init__(
        self, model: TaggerModel, *, compute_type: str = "float32", threads: int | None = None
    ) -> None:
        if not isinstance(model, TaggerModel):
            raise TypeError(f"Open a tagger with Tagger.load({model!r}). Tagger() takes weights.")
        self.model, self.compute_type, self.threads = model, compute_type, threads
        self.history = list(model.history)
        self._features = Features(model.model_name, model.embeddings, compute_type, threads)
        self._head = HeadRunner(model.head, self._features.threads, compute_type)
        self._scheme = TagScheme.of(self.tags, model.scheme)
        get_tokenizer(model.tokenizer)  # Its import is not safe during another thread's fork.
        self._trimmer = NameTrimmer(self.tags, self._scheme, model.name_types)
        self._has_warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(Tagger, compute_type=self.compute_type, threads=self.threads)
        return make, (self.model,), {"history": self.history}

    @classmethod
    def load(
        cls, source: PathLike, *, compute_type: str | None = None, threads: int | None = None
    ) -> Self:
        """Open a tagger by its name or from a file.

        Args:
            source: A tagger that is installed with bubs, such as `"bubs-ner"`; one of Flair's
                names, such as `"ner-fast"`; `"hf://org/repo"`; a file that bubs, Flair or Keras
                saved; or a folder from `bubs distill`. A file or folder comes before such a name.
            compute_type: `"float32"`, `"int16"` or `"int8"`. The default is float32, but int8 for
                the installed taggers.
            threads: How many threads to use. By default, one per core.

        Returns:
            The tagger.

        Raises:
            ModelNotFoundError: There is no such tagger, or it could not be downloaded.
            ModelFileError: The file is damaged, or holds something that bubs cannot run.
        """
        compute_type = default_compute_type(source) if compute_type is None else compute_type
        return cls(load_tagger(source), compute_type=compute_type, threads=threads)

    @classmethod
    def from_keras(
        cls,
        model: Any,
        tags: Sequence[str] | None = None,
        *,
        scheme: str | None = None,
        compute_type: str = "float32",
        threads: int | None = None,
    ) -> Self:
        """Make a tagger of a Keras model, and check on a sentence that both give the same tags.

        The model is one `ContextualizedEmbedding`; then any of dropout, `Dense` without an
        activation, `BiLSTM` and `Bidirectional`; then a `CRF`, a softmax or plain scores.

        Args:
            model: The model, or the path of its `.keras` file.
            tags: The tags' names, in the order of the outputs. By default, those of its `CRF`.
            scheme: How the tags mark spans, as in `span_f1`. By default, as in the tagger that
                `to_keras` made the model of, or else as their spelling says.
            compute_type: `"float32"`, `"int16"` or `"int8"`.
            threads: How many threads to use. By default, one per core.

        Returns:
            A tagger with a copy of the model's weights.

        Raises:
            ModelFileError: The model has another design, and the message names the layer. Or its
                tags have no names.
        """
        weights = tagger_in_keras(model, tags)
        weights = replace(weights, scheme=scheme or weights.scheme)
        return cls(weights, compute_type=compute_type, threads=threads)

    @classmethod
    def train(
        cls,
        train: Tagged,
        dev: Tagged | None = None,
        model: ModelSource | None = None,
        *,
        start_from: "PathLike | Tagger | TaggerModel | None" = None,
        keep_types: bool = True,
        fine_tune: bool = False,
        word_vectors: WordSource = None,
        epochs: int | None = None,
        patience: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        hidden_size: int | None = None,
        projection_size: int | None = None,
        dropout: float | None = None,
        word_dropout: float | None = None,
        augment: bool = True,
        seed: int = 0,
        tokenizer: str | None = None,
        split: str = DEFAULT_SPLIT,
        encoding: str | None = None,
        token_column: int | str | None = None,
        tag_column: int | str | None = None,
        tag_names: Sequence[str] | None = None,
        offsets: str | None = None,
        skip_unannotated: bool = False,
        scheme: str | None = None,
        callbacks: Sequence[Any] = (),
        save_to: PathLike | None = None,
        compute_type: str = "float32",
        threads: int | None = None,
        verbose: bool = True,
    ) -> Self:
        """Train a tagger on your data, with settings that are fitted to its size.

        Args:
            train: The tagged data: files or folders of CoNLL, JSON, Parquet, CSV, brat or
                `.spacy`; a Hugging Face `Dataset`; a `DataFrame`; a list of dicts, of spaCy `Doc`s
                or of `(text, {"entities": ...})`; or the pair `(sentences, tags)`.
            dev: Data to choose the best epoch on. By default a tenth of `train` is held out. If
                that is under 100 sentences, and no `patience` or callback needs it, it only scores
                the epochs: the last one is kept, and then learns from those sentences too.
            model: The language model, such as `"bubs-en-small"`. By default `$BUBS_MODEL`, or else
                Flair's `"news-fast"`.
            start_from: In place of `model`, a tagger to train further, such as `"bubs-ner"`. It
                keeps its sizes, and can learn new tags.
            keep_types: Whether that tagger keeps the types that the data never uses. If so, the
                last entry of `history` has `kept`: its F1 against its old tags on general text.
            fine_tune: Train the language model too. Each epoch takes longer, but no vectors are
                kept, so memory does not grow with the data.
            word_vectors: A file of GloVe, word2vec or fastText vectors, or a list of such files,
                to use beside the language model's.
            epochs: How many times to go through the data: by default 10, or up to 40 for little.
            patience: Stop after so many epochs without a better score on `dev`.
            batch_size: The sentences in each step, by default from 8 to 32.
            learning_rate: Adam's first rate, which falls to zero along a cosine unless a callback
                sets it. By default 0.004, or 0.002 for much data, and a quarter of that with
                `start_from`. With less data, Muon moves the wide matrices, at five times this rate.
            hidden_size: The BiLSTM's units in each direction: by default 256 for much data. For
                less, two heads of 128 learn apart and are joined, unless a size is given.
            projection_size: The width that vectors are reduced to before it, likewise.
            dropout: The share of components that is dropped, for a whole sentence at a time.
            word_dropout: The share of tokens whose vector is dropped.
            augment: Whether small data gets copies in which spans are swapped for others.
            seed: The same seed gives the same tagger on the same machine.
            tokenizer: How raw text is split, here and in `tag`, as in `tokenize`. By default that
                of `start_from` or `"graph"`, or a finer one if the annotations need it.
            split: Where an annotated text's sentences must end, as in `tag`.
            encoding: The files' encoding. By default it is detected.
            token_column: The column with the tokens, by its number from 0 or by its name.
            tag_column: The column with the tags, likewise.
            tag_names: For data whose tags are numbers: the name of 0, that of 1, and so on.
            offsets: What the spans' offsets count, as in `evaluate`.
            skip_unannotated: Leave out the texts that have no span.
            scheme: How the tags mark spans, as in `span_f1`. By default their spelling decides.
            callbacks: Keras callbacks. Their logs hold `loss` and `dev_f1`, and their model is a
                copy of the head. They can set the learning rate and stop the run.
            save_to: A file for the result. Until then it holds the best epoch so far or, if the
                file exists already, one beside it does, with `.unfinished` in its name.
            compute_type: The frozen language model's number type, and that of the result.
            threads: How many threads to use. By default, one per core.
            verbose: Whether to print each epoch's figures on standard error.

        Returns:
            The tagger, with each epoch's figures in its `history`.

        Raises:
            InputFileError: The data cannot be read. The message names the file and the record.
            ValueError: `save_to` is also an input.
            TrainingError: The data is too small or does not fit `start_from`, or the loss is NaN.
        """
        from bubs.tagging.training.run import RunSettings, Training

        if isinstance(train, Iterator):
            train = list(train)  # So that the guard sees the paths that it may hold.
        if save_to is not None:
            models = model_paths(start_from if model is None else model)
            save_to = check_archive_output(save_to, "tagger", train, dev, word_vectors, models)
        choices = Choices(
            hidden_size=hidden_size,
            projection_size=projection_size,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            dropout=dropout,
            word_dropout=word_dropout,
            augment=augment,
        )
        settings = RunSettings(
            fine_tune=fine_tune,
            keep_types=keep_types,
            patience=patience,
            seed=seed,
            scheme=scheme,
            callbacks=list(callbacks) if isinstance(callbacks, Iterable) else [callbacks],
            save_to=save_to,
            compute_type=compute_type,
            threads=available_cores() if threads is None else threads,
            verbose=verbose,
        )
        reading = Settings(
            encoding=encoding,
            token_column=token_column,
            tag_column=tag_column,
            tag_names=tag_names,
            offsets=offsets,
            skip_unannotated=skip_unannotated,
        )
        start = start_from.model if isinstance(start_from, Tagger) else start_from
        if start is not None and not isinstance(start, TaggerModel):
            start = load_tagger(start)
        data = read_training_data(
            train,
            dev,
            reading,
            tokenizer=tokenizer,
            start_tokenizer=start.tokenizer if start else None,
            split=split,
        )
        trained = Training(Origin.of(start, model, word_vectors), data, choices, settings).run()
        return cls(trained, compute_type=compute_type, threads=threads)

    @property
    def tags(self) -> tuple[str, ...]:
        """The tags that it can predict."""
        return self.model.head.tags

    def save(self, path: PathLike) -> None:
        """Write one file with all that tagging needs, the language model too.

        Args:
            path: The file to write. Its name usually ends in `.npz`.
        """
        write_tagger(replace(self.model, history=tuple(self.history)), path)

    def to_keras(
        self,
        *,
        trainable: bool = False,
        compute_type: str | None = None,
        threads: int | None = None,
        cache_bytes: int | None = None,
        tokenizer: str | None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the tagger as a Keras model, to train further or to build on.

        Its layer `"embedding"` has the `encoder` that makes its inputs. Its layer `"crf"` has the
        `loss`, and `decode`, which gives each token's tag as an index into `tagger.tags`.

        Args:
            trainable: Whether the language model is trained too. The head always is.
            compute_type: As in `ContextualizedEmbedding.from_preset`.
            threads: Likewise.
            cache_bytes: Likewise.
            tokenizer: Likewise, but by default the tagger's own.
            **kwargs: Keras's own arguments for the embedding layer, such as `dtype`.

        Returns:
            The model. Its output is the CRF's or, if the tagger has none, a score for each tag.

        Raises:
            ModelFileError: It is one of Flair's pooled taggers.
        """
        from bubs.layers._convert.heads import keras_tagger

        own = {
            "compute_type": compute_type,
            "threads": threads,
            "cache_bytes": cache_bytes,
            "tokenizer": tokenizer,
        }
        kwargs |= {name: value for name, value in own.items() if value is not None}
        return keras_tagger(self.model, trainable=trainable, **kwargs)

    def tag(self, text: str, *, split: str = DEFAULT_SPLIT, vote: bool = False) -> list[Span]:
        """Find the spans in one raw text.

        Args:
            text: Any number of sentences.
            split: Which line breaks end a sentence: all but those of wrapped text (`"auto"`), all
                (`"lines"`), or only blank lines (`"paragraphs"`). `"none"` makes one sequence.
            vote: Whether the mentions of a name in one text vote on its type.

        Returns:
            The spans, in the order of the text. With parts of speech, each token is one.
        """
        record = Record(check_text(text))
        tokenized = record.tokenized(self.model.tokenizer, split)
        predictions = self._predict(tokenized.token_lists(), None)
        return self._tagged_text(record, tokenized, predictions, vote).spans()

    def tag_texts(
        self, texts: Iterable[str], *, split: str = DEFAULT_SPLIT, vote: bool = False
    ) -> Iterator[list[Span]]:
        """Find the spans in many texts, which is much faster than calling `tag` on each.

        Args:
            texts: A list or a stream of raw texts. It is read only a little ahead.
            split: Where sentences must end, as in `tag`.
            vote: Whether the mentions of a name in one text vote on its type.

        Returns:
            An iterator over each text's spans, in order. If reading `texts` fails, it gives the
            spans of all earlier texts, and then raises that error.

        Raises:
            TypeError: `texts` is one string or a table, or holds something that is not a string.
        """
        return (each[""] for each in tag_together({"": self}, texts, split=split, vote=vote))

    def tag_tokens(self, sentences: Iterable[Iterable[str]]) -> list[list[str]]:
        """Tag sentences that are already split into tokens.

        Args:
            sentences: A list of tokens for each sentence.

        Returns:
            A list of tags for each sentence.
        """
        return [tags for tags, _ in self.predict(sentences)]

    def predict(self, sentences: Iterable[Iterable[str]]) -> list[Prediction]:
        """Tag sentences of tokens, and give the confidence that Flair would report.

        Args:
            sentences: A list of tokens for each sentence.

        Returns:
            For each sentence a pair of lists: its tags, and the confidence in each.
        """
        return self._predict(check_sentences(sentences), None)

    def probabilities(self, sentences: Iterable[Iterable[str]]) -> list[Floats]:
        """Give every tag's probability for each token, summed over all of the CRF's paths.

        Args:
            sentences: A list of tokens for each sentence.

        Returns:
            A `(tokens, tags)` array for each sentence, with columns in the order of `tags`. Each
            row adds up to 1.
        """
        results = []
        for chunk, vectors in self._features.in_chunks(check_sentences(sentences)):
            lengths = list(map(len, chunk))
            results += split_rows(self._head.probabilities(vectors, lengths), lengths)
        return results

    def evaluate(
        self,
        test: Tagged,
        *,
        scheme: str | None = None,
        split: str = DEFAULT_SPLIT,
        encoding: str | None = None,
        token_column: int | str | None = None,
        tag_column: int | str | None = None,
        tag_names: Sequence[str] | None = None,
        offsets: str | None = None,
        skip_unannotated: bool = False,
    ) -> Evaluation:
        """Score the tagger, and collect its errors.

        Tokens with tags are scored on those tokens. Texts with spans are scored by offsets, against
        the spans that `tag` gives, so every annotation counts, also one that no tagger could find.

        Args:
            test: Tagged data, in any form that `train` takes.
            scheme: How the tags mark spans, as in `span_f1`. By default their spelling decides.
            split: Where an annotated text's sentences must end, as in `tag`.
            encoding: The files' encoding. By default it is detected.
            token_column: The column with the tokens, by its number from 0 or by its name. In
                records, the field with the text.
            tag_column: The column with the tags, likewise, or the field with the spans.
            tag_names: For data whose tags are numbers: the name of 0, that of 1, and so on.
            offsets: What the spans' offsets count: `"characters"`, `"utf16"`, or either with `-lf`
                if a Windows line break counts as one. By default the way that fits each file.
            skip_unannotated: Leave out the texts that have no span.

        Returns:
            The scores, the errors and a confusion table. `save("report.html")` writes a page.

        Raises:
            InputFileError: The data cannot be read. The message names the file and the record.
        """
        require_one_of(SPLITS, split=split)
        settings = Settings(
            encoding=encoding,
            token_column=token_column,
            tag_column=tag_column,
            tag_names=tag_names,
            offsets=offsets,
            skip_unannotated=skip_unannotated,
        )
        corpus = read_tagged(test, "test", settings)
        if scheme is None and {tag for row in corpus.tags for tag in row} <= set(self.tags):
            scheme = self.model.scheme
        records = (Record(annotated.text) for annotated in corpus.texts)
        tagged_texts = (results[""] for results in tag_records({"": self}, records, split))
        predictions = self._predict(corpus.sentences, None)
        return evaluate_corpus(corpus, predictions, tagged_texts, self.tags, scheme)

    def _tagged_text(
        self, record: Record, tokenized: TokenizedText, predictions: list[Prediction], vote: bool
    ) -> TaggedText:
        if not self._has_warned:
            self._has_warned = warn_if_unsplit(record.text, tokenized, self.model.tokenizer)
        if self.model.name_types:
            tokens = with_markup_barred(tokenized)
            predictions = [
                (self._trimmer.trim(tokens[sentence], tags), scores)
                for sentence, (tags, scores) in zip(tokenized.sentences, predictions, strict=True)
            ]
        if vote:
            predictions = with_voted_types(tokenized.token_lists(), predictions, self._trimmer)
        return TaggedText(record, tokenized, predictions, self._scheme)

    def _predict(self, sentences: list[list[str]], known: Known | None) -> list[Prediction]:
        results: list[Prediction] = []
        for chunk, vectors in self._features.in_chunks(sentences, known):
            lengths = list(map(len, chunk))
            codes, scores = self._head.predict(vectors, lengths)
            flat: tuple[Any, Any] = (
                list(map(self.tags.__getitem__, codes.tolist())),
                scores.tolist(),
            )
            results += zip(*(split_rows(each, lengths) for each in flat), strict=True)
        return results


def tag_together(
    taggers: Mapping[str, Tagger],
    texts: Iterable[str],
    *,
    split: str = DEFAULT_SPLIT,
    vote: bool = False,
) -> Iterator[dict[str, list[Span]]]:
    """Run several taggers on the same texts, and any language model that they share only once.

    Taggers share a model if it has the same weights, and they have the same `compute_type` and
    tokenizer. Each tagger gives what it would give alone.

    Args:
        taggers: The taggers, under names of your choice.
        texts: A list or a stream of raw texts. It is read only a little ahead.
        split: Where sentences must end, as in `Tagger.tag`.
        vote: Whether the mentions of a name in one text vote on its type.

    Returns:
        An iterator with a dict for each text, from each name to that tagger's spans.

    Raises:
        TypeError: `taggers` is not a dict of taggers, or `texts` is one string.
    """
    require_one_of(SPLITS, split=split)
    if not (
        isinstance(taggers, Mapping) and {isinstance(t, Tagger) for t in taggers.values()} == {True}
    ):
        raise TypeError('Expected taggers by name, as in {"ner": bubs.Tagger.load("bubs-ner")}.')
    found = tag_records(taggers, map(Record, check_texts(texts)), split, vote)
    return ({name: text.spans() for name, text in each.items()} for each in found)


def tag_records(
    taggers: Mapping[str, Tagger], records: Iterable[Record], split: str, vote: bool = False
) -> Iterator[dict[str, TaggedText]]:
    """The same for documents from files, with their tokens and tags too."""
    groups: dict[str, dict[str, Tagger]] = {}
    for name, tagger in taggers.items():
        groups.setdefault(tagger.model.tokenizer, {})[name] = tagger
    documents = (
        (record, {tokenizer: record.tokenized(tokenizer, split) for tokenizer in groups})
        for record in records
    )
    for batch in chunked_until_error(documents, _batch_share):
        results: dict[str, list[TaggedText]] = {}
        for tokenizer, group in groups.items():
            texts = [(record, tokenized[tokenizer]) for record, tokenized in batch]
            predictions = _predict_together(group, [tokenized for _, tokenized in texts])
            for name, tagger in group.items():
                results[name] = [
                    tagger._tagged_text(*text, text_predictions, vote)
                    for text, text_predictions in zip(texts, predictions[name], strict=True)
                ]
        for index in range(len(batch)):
            yield {name: results[name][index] for name in taggers}


def _batch_share(document: tuple[Record, dict[str, TokenizedText]]) -> int:
    """Count a document's tokens, or more if it is long for them, so that a batch stays small."""
    record, by_tokenizer = document
    token_counts = (len(tokenized.tokens) for tokenized in by_tokenizer.values())
    return max(len(record.text) // _CHARACTERS_PER_TOKEN, *token_counts)


def _predict_together(
    taggers: Mapping[str, Tagger], texts: list[TokenizedText]
) -> dict[str, list[list[Prediction]]]:
    """Return each tagger's predictions for each text, whose sentences share batches."""
    by_text = [text.token_lists() for text in texts]
    # With a memory, a text's spans would depend on its neighbours in a batch.
    is_apart = any(tagger._features.has_memory for tagger in taggers.values())
    batches = by_text if is_apart else chunked(chain.from_iterable(by_text), len)
    predictions: dict[str, list[Prediction]] = {name: [] for name in taggers}
    for sentences in batches:
        known: Known | None = {} if len(taggers) > 1 else None
        for name, tagger in taggers.items():
            predictions[name] += tagger._predict(sentences, known)
    bounds = list(pairwise(accumulate(map(len, by_text), initial=0)))
    return {
        name: [flat[start:stop] for start, stop in bounds] for name, flat in predictions.items()
    }
