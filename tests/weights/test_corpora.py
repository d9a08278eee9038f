"""The text that the bundled models learn from."""

import pytest

from tests.support import SHARED, needs_shared
from weights.corpora import Corpora


@needs_shared
@pytest.mark.live
def test_no_scored_sentence_is_taught():
    corpora = Corpora(SHARED / "corpora")
    test, train = (corpora.labelled(f"en_ewt-ud-{part}.conllu")[0] for part in ("test", "train"))
    scored = {"".join(tokens).lower() for tokens in test}
    assert scored & {"".join(tokens).lower() for tokens in train}
    assert not scored & {"".join(text.split()).lower() for text in corpora.training_sentences()}
