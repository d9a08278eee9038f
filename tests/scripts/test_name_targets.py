import name_targets
import numpy as np


def test_only_names_get_the_added_columns(tmp_path):
    text, plain, stressed = (tmp_path / name for name in ("text.txt", "plain.npy", "stressed.npy"))
    text.write_text("The dog saw Ann\nAnn saw the dog\n" * 40)
    targets = np.random.default_rng(0).normal(size=(320, 40)).astype(np.float16)
    np.save(plain, targets)
    name_targets.write_name_targets(text, plain, stressed)
    kept, added = np.split(np.load(stressed), [40], axis=1)
    np.testing.assert_array_equal(kept, targets)
    assert added.shape[1] == name_targets.COMPONENTS
    assert added.any(axis=1).tolist() == [token == "Ann" for token in text.read_text().split()]
