"""`distill`."""

import os
import time
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from bubs.distillation.result import Distillation
from bubs.distillation.student import Student
from bubs.distillation.teachers.naming import TeacherName, TeacherSource
from bubs.engine.threads import available_cores
from bubs.errors import InputFileError, require_at_least, require_one_of, require_positive
from bubs.files import PathLike, contents, user_path
from bubs.models.loading import ModelSource
from bubs.models.locations import FOLDER_DISTILLED_MODEL
from bubs.models.names import model_paths
from bubs.outputs import check_output
from bubs.readers.documents import FORMATS, Documents, Record
from bubs.text.tokenizers import (
    DEFAULT_SPLIT,
    DEFAULT_TOKENIZER,
    FINE_TOKENIZER,
    SPLITS,
    TOKENIZERS,
)
from bubs.text.tokens import check_texts

DEFAULT_STUDENT = "bubs-en-small"
DEFAULT_MINUTES = 10.0


def distill(
    teacher: TeacherSource,
    files: PathLike | Iterable[PathLike] | None,
    output: PathLike,
    *,
    texts: Iterable[str] = (),
    model: ModelSource = DEFAULT_STUDENT,
    max_minutes: float = DEFAULT_MINUTES,
    work: PathLike | None = None,
    tokenizer: str | None = None,
    split: str = DEFAULT_SPLIT,
    format: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    threads: int | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> Distillation:
    """Have a large model teach a small one, from unlabelled text.

    The teacher reads the text, for up to half of the time. The student then learns its vectors and
    its tags' probabilities, as far as it has them.

    Args:
        teacher: A Hugging Face encoder or token classifier, by name or folder; `"spacy:"` and a
            pipeline's name or folder; or a function from token lists to tag lists.
        files: Files or folders of plain text, CSV, JSON or CoNLL. `None` if there are only `texts`.
        output: The folder to write. Afterwards it names the language model wherever one is named,
            and the tagger if the teacher tags. An earlier result there is replaced at the end.
        texts: Raw texts to learn from, beside any files.
        model: The language model that the student starts from. A tagger also gives its head.
        max_minutes: The time for teaching and learning together. A small text takes less.
        work: The folder for the teacher's outputs, from which a stopped run goes on. It holds your
            text. By default it lies beside `output`, with `.work` added to the name.
        tokenizer: How text is split, here and by the tagger. By default `"graph"`, or for a spaCy
            teacher `"graph-fine"`, which cuts at hyphens as spaCy does.
        split: Where sentences end, as in `Tagger.tag`.
        format: `"text"`, `"document"`, `"csv"`, `"jsonl"` or `"conll"`. By default a file's name
            decides.
        column: The column or field with the text; by default `text`.
        encoding: The files' encoding. By default it is detected.
        threads: How many threads to use. By default, one per core.
        seed: Decides the student's first weights, its noise and the order of its batches.
        verbose: Whether to show progress on standard error.

    Returns:
        The language model, the tagger and its agreement with the teacher. Print it to see those.

    Raises:
        TrainingError: There is too little text, the teacher's tags do not fit the tokens, or `work`
            is from another teacher or text.
        MissingExtraError: A Hugging Face teacher needs the `distill` extra, and spaCy's its own.
        ModelNotFoundError: The teacher or the student could not be found.
        InputFileError: A file cannot be read.
    """
    from bubs.distillation.run import Run  # Every command would otherwise wait for this import.

    started = time.monotonic()
    require_positive(max_minutes=max_minutes)
    require_at_least(1, threads=1 if threads is None else threads)
    require_at_least(0, seed=seed)
    require_one_of((*TOKENIZERS, None), tokenizer=tokenizer)
    require_one_of(SPLITS, split=split)
    require_one_of((*FORMATS, None), format=format)
    name, paths = TeacherName.of(teacher), _existing(files)
    folder = _checked_folder(output, paths, model_paths(model), name.name)
    work_folder = check_output(work or f"{folder.resolve()}.work", paths, may_be_folder=True)
    if work_folder.resolve() == folder.resolve():
        raise ValueError("`work=` holds your text, so it must be another folder than the output.")
    documents = Documents(
        paths, format=format, column=column, encoding=encoding, leave_out=[folder, work_folder]
    )
    run = Run(
        teacher=name,
        start=Student.load(model),
        output=folder,
        work=work_folder,
        seconds=60 * max_minutes,
        tokenizer=tokenizer or (FINE_TOKENIZER if name.kind == "spacy" else DEFAULT_TOKENIZER),
        split=split,
        threads=threads or available_cores(),
        seed=seed,
        verbose=verbose,
        started=started,
    )
    return run.finish(chain(map(Record, check_texts(texts)), documents))


def _existing(files: PathLike | Iterable[PathLike] | None) -> list[Path]:
    names = (
        [files] if isinstance(files, str | os.PathLike) else list(() if files is None else files)
    )
    for name in names:
        if not isinstance(name, str | os.PathLike) or not os.path.exists(user_path(name)):
            raise InputFileError(
                f"There is no file or folder {name!r:.80}. For texts in memory, pass None as the "
                "files, and the texts as texts=[...]."
            )
    return list(map(user_path, names))


def _checked_folder(output: PathLike, *inputs: object) -> Path:
    folder = check_output(output, *inputs, may_be_folder=True)
    if folder.is_file() or (contents(folder) and not (folder / FOLDER_DISTILLED_MODEL).exists()):
        raise FileExistsError(f"{output} is in use. Name a new folder, or an earlier result's.")
    return folder
