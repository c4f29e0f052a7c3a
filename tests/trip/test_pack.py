import datetime
import gzip
import json
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from guardpipe_trip.cli import main
from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import load_pack, load_packs
from guardpipe_trip.packing import PackBuilder
from tests.trip.loopback import serve

MONACO = ["Monaco", "--country", "MC", "--currency", "EUR", "--timezone", "Europe/Monaco"]
PLACES = """\
name,kind,lat,lon,price
Musée Bleu,museum,43.7307,7.4255,19.5
Home,food,43.7397,7.4284,
Hôtel Vert,hotel,43.7385,7.4258,1250
"""
VISAS = "Passport,Destination,Requirement\nNA,MC,visa required\nCA,MC,90\nMC,MC,-1\nCA,NA,eta\n"
DATED = ("--visas-date", "2026-02-17")


def normals(lat=43.65, low=5):
    highs, lows, rains = (" ".join([str(value)] * 12) for value in (20.5, low, 60))
    return (
        "station,lat,lon,tmax_c,tmin_c,rain_mm\n"
        f"Far,10,10,{highs},,{rains}\nNear,{lat},7.2,{highs},{lows},{rains}\n"
    )


@pytest.fixture
def build(tmp_path, monkeypatch, capsys):
    """Run the command with each keyword as a file. Give the pack, or else the message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GUARDPIPE_TRIP_HOME", str(tmp_path))

    def run(*options, places=PLACES, **files):
        for option, content in {"places": places, **files}.items():
            if content is not None:
                path = Path(f"{option}.{'osm' if option == 'osm' else 'csv'}")
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
                options += (f"--{option}", str(path))
        if main(["pack", *MONACO, "--force", "-o", "pack.json", *options]):
            return capsys.readouterr().err
        return load_pack(Path("pack.json"))

    return run


def test_a_fact_with_no_source_is_absent(build):
    pack = build()

    assert (pack.climate, pack.phrases, pack.visas, pack.rates) == (None, None, (), ())
    assert [place.price and place.price.amount for place in pack.places] == [19.5, None, 1250]
    assert [place.id for place in pack.places] == ["musee-bleu", "home_2", "hotel-vert"]
    assert json.loads(Path("pack.json").read_bytes())["format"] == 1


def test_the_planner_finds_a_new_pack_and_a_second_build_does_not_replace_it(build, capsys):
    build()
    command = ["pack", *MONACO, "--places", "places.csv"]

    assert (main(command), main(command)) == (0, 1)
    assert "--force" in capsys.readouterr().err
    assert "Monaco" in [pack.destination.name for pack in load_packs().values()]


def test_a_failed_build_leaves_the_earlier_pack(build):
    earlier = build()

    assert "no rows" in build("--language", "French", phrases="english,local\n")
    assert load_pack(Path("pack.json")) == earlier


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + PLACES.replace("\n", "\r\n"),
        PLACES.replace(",", ";").replace(".", ","),
        PLACES.replace(",", "\t"),
        PLACES.replace("name,kind,lat,lon,price", " NAME , Type,Latitude,Longitude,Price (EUR)"),
        "My places; 2027\n\n" + PLACES.replace("\n", "\n,,,,\n\n"),
        "sep=;\n" + PLACES.replace(",", ";").replace("1250", "1.250,00 €"),
        PLACES.replace("1250", '"1,250.00"').replace("7.4284,", "7.4284,N/A"),
        PLACES + PLACES,
    ],
)
def test_a_file_as_people_save_it_gives_the_same_places(build, saved):
    assert build(places=saved).places == build().places


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (PLACES.replace("1250", "1.250"), "line 4: price is '1.250', which could be thousands"),
        (PLACES.replace("1250", "$1250"), "line 4: price is '$1250'"),
        (PLACES.replace("43.7397,7.4284", "7.4284,43.7397"), "line 3: Home is 5,"),
        (PLACES.replace("43.7397", "nan"), "line 3: lat is 'nan'"),
        (PLACES.replace("43.7397", "143.7"), "line 3: lat is '143.7'"),
        (PLACES.replace(".", ","), "line 2: there are more cells than headings"),
        (PLACES.replace("Home", '"Home'), "line 3: check the quotation marks"),
        (PLACES.replace("food", "dentist"), "line 3: kind is 'dentist'"),
        (PLACES.replace("lon,", "x,"), "no column for lon"),
        (PLACES.replace("price", "latitude"), "two columns for lat"),
        (PLACES.encode("cp1252"), "not UTF-8"),
        (None, "needs places"),
    ],
)
def test_a_file_that_cannot_be_read_rightly_is_refused_with_the_cause(build, saved, cause):
    assert cause in build(places=saved)
    assert not Path("pack.json").exists()


def test_a_column_that_is_not_read_is_named(build, capsys):
    build(places=PLACES.replace("price", "prise"))

    assert "not read: prise" in capsys.readouterr().out


def test_branches_of_one_chain_are_kept_with_an_id_each(build):
    rows = "".join(f"Café Uno,cafe,43.{70 + number},7.4\n" for number in range(3))

    pack = build(places="name,kind,lat,lon\n" + rows)

    assert [place.id for place in pack.places] == ["cafe-uno", "cafe-uno_2", "cafe-uno_3"]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--timezone=Mars/Olympus", "timezone is 'Mars/Olympus'"),
        ("--country=Monaco", "country is 'MONACO'"),
        ("--country=UK", "is GB"),
        ("--currency=XYZ", "XYZ is not an ISO 4217"),
        ("--centre=99,0", "lat is '99.0'"),
        ("--normals=missing.csv", "Cannot read missing.csv"),
        ("--frankfurter=localhost", "http"),
    ],
)
def test_a_bad_option_is_named(build, option, cause):
    assert cause in build(option)


def test_a_territory_is_a_destination_too(build):
    assert build("--country=gi", "--currency=gip").destination.country == "GI"


@pytest.mark.parametrize("name", ["///", "..", "?"])
def test_a_name_needs_a_letter_or_a_digit(name):
    with pytest.raises(TripError, match="letter or a digit"):
        PackBuilder(name, country="MC", currency="EUR", timezone="Europe/Monaco")


def test_visa_rules_keep_namibia_and_carry_the_date_of_their_data(build):
    pack = build(*DATED, visas=VISAS)
    rules = {rule.passport: rule.requirement for rule in pack.visas}

    assert rules["NA"] == "A visa is needed before travel."
    assert "90 days" in rules["CA"]
    assert "own country" in rules["MC"]
    assert pack.sources[pack.visas[0].source].date == datetime.date(2026, 2, 17)
    assert "--visas-date" in build(visas=VISAS)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (VISAS.replace("NA,MC", ",MC"), "Namibia"),
        (VISAS.replace("90", "maybe"), "line 3: requirement is 'maybe'"),
        (VISAS + "CA,MC,30\n", "line 6: an earlier line"),
        (VISAS.replace("MC", "MCO"), "two-letter codes"),
    ],
)
def test_a_doubtful_visa_rule_is_never_guessed(build, saved, cause):
    assert cause in build(*DATED, visas=saved)


def test_phrases_are_those_of_the_language(build):
    table = "Language,English,Local\nFrench,Hello,Bonjour\nItalian,Hello,Ciao\n"

    [phrase] = build("--language", "french", phrases=table).phrases.phrases

    assert phrase.local == "Bonjour"
    assert build("--language", "French", phrases="English;French\nYes;Oui").phrases.phrases
    assert "'Thai'" in build("--language", "Thai", phrases=table)


def test_the_climate_is_the_nearest_stations(build):
    Path("normals.csv.gz").write_bytes(gzip.compress(normals().encode()))

    pack = build("--normals", "normals.csv.gz")

    assert {(m.high, m.low, m.rain) for m in pack.climate.months} == {(20.5, 5, 60)}
    assert "Near, 21 km from Monaco" in pack.sources[pack.climate.source].name


def test_a_station_that_is_too_far_or_absurd_is_refused(build):
    assert "Near, 87 km from Monaco" in build(normals=normals(lat=44.5))
    assert "a low above its high" in build(normals=normals(low=25))


def history(params, gap_in=None, unit="°C"):
    first, last = (datetime.date.fromisoformat(params[key]) for key in ("start_date", "end_date"))
    days = [first + datetime.timedelta(days=n) for n in range((last - first).days + 1)]
    daily = {
        "time": [str(day) for day in days],
        "temperature_2m_max": [None if day.day == 1 else 10 + day.month for day in days],
        "temperature_2m_min": [day.month for day in days],
        "precipitation_sum": [None if day.month == gap_in else 2 for day in days],
    }
    units = {"temperature_2m_max": unit, "temperature_2m_min": unit, "precipitation_sum": "mm"}
    return 200, {"daily": daily, "daily_units": units}


def test_open_meteos_days_are_averaged_into_months(build):
    with serve(lambda path, params: history(params)) as server:
        january, *_, november, _ = build("--open-meteo", server.url).climate.months

    [request] = server.requests
    assert (request.path, request.params["timezone"]) == ("/v1/archive", "Europe/Monaco")
    assert (request.params["latitude"], request.params["longitude"]) == ("43.7385", "7.4258")
    assert (january.high, january.low, january.rain, november.rain) == (11, 1, 62, 60)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda params: history(params, gap_in=3), "March"),
        (lambda params: history(params, unit="°F"), "not in °C"),
        (lambda params: (200, []), "not Open-Meteo's history"),
        (lambda params: (400, {"error": True, "reason": "Out of range"}), "Out of range"),
    ],
)
def test_a_bad_history_makes_no_climate(build, answer, cause):
    with serve(lambda path, params: answer(params)) as server:
        assert cause in build("--open-meteo", server.url)


def test_a_rate_is_what_the_other_currency_buys_at_the_destination(build):
    quotes = [
        {"date": "2026-03-02", "base": "EUR", "quote": "JPY", "rate": 160},
        {"date": "2026-03-01", "base": "EUR", "quote": "USD", "rate": 1.25},
    ]
    with serve(lambda path, params: (200, quotes)) as server:
        euro = build("--frankfurter", server.url)
        yen = build("--frankfurter", server.url, "--currency", "JPY")
        unquoted = build("--frankfurter", server.url, "--currency", "KPW")

    assert server.requests[0].path == "/v2/rates"
    assert [rate.rate for rate in euro.rates] == [Decimal("0.00625"), Decimal("0.8")]
    assert {rate.currency: rate.rate for rate in yen.rates} == {"EUR": 160, "USD": 128}
    assert [yen.sources[rate.source].date.day for rate in yen.rates] == [2, 1]
    assert "no rate for KPW" in unquoted


def test_a_rate_too_large_for_a_pack_is_left_out(build):
    quotes = [
        {"date": "2026-03-02", "base": "EUR", "quote": code, "rate": rate}
        for code, rate in {"IRR": 1_400_000, "XAU": 0.00025}.items()
    ]
    with serve(lambda path, params: (200, quotes)) as server:
        pack = build("--frankfurter", server.url, "--currency", "IRR")

    assert [rate.currency for rate in pack.rates] == ["EUR"]


def extract(*tagged, outline=""):
    corners = [(43.73, 7.42), (43.73, 7.44), (43.75, 7.44), (43.75, 7.42)]
    nodes = "".join(
        f'<node id="{number}" lat="{lat}" lon="{lon}">{tags(text)}</node>'
        for number, (lat, lon, text) in enumerate([*((*c, "") for c in corners), *tagged], 1)
    )
    ring = "".join(f'<nd ref="{number}"/>' for number in (1, 2, 3, 4, 1))
    return f'<osm version="0.6">{nodes}<way id="1">{ring}{tags(outline)}</way></osm>'


def tags(text):
    pairs = (pair.split("=") for pair in text.split(",") if pair)
    return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in pairs)


def test_an_extract_gives_its_open_named_places_with_the_best_known_first(build):
    osm = extract(
        (43.741, 7.43, "amenity=restaurant,name=すし,name:en=Sushi Go,cuisine=sushi;fine_dining"),
        (43.74, 7.43, "tourism=museum,name=Musée Bleu"),
        (43.74, 7.43, "tourism=museum"),
        (43.74, 7.43, "amenity=bank,name=Banque"),
        (43.74, 7.43, "leisure=garden,name=Privé,access=private"),
        (43.74, 7.43, "tourism=hotel,name=Fermé,disused=yes"),
        outline="tourism=museum,name=Musée Bleu,wikipedia=fr:Musée Bleu",
    )

    pack = build(osm=osm, places=None)
    museum, restaurant = pack.places

    assert (museum.lat, museum.lon, museum.wikipedia) == (43.74, 7.43, "fr:Musée Bleu")
    assert (restaurant.name, restaurant.kind) == ("Sushi Go", "food")
    assert restaurant.tags == ("restaurant", "sushi", "fine dining")
    assert "OpenStreetMap contributors" in pack.sources[museum.source].name


def test_an_extract_of_several_cities_needs_a_centre(build):
    osm = extract((43.7, 7.4, "tourism=zoo,name=Here"), (48.8, 2.3, "tourism=zoo,name=There"))

    assert "--centre" in build(osm=osm, places=None)
    assert list(build("--centre=43.7,7.4", osm=osm, places=None).by_name) == ["Here"]


def test_an_extract_that_cannot_be_read_says_why(build, monkeypatch):
    assert "Cannot read the extract" in build(osm="<html>")

    monkeypatch.setitem(sys.modules, "osmium", None)
    assert "needs the package osmium" in build(osm=extract())
