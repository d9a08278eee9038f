"""Writing and reading small tagged files."""

import json

from bubs.tagging.data.reader import Settings, read_tagged, read_training_data


def sentences_of(data, **settings):
    """Return the tokens and the tags that a tagger would learn from."""
    return read_training_data(data, None, Settings(**settings)).train


def spans_of(data, **settings):
    """Return each text, with the words and the label of each of its gold spans."""
    return [
        (annotated.text, [(annotated.text[s.start : s.end], s.label) for s in annotated.spans])
        for annotated in read_tagged(data, "test", Settings(**settings)).texts
    ]


def marked(text, **words):
    """Return a record in which each label's word is a span."""
    spans = [[text.index(word), text.index(word) + len(word), name] for name, word in words.items()]
    return {"text": text, "spans": spans}


def dumped(path, content, **options):
    path.write_text(json.dumps(content, **options))
    return path


def as_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
