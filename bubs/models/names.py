"""`resolve`: what a model's name stands for, of which kind it is, and where its file lies."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from bubs.errors import ModelFileError, ModelNotFoundError
from bubs.files import PathLike, user_path
from bubs.models.downloads import download, download_from_hub
from bubs.models.flair.language_model import stored_parts
from bubs.models.flair.torch_files import TorchFile
from bubs.models.limits import reading_model
from bubs.models.locations import (
    FOLDER_LANGUAGE_MODELS,
    FOLDER_TAGGER,
    HUB_PREFIX,
    HubFile,
    find_converted,
    find_hub_copy,
    find_published,
    find_task_model,
    models_in,
)
from bubs.models.presets import DEFAULT_MODEL, PublishedFile, closest_preset, preset_named, presets
from bubs.models.task_models import TaskModel, task_models
from bubs.outputs import FLAIR_MODEL, KERAS_MODEL, LANGUAGE_MODEL, TAGGER, kind_of_file

CLASSIFIER = "classifier"

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MODEL_SUFFIXES = (".npz", ".pt", ".bin", ".keras", ".h5")
_TYPO_LIKENESS = 0.8


@dataclass(frozen=True)
class NamedModel:
    """What a name stands for: a preset, a listed tagger or classifier, an address or a path.

    Attributes:
        name: The name as it was given, or as it is listed for a preset.
        paths: The files and folders on this machine from which it would be read.
        is_preset: Whether it is a listed language model, which can have several files.
        listed: Its entry among the taggers and classifiers, if it has one.
        address: Where it is fetched from, if anywhere.
    """

    name: str
    paths: tuple[Path, ...]
    is_preset: bool = False
    listed: TaskModel | None = None
    address: str = ""

    @property
    def is_bundled_tagger(self) -> bool:
        return self.listed is not None and not self.address

    def fetch(self) -> Path:
        """Return the file or the folder of anything but a preset, downloading it if need be."""
        if self.listed and self.listed.is_transformer:
            raise ModelFileError(
                f"Flair's {self.name} is built on a transformer, which bubs cannot run."
            )
        if self.address.startswith(HUB_PREFIX):
            return download_from_hub(self.address)
        if self.paths:
            return self.paths[0]
        if self.address:
            return download(PublishedFile(self.name, self.address), TorchFile)
        raise ModelNotFoundError(f"{self.name} is missing from this installation. Reinstall bubs.")

    def kind(self) -> str:
        """Return "language model", "tagger" or "classifier". An unlisted file is looked into."""
        if self.is_preset or self.listed:
            return self.listed.kind if self.listed else LANGUAGE_MODEL
        path = self.fetch()
        stored_kind = kind_of_file(path)
        if stored_kind in (TAGGER, KERAS_MODEL):
            return TAGGER
        if stored_kind != FLAIR_MODEL:
            return LANGUAGE_MODEL
        with reading_model(path):
            content = TorchFile(path).content
        if "tag_dictionary" in content:
            return TAGGER
        return CLASSIFIER if "document_embeddings" in content else LANGUAGE_MODEL


def resolve(source: PathLike, wanted: str | None = None) -> NamedModel:
    """Decide what a name stands for, without a download.

    Args:
        source: A listed name, `hf://org/repo`, a file or a folder. A `Path` is only ever a path.
        wanted: The kind of model that the caller needs. It chooses among a folder's files, and a
            name that cannot give that kind is refused. Every kind holds a language model.

    Raises:
        ModelNotFoundError: Nothing of the wanted kind has this name.
        ModelFileError: The name is listed as another kind.
    """
    name, path = os.fspath(source), user_path(source)
    if isinstance(source, str):
        if name.startswith(HUB_PREFIX):
            return NamedModel(name, _hub_copies(name), address=name)
        is_users_model = os.path.isfile(path) or bool(models_in(path))
        takes_preset = wanted in (None, LANGUAGE_MODEL) or not is_users_model
        if takes_preset and (preset := preset_named(name)):
            return _preset(preset, wanted)
        if not is_users_model and (listed := _listed_as(name)):
            return _listed(name, listed, wanted)
    if path.is_dir():
        return NamedModel(name, _in_folder(path, wanted))
    if wanted and not path.exists():
        raise ModelNotFoundError(_unknown(name, wanted))
    return NamedModel(name, (path,))


def model_paths(source: object) -> list[Path]:
    """Return the files and folders that a model or a tagger would be read from, however named."""
    if source is None:
        source = os.environ.get("BUBS_MODEL") or DEFAULT_MODEL
    if isinstance(source, list | tuple):
        return [path for item in source for path in model_paths(item)]
    return list(resolve(source).paths) if isinstance(source, str | os.PathLike) else []


def _preset(name: str, wanted: str | None) -> NamedModel:
    if wanted not in (None, LANGUAGE_MODEL):
        raise ModelNotFoundError(_only_a_language_model(name, wanted))
    pair = name.replace("-forward", "").replace("-backward", "")
    published = map(find_published, presets().get(name, ()))
    paths = filter(None, [find_converted(name), find_converted(pair), *published])
    return NamedModel(name, tuple(paths), is_preset=True)


def _listed_as(name: str) -> TaskModel | None:
    for model in task_models():
        if name in model.names or model.address == HUB_PREFIX + name:
            return model
    return None


def _listed(name: str, model: TaskModel, wanted: str | None) -> NamedModel:
    if wanted not in (None, LANGUAGE_MODEL, model.kind):
        opener = "bubs.Tagger.load" if model.kind == TAGGER else "bubs.classifier_from_flair"
        raise ModelFileError(f"{name} is a {model.kind}. Open it with {opener}.")
    path = find_task_model(model)
    return NamedModel(name, (path,) if path else (), listed=model, address=model.address)


def _hub_copies(address: str) -> tuple[Path, ...]:
    copy = find_hub_copy(HubFile.at(address))
    return (copy[0],) if copy else ()


def _in_folder(folder: Path, wanted: str | None) -> tuple[Path, ...]:
    """Return the path to load, which is the folder itself for Flair's files, and then the rest."""
    tagger = folder / FOLDER_TAGGER
    taggers = [tagger] if tagger.is_file() else []
    models = [folder / name for name in FOLDER_LANGUAGE_MODELS if (folder / name).is_file()]
    if stored_parts(folder):
        models.append(folder)
    if wanted is None:
        return (*taggers, *models, folder, *stored_parts(folder))
    usable = {LANGUAGE_MODEL: [*models, *taggers], TAGGER: taggers}.get(wanted)
    if usable:
        return (usable[0],)
    if wanted == LANGUAGE_MODEL:
        names = ", ".join(FOLDER_LANGUAGE_MODELS)
        raise ModelNotFoundError(
            f"The folder {folder} holds neither {names} nor forward.pt and backward.pt."
        )
    if models:
        raise ModelNotFoundError(_only_a_language_model(f"The folder {folder}", wanted))
    raise ModelNotFoundError(f"{folder} is a folder with no {wanted} of bubs's. Name the file.")


def _only_a_language_model(name: str, wanted: str | None) -> str:
    message = f"{name} is a language model, not a {wanted}: it gives vectors, but no tags."
    if wanted != TAGGER:
        return message
    return (
        f"{message} Name a tagger such as bubs-ner, or train one on it with Tagger.train or "
        "`bubs train-tagger`."
    )


def _unknown(name: str, wanted: str) -> str:
    if wanted == LANGUAGE_MODEL:
        message = f"{name!r} is neither a preset nor a file."
        close = closest_preset(name)
    else:
        message = f"There is no file {name}, nor a {wanted} of that name."
        names = [alias for model in task_models() if model.kind == wanted for alias in model.names]
        close = next(iter(difflib.get_close_matches(name, names, 1, _TYPO_LIKENESS)), None)
    if _REPOSITORY.fullmatch(name) and not name.lower().endswith(_MODEL_SUFFIXES):
        return f"{message} For a model of Flair's on Hugging Face, write '{HUB_PREFIX}{name}'."
    return f"{message} Did you mean {close!r}?" if close else f"{message} `bubs models` lists them."
