"""All that Keras users touch. Importing it registers the layers with Keras."""

from bubs.errors import needs_full_install

with needs_full_install():
    from bubs.layers import _compat  # noqa: F401  It comes first, to refuse Keras 2.

from bubs.layers import metrics  # noqa: F401
from bubs.layers._convert import pieces  # noqa: F401
from bubs.layers.bilstm import BiLSTM
from bubs.layers.crf import CRF, Viterbi, crf_loss
from bubs.layers.embedding import ContextualizedEmbedding
from bubs.layers.pooling import TokenPooling
from bubs.layers.preprocessor import Preprocessor
from bubs.layers.restore_mask import RestoreMask

__all__ = [
    "CRF",
    "BiLSTM",
    "ContextualizedEmbedding",
    "Preprocessor",
    "RestoreMask",
    "TokenPooling",
    "Viterbi",
    "crf_loss",
]
