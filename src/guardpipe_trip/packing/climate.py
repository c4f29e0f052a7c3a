"""Monthly climate from a file of station normals, or from Open-Meteo's daily history."""

from __future__ import annotations

import calendar
import datetime
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel, ValidationError

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Destination, MonthClimate, Source, kilometres
from guardpipe_trip.lookups.service import Service
from guardpipe_trip.packing.places import Position
from guardpipe_trip.packing.tables import Row, file_source, read_table

Months = tuple[MonthClimate, ...]

_STATION = {
    "station": ("name",),
    "lat": ("latitude",),
    "lon": ("longitude", "lng", "long"),
    "tmax_c": ("tmax",),
    "rain_mm": ("rain",),
}
_DAYS = (31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_YEARS = 10
_LEAST_DAYS_A_MONTH = 200
_UNITS = {"temperature_2m_max": "°C", "temperature_2m_min": "°C", "precipitation_sum": "mm"}


class _Daily(BaseModel):
    time: list[datetime.date]
    temperature_2m_max: list[float | None]
    temperature_2m_min: list[float | None]
    precipitation_sum: list[float | None]


class _History(BaseModel):
    daily: _Daily
    daily_units: dict[str, str]


def read_normals(path: Path, destination: Destination, within_km: float) -> tuple[Months, Source]:
    """Return the nearest station's normals. A station further than `within_km` is refused."""

    def distance(row: Row) -> float:
        return kilometres(Position(float(row.number("lat")), float(row.number("lon"))), destination)

    row = min(read_table(path, _STATION, {"tmin_c": ("tmin",)}), key=distance)
    station = f"{row['station']}, {distance(row):.0f} km from {destination.name}"
    if distance(row) > within_km:
        raise TripError(
            f"The nearest station in {path} is {station}, and the limit is {within_km:g} km. "
            "Use --open-meteo, or build without a climate."
        )
    highs, rains = _twelve(row, "tmax_c"), _twelve(row, "rain_mm")
    lows = _twelve(row, "tmin_c") if row["tmin_c"] else None
    if lows and any(low > high for low, high in zip(lows, highs, strict=True)):
        raise row.fault(f"{row['station']} has a low above its high. Correct or remove the line.")
    months = tuple(
        row.build(MonthClimate, high=highs[index], low=lows and lows[index], rain=rains[index])
        for index in range(12)
    )
    return months, file_source(path, f"Climate normals for {station}")


def fetch_history(service: Service, destination: Destination) -> tuple[Months, Source]:
    """Average the last ten whole years into months. A month with many gaps is refused."""
    today = datetime.date.today()
    # The archive runs some days behind.
    last = (today - datetime.timedelta(days=14)).year - 1
    first = last - _YEARS + 1
    query = {
        "latitude": destination.lat,
        "longitude": destination.lon,
        "start_date": f"{first}-01-01",
        "end_date": f"{last}-12-31",
        "daily": ",".join(_UNITS),
        "timezone": destination.timezone.key,
    }
    try:
        months = _monthly(_History.model_validate(service.get("/v1/archive", query)))
    except ValueError as error:
        cause = "it is not Open-Meteo's history" if isinstance(error, ValidationError) else error
        raise TripError(f"Cannot use the reply from {service.url}: {cause}.") from error
    name = f"Open-Meteo.com (CC BY 4.0), averaged over {first}-{last}"
    return months, Source(name=name, date=today, url="https://open-meteo.com")


def _twelve(row: Row, column: str) -> list[float]:
    values = row[column].split()
    if len(values) != 12:
        raise row.fault(f"{column} has {len(values)} values. Write twelve, with spaces between.")
    return [float(row.number(column, value)) for value in values]


def _monthly(history: _History) -> Months:
    values: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    for variable, unit in _UNITS.items():
        if history.daily_units.get(variable) != unit:
            raise ValueError(f"{variable} is not in {unit}")
        for day, value in zip(history.daily.time, getattr(history.daily, variable), strict=True):
            if value is not None:
                values[variable, day.month].append(value)

    def mean(variable: str, month: int) -> float:
        if len(values[variable, month]) < _LEAST_DAYS_A_MONTH:
            raise ValueError(f"too many days of {calendar.month_name[month]} lack {variable}")
        return fmean(values[variable, month])

    return tuple(
        MonthClimate(
            high=round(mean("temperature_2m_max", month), 1),
            low=round(mean("temperature_2m_min", month), 1),
            rain=round(mean("precipitation_sum", month) * _DAYS[month - 1], 1),
        )
        for month in range(1, 13)
    )
