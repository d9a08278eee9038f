"""What context does to "bank": by a river, with money, and with no clue at all.

python examples/bank.py [MODEL]
"""

import sys

import numpy as np

import bubs
from bubs import explore

MONEY = [
    "She asked the bank for a loan to buy the house.",
    "The central bank raised interest rates on Monday.",
    "He paid his wages into a bank account every month.",
    "Shares in the largest private bank fell after the merger.",
    "Investors feared that the bank would run out of cash.",
]
RIVER = [
    "The village lies on the left bank of the river.",
    "They camped on the eastern bank of the stream.",
    "Willows grow along the river bank near the mill.",
    "The ferry crossed to the opposite bank at dawn.",
    "The flood washed away the muddy bank below the bridge.",
]
NO_CLUE = "We went to the bank."

embedder = bubs.Embedder(sys.argv[1] if sys.argv[1:] else "bubs-en")
uses = explore.find_uses("bank", [*MONEY, *RIVER, NO_CLUE], embedder)
raw = np.stack([use.vector for use in uses])
names = [use.in_context(32) for use in uses]

# 1. Pair by pair. Raw vectors all spell the same word, so take away what the uses share.
vectors = explore.sense_vectors(raw)
explore.write_page(explore.plot_similarity(vectors, names, title="Uses of bank"), "bank.html")
for name, each in [("raw", raw / np.linalg.norm(raw, axis=1, keepdims=True)), ("centred", vectors)]:
    cosines, pairs = each @ each.T, np.triu_indices(5, 1)
    within = np.mean([cosines[:5, :5][pairs], cosines[5:10, 5:10][pairs]])
    print(f"{name} cosines: {within:.2f} within a sense, {cosines[:5, 5:10].mean():.2f} across")

# 2. A vector's place on the line from the mean river use (0) to the mean money use (1).
money, river = raw[:5].mean(0), raw[5:10].mean(0)


def money_share(vector: np.ndarray) -> float:
    return float((vector - river) @ (money - river) / np.sum((money - river) ** 2))


print(f"{NO_CLUE!r} is {money_share(raw[-1]):.0%} of the way from river to money")

# 3. One static vector blends the senses, in the proportions of the text that it came from.
for count in (1, 5):
    table = explore.static_table([*MONEY, *RIVER[:count]], embedder)
    share = money_share(table.vectors[table.words.index("bank")])
    print(f"static vector of 5 money and {count} river uses: {share:.0%} money")

# 4. Attention gives a static vector context: it mixes in the neighbours that are most like it.
static = dict(zip(table.words, explore.sense_vectors(table.vectors), strict=True))
for text in (MONEY[1], RIVER[2]):
    neighbours = [token for token in bubs.tokenize(text).tokens if token != "bank"]
    keys = np.stack([static[token] for token in neighbours])
    weights = np.exp(10 * keys @ static["bank"])
    weights /= weights.sum()
    mixed = weights @ table.vectors[[table.words.index(token) for token in neighbours]]
    top = ", ".join(f"{neighbours[i]} {weights[i]:.2f}" for i in np.argsort(-weights)[:3])
    print(f"attention in {text!r}: {top}; the mix is {money_share(mixed):.0%} money")
