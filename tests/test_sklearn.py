import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bubs
from tests.support import PAIR, assert_close

TEXTS = ["a cat sat", "the cat ran", "12 345", "99 100"]


def test_it_serves_in_a_pipeline_that_is_cloned_and_pickled():
    vectorizer = bubs.sklearn.TextVectorizer(PAIR, pooling="max")
    assert_close(vectorizer.transform(TEXTS), bubs.Embedder(PAIR).embed_texts(TEXTS, "max"))
    pipeline = clone(make_pipeline(vectorizer, StandardScaler(), LogisticRegression()))
    pipeline = pickle.loads(pickle.dumps(pipeline.fit(np.array(TEXTS), [0, 0, 1, 1])))
    assert pipeline.predict(TEXTS).tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="one column"):
        vectorizer.transform(np.array([TEXTS]))
