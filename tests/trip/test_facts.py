import json

import pytest

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import kilometres, load_pack, load_packs
from tests.trip.trips import shipped


@pytest.fixture
def kyoto():
    return shipped()["kyoto"].model_dump(mode="json")


def save(path, data, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(data), encoding=encoding)
    return path


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_pack_is_labelled_as_sample_data_and_its_places_are_in_its_city(name):
    pack = shipped()[name]

    assert all(source.sample for source in pack.sources.values())
    assert max(kilometres(p, pack.destination) for p in pack.places if p.kind != "airport") < 25


def test_a_pack_saved_with_a_byte_order_mark_is_the_same_pack(tmp_path, kyoto):
    assert load_pack(save(tmp_path / "k.json", kyoto, "utf-8-sig")).model_dump(mode="json") == kyoto


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda pack: pack.update(format=2), "format"),
        (lambda pack: pack.update(visa=[]), "visa: Extra"),
        (lambda pack: pack.update(sources={}), "'sample' is not listed"),
        (lambda pack: pack["places"][3].update(lat=135), "places/3/lat"),
        (lambda pack: pack["places"][3].update(id="omen"), "'omen' is already taken"),
        (lambda pack: pack["places"][3].update(id="home"), "'home' is already taken"),
        (lambda pack: pack["routes"][0].update(airport="omen"), "no airport"),
        (lambda pack: pack["destination"].update(timezone="Mars/Olympus"), "timezone"),
    ],
)
def test_a_faulty_pack_is_refused_with_the_cause(tmp_path, kyoto, spoil, cause):
    spoil(kyoto)

    with pytest.raises(TripError, match=cause):
        load_pack(save(tmp_path / "k.json", kyoto))


def test_a_missing_or_wrongly_encoded_file_is_refused_with_the_cause(tmp_path, kyoto):
    with pytest.raises(TripError, match="No such file"):
        load_pack(tmp_path / "absent.json")
    with pytest.raises(TripError, match="UTF-8"):
        load_pack(save(tmp_path / "k.json", kyoto, "utf-16"))


def test_the_users_packs_add_destinations_and_replace_shipped_ones(tmp_path, monkeypatch, kyoto):
    monkeypatch.setenv("GUARDPIPE_TRIP_HOME", str(tmp_path))
    own = save(tmp_path / "packs" / "own.json", kyoto)
    kyoto["destination"]["name"] = "Nara"
    given = save(tmp_path / "nara.json", kyoto)

    assert list(load_packs([given])) == [str(given), str(own), "lisbon", "mexico-city"]
