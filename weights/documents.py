"""Lines that real documents have and Wikipedia lacks, from patterns and the corpora's names."""

import calendar
import random
import re
from collections.abc import Callable
from pathlib import Path

from bubs.tags.schemes import TagScheme
from weights.corpora import TWITTER_FILES, Corpora

# A pattern that is listed twice is drawn twice as often.
PATTERNS = Path(__file__).with_name("patterns.txt").read_text("utf-8").splitlines()
# Emphasis and HTML are not here: the teacher stumbles on them, and `bubs distill` adds them itself.
DECORATIONS = (
    "- {}", "* {}", "• {}", "1. {}", "3) {}", "> {}", ">> {}", "# {}", "## {}", "| {} |", "[{}]",
    "({})", '"{}"', "{}[3]", "{} 🙂", "{} 👍", "🎉 {} 🎉", "{} ❤️", "✅ {}", "{} :)", "RE: {}",
    "Note: {}",
)  # fmt: skip
DATES = (
    "{d} {month} {y}", "{month} {d}, {y}", "{d} {mon} {y}", "{mon} {d}, {y}", "{mon}. {d}",
    "{y}-{m:02}-{d:02}", "{m}/{d}/{y}", "{d:02}/{m:02}/{y}", "{m:02}/{d:02}/{yy:02}",
    "{d:02}.{m:02}.{y}", "{d}-{mon}-{y}", "{nth} {month} {y}", "{month} {nth}", "{month} {y}",
    "the {nth} of {month}", "{weekday}, {month} {d}, {y}", "{wkd}, {d} {mon} {y}", "{d} {month}",
    "{d}–{later} {month}", "{month} {d}–{later}, {y}",
)  # fmt: skip
AMOUNTS = (
    "${n:,}", "${n:,}.{c:02}", "€{n:,}", "£{n:,}.{c:02}", "¥{n:,}", "{n:,} €", "EUR {n:,}",
    "USD {n:,}.{c:02}", "{n:,} USD", "{n:,} euros", "{n:,} dollars", "{s} pounds", "${s} million",
    "€{s}.{t} billion", "£{s}m", "${s}.{t}bn", "${s}k", "US${s} million", "{s} million euros",
    "{c} cents", "CHF {n:,}", "₹{n:,}", "${s}", "€{s}.{c:02}", "${s}M", "€{s}bn", "Rs. {n:,}",
    "{s} bucks",
)  # fmt: skip
WORDS = {
    "title": "Mr.|Mr|Mrs.|Ms.|Ms|Dr.|Dr|Prof.",
    "job": "Sales Manager|Senior Engineer|CEO|Head of Research|Director|General Counsel|Professor"
    "|Project Lead|Vice President|Account Executive|Chief Financial Officer|Editor|Assistant",
    "street": "Street|St.|Road|Avenue|Ave|Lane|Boulevard|Square",
    "day": "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday|tomorrow|today|yesterday"
    "|next week|next Friday|last Monday|this weekend|Fri|Tue|Thurs",
    "period": "the third quarter|the first half|fiscal 2019|2024|last year|the full year|Q2 2023",
}
_MONTH = "|".join(calendar.month_name[1:])
_DATE = re.compile(rf"\b(\d\d? ({_MONTH}) \d{{4}}|({_MONTH}) \d\d?, \d{{4}})\b")
_AMOUNT = re.compile(r"(US)?[$£€]\d[\d,]*(\.\d+)?( [mb]illion)?")
_BIOGRAPHY = re.compile(r"([A-ZÀ-Ý][\w-]+) (?:[A-Z]\w+ )?([A-ZÀ-Ý][\w'-]+) \((?:born|\d)")


