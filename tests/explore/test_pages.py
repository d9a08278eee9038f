"""Each kind of page, in a real browser."""

import io

import numpy as np
import pytest

from bubs import explore

pytestmark = pytest.mark.live

MARKUP = "</script><b>bold</b> &amp; <img src=//example.invalid/a> %{x}"


@pytest.fixture
def opened(browser, tmp_path):
    """Open a figure's page, which must log no error and request nothing but itself."""
    from docs.pictures.take import show

    page, path, errors, requests = browser.new_page(), tmp_path / "map.html", [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    page.route("http*://**", lambda route: route.abort())

    def open_page(figure=None):
        if figure:
            explore.write_page(figure, path)
        show(page, path)
        return page

    yield open_page
    page.close()
    assert (errors, requests) == ([], [path.as_uri()])


def coloured_share(page):
    from PIL import Image

    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    middle = pixels[150:-150, 200:-300]  # Without the legend and the colour bar.
    return np.mean(np.ptp(middle, axis=2) > 60)


def label_over(page, selector):
    box = page.locator(selector).first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(".hoverlayer .hovertext").text_content()


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (60, {"method": "tsne"}),
        (4000, {}),
        (4000, {"color_by_component": True}),
        (200, {"dimensions": 3}),
        (200, {"dimensions": 3, "color_by_component": True}),
    ],
    ids=str,
)
def test_a_map_draws_its_points(opened, count, options):
    vectors = np.random.default_rng(0).normal(size=(count, 5))
    assert coloured_share(opened(explore.plot(vectors, hover=[MARKUP] * count, **options))) > 1e-3


def test_markup_is_shown_as_text(opened):
    page = opened(explore.plot(np.eye(3), [MARKUP, "b", "c"], [MARKUP, "", ""], title=MARKUP))
    assert label_over(page, ".scatterlayer .point") == MARKUP
    assert page.locator(".legendtext").first.text_content() == MARKUP
    assert page.locator(".gtitle").text_content() == MARKUP


def test_a_heat_map_names_the_pair_under_the_pointer(opened):
    page = opened(explore.plot_similarity(np.eye(3), ["a", MARKUP, "c"]))
    assert label_over(page, ".hm image") == f"{MARKUP} (1)1cosine 1.00"


def test_the_commands_page_shows_the_word_in_its_sentence(opened, cli, pair_file, tmp_path):
    texts = ["A <b>bank</b> lent it.", "The bank is far.", "By the bank , </script>.", "No bank"]
    options = ["--word", "bank", "--model", pair_file, "-o", tmp_path / "map.html"]
    cli("plot", *options, stdin="\n".join(texts))
    labels = [text.replace("bank", "[bank]") for text in texts]
    assert label_over(opened(), ".scatterlayer .point") in labels
