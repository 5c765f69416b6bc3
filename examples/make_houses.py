"""Write houses.csv and new_sales.csv: synthetic sales in a made-up town. No row is a real house."""

import csv
from pathlib import Path

import numpy as np

TOWN_CENTRE = np.array([41.50, -96.20])
# Each area's place (degrees north and east of the centre), usual building year and price premium.
AREAS = {
    "Centre": (0.000, 0.000, 1940, 0.10),
    "North": (0.035, 0.005, 1992, 0.12),
    "East": (0.002, 0.050, 1968, -0.08),
    "South": (-0.036, -0.004, 1975, -0.14),
    "West": (0.004, -0.048, 2001, 0.02),
}
LAKE = np.array([0.028, -0.026])
FIRST_SALE = np.datetime64("2022-01-01")


def make_sales(rng, count, *, first_id, days):
    area = rng.choice(list(AREAS), count, p=[0.16, 0.24, 0.22, 0.20, 0.18])
    north, east, usual_year, premium = np.array([AREAS[name] for name in area]).T
    place = np.column_stack([north, east]) + rng.normal(0, [0.011, 0.015], (count, 2))
    year_built = np.clip(rng.normal(usual_year, 17), 1885, 2021).astype(int)
    sqft = np.exp(rng.normal(7.42 + 0.003 * (year_built - 1975), 0.31)).round(-1).astype(int)
    beds = np.clip(np.round(sqft / 750 + rng.normal(0.8, 0.55, count)), 1, 6).astype(int)
    baths = np.clip(np.round(2 * (sqft / 1100 + rng.normal(0.35, 0.35, count))) / 2, 1, 5)
    day = np.sort(rng.integers(*days, count))

    age = 2025 - year_built
    log_price = (
        np.log(310_000)
        + premium
        + (0.66 + premium) * np.log(sqft / 1700)  # space is worth more in the dearer areas
        + 0.045 * (baths - 2)
        + 0.012 * (np.minimum(beds, 4) - 3)
        + 0.24 * np.exp(-age / 22)  # new houses lose value fast, and the oldest regain some
        + 0.002 * np.maximum(age - 85, 0)
        + 0.34 * np.exp(-(((place - LAKE) / 0.017) ** 2).sum(axis=1))
        - 1.8 * np.hypot(*place.T)
        + 0.15 * (1 - np.exp(-day / 550))  # a market that rose and then levelled off
        + 0.07 * rng.standard_t(7, count)
    )
    latitude, longitude = (TOWN_CENTRE + place).round(4).T
    return {
        "id": first_id + np.arange(count),
        "sale_date": FIRST_SALE + day.astype("timedelta64[D]"),
        "price": np.exp(log_price).round(-2).astype(int),
        "sqft": sqft,
        "beds": beds,
        "baths": np.where(rng.random(count) < 0.02, "", [f"{number:g}" for number in baths]),
        "year_built": np.where(rng.random(count) < 0.03, "", year_built.astype(str)),
        "area": area,
        "latitude": latitude,
        "longitude": longitude,
    }


def write_csv(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    folder, rng = Path(__file__).parent, np.random.default_rng(0)
    write_csv(folder / "houses.csv", make_sales(rng, 2000, first_id=10_001, days=(0, 1277)))
    write_csv(folder / "new_sales.csv", make_sales(rng, 200, first_id=12_001, days=(1277, 1400)))
