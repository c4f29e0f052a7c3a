import datetime
from functools import cache
from html.parser import HTMLParser

import pytest

from guardpipe_trip.demo import plan_demo
from guardpipe_trip.money import format_money
from guardpipe_trip.page import render
from guardpipe_trip.schema import BestTime, Link, MonthScore, Photo, Phrases, Plan


class Page(HTMLParser):
    def __init__(self, plan):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(render(plan))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


@cache
def demo_plan():
    return plan_demo().plan


@pytest.fixture
def plan():
    return demo_plan().model_copy(deep=True)


def test_the_page_shows_every_row_the_climate_and_the_total(plan):
    page = Page(plan)

    for row in (row for day in plan.itinerary.days for row in day.rows):
        assert row.name in page.text
        assert row.start in page.text
        assert {link.url for link in row.links} <= set(page.values("href"))
    assert page.tags.count("rect") == 24
    assert format_money(plan.budget.total, "JPY") in page.text
    assert plan.visa.entries[0].requirement in page.text


def test_the_page_loads_nothing_and_every_inner_link_has_a_target(plan):
    page = Page(plan)

    assert not {"script", "iframe", "object"} & set(page.tags)
    assert page.values("src") == []
    assert "url(" not in page.text
    assert {href[1:] for href in page.values("href") if href[0] == "#"} == set(page.values("id"))


def test_a_section_that_failed_is_a_card_and_the_plan_is_called_partial(plan):
    assert "partial" in Page(plan).text
    assert plan.cards["activities"] in Page(plan).text

    plan.cards.clear()
    assert "partial" not in Page(plan).text


def test_sample_data_is_labelled_even_without_a_note(plan):
    bare = Plan(request=plan.request, destination=plan.destination, pack="", sources=plan.sources)

    assert "sample data" in Page(bare).text.partition("Where this comes from")[0]


def test_no_phrases_means_no_block(plan):
    plan.phrases = Phrases()

    assert "phrases" not in Page(plan).values("id")


def test_text_stays_text_wherever_it_is(plan):
    markup = '"><script>alert(1)</script>{{ 7 * 7 }}'
    row, pick = plan.itinerary.days[0].rows[0], plan.attractions.picks[0]
    plan.overview.summary = plan.itinerary.days[0].title = plan.model = markup
    row.note = row.name = pick.name = plan.budget.allowances[0].label = markup
    pick.photo = Photo(url=f"https://a.example/{markup}", credit=markup, page="https://a.example")
    plan.notes, plan.cards = [markup + "\ud83d\x1b"], {"visa": markup}

    page = Page(plan)

    assert "script" not in page.tags
    assert page.text.count(markup) == 10
    assert page.values("src", "alt") == [pick.photo.url, markup]
    assert b"\x1b" not in render(plan).encode()


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", " JavaScript:x//https://a", "data:text/html,x", "//a.example"]
)
def test_only_web_addresses_are_linked_or_loaded(plan, url):
    first, second, *_ = plan.attractions.picks
    first.links = [Link(label="Map", url=url)]
    first.photo = Photo(url=url, credit="A", page="https://a.example")
    second.photo = Photo(url="https://a.example/b.jpg", credit="Author, CC BY 4.0", page=url)

    page = Page(plan)

    assert url not in page.values("href", "src")
    assert "Author, CC BY 4.0" in page.text


def test_a_road_time_is_credited_and_a_date_is_spelt_out(plan):
    assert "OSRM" not in Page(plan).text

    plan.itinerary.days[0].date = datetime.date(2027, 4, 5)
    plan.itinerary.days[0].rows[1].road_minutes = 95
    text = Page(plan).text

    assert "1 h 35 min by road" in text
    assert "OSRM" in text
    assert "Monday, 5 April" in text


def test_a_flat_dry_climate_without_lows_is_drawn(plan):
    plan.best_time = BestTime(months=[MonthScore(month=m, high=-3, rain=0) for m in range(1, 13)])

    assert set(Page(plan).values("width")) == {"100.0%", "0.0%"}