class DocumentLines:
    """Fills the patterns, and rewrites the corpora's sentences as other documents have them."""

    def __init__(self, corpora: Corpora, sentences: list[str], rng: random.Random) -> None:
        self._rng = rng
        names = _names_in(corpora)
        people = [name.split() for name in names["PER"] if name.count(" ") == 1]
        people += ([*match.groups()] for s in sentences if (match := _BIOGRAPHY.match(s)))
        self._words = {name: words.split("|") for name, words in WORDS.items()}
        self._words |= {"org": names["ORG"], "place": names["LOC"]}
        self._words |= {"first": [p[0] for p in people], "last": [p[1] for p in people]}

    def line(self) -> str:
        """Return a salutation, a signature, a header, an address, a cell or the like."""
        line = self._fill(self._rng.choice(PATTERNS))
        return self.decorated(line) if self._rng.random() < 0.2 else line

    def decorated(self, line: str) -> str:
        """Put a line into a list, a table or a heading, or add an emoji."""
        return self._rng.choice(DECORATIONS).format(line)

    def respelled(self, sentence: str) -> str:
        """Replace a sentence's dates and amounts by others, in any spelling."""
        return _AMOUNT.sub(lambda _: self._money(), _DATE.sub(lambda _: self._date(), sentence))

    def _fill(self, pattern: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda field: self._value(field[1]), pattern)

    def _value(self, field: str) -> str:
        pick, number = self._rng.choice, self._rng.randint
        if field in self._words:
            return pick(self._words[field])
        makers: dict[str, Callable[[], str]] = {
            "person": lambda: self._fill(
                pick(["{first} {last}"] * 8 + ["{first}-{first} {last}", "{first} {last}-{last}"])
            ),
            "initial": lambda: self._value("first")[0] + ".",
            "date": self._date,
            "money": self._money,
            "time": self._time,
            "percent": lambda: (
                f"{number(1, 60)}{pick(['', '', '.5'])}{pick(['%', '%', ' percent'])}"
            ),
            "quantity": lambda: f"{number(2, 900)} {pick(['kg', 'km', 'miles', 'tons', 'metres'])}",
            "number": lambda: str(number(1, 400)),
            "postcode": lambda: str(number(10_000, 99_999)),
            "code": lambda: f"{pick(['', 'INV-', 'A', 'REF/'])}{number(1000, 999_999)}",
            "phone": lambda: f"{pick(['+1 202 ', '(713) ', '212-'])}555-01{number(0, 99):02}",
            "email": lambda: self._fill("{first}.{last}@example.org").lower(),
            "url": lambda: self._fill("https://www.example.com/{last}").lower(),
        }
        return makers[field]()

    def _date(self) -> str:
        day, month, year = (self._rng.randint(*ends) for ends in ((1, 28), (1, 12), (1985, 2030)))
        weekday = calendar.day_name[calendar.weekday(year, month, day)]
        ending = "th" if day // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
        return self._rng.choice(DATES).format(
            d=day,
            later=day + 2,
            nth=f"{day}{ending}",
            m=month,
            month=calendar.month_name[month],
            mon=calendar.month_abbr[month],
            y=year,
            yy=year % 100,
            weekday=weekday,
            wkd=weekday[:3],
        )

    def _money(self) -> str:
        number = self._rng.randint
        whole = number(1, 999) * self._rng.choice([1, 10, 100, 1000])
        return self._rng.choice(AMOUNTS).format(
            n=whole, s=number(1, 300), c=number(1, 99), t=number(1, 9)
        )

    def _time(self) -> str:
        hour, minute = self._rng.randint(1, 11), self._rng.choice(["00", "15", "30", "42"])
        clock = f"{hour}:{minute}"
        spellings = [f"{clock} PM", f"{clock} a.m.", f"{hour}pm", f"{hour + 12}:{minute}", "noon"]
        return self._rng.choice([*spellings, f"{clock}am", f"{hour} p.m. EST"])


def _names_in(corpora: Corpora) -> dict[str, list[str]]:
    """Return the capitalized names in the training parts of two labelled sets, by type."""
    spans = [
        (record["text"][start:end], label)
        for record in corpora.multileg("train")
        for start, end, label in record["label"]
    ]
    for file in TWITTER_FILES:
        sentences, tags = corpora.labelled(file)
        scheme = TagScheme.of(tag for row in tags for tag in row)
        for tokens, row in zip(sentences, tags, strict=True):
            spans += (
                (" ".join(tokens[start:stop]), kind) for start, stop, kind in scheme.spans(row)
            )
    names: dict[str, list[str]] = {"PER": [], "ORG": [], "LOC": []}
    for text, kind in dict.fromkeys(spans):
        if kind in names and re.fullmatch(r"([A-ZÀ-Ý][^\W\d_]+ ?){1,4}", text):
            names[kind].append(text)
    return names
