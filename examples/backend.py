"""The pricing side of a property site: train, promote, quote with an interval, and roll back.

Start a server with `ridgebeam serve`, then run `python examples/backend.py [URL]`.
"""

import json
import os
import sys
from pathlib import Path

from ridgebeam import Client
from ridgebeam.errors import InvalidInput

MODEL = "site-prices"
PAST_SALES = Path(__file__).with_name("houses.csv")
RECENT_SALES = Path(__file__).with_name("new_sales.csv")
HOUSE = json.loads(Path(__file__).with_name("house.json").read_text())


def train(client: Client, **options: object) -> int:
    """Store a new version. Once one has been promoted, no other goes live by itself."""
    card = client.fit(PAST_SALES, model=MODEL, target="price", **options)
    score = client.evaluate(RECENT_SALES, model=f"{MODEL}@{card.version}").metrics
    print(f"Trained version {card.version}: median error {score.mdape_percent:.1f}% on recent sales")
    return card.version


def quote(client: Client, house: dict[str, object]) -> str:
    """What a request handler would call. The bare name is whichever version is live."""
    try:
        answer = client.predict(house, model=MODEL, interval=0.9)
    except InvalidInput as error:
        return f"Please check the field {error.column}"
    assert answer.lower and answer.upper
    price, low, high = answer.predictions[0], answer.lower[0], answer.upper[0]
    caveats = "".join(f" ({warning.message})" for warning in answer.warnings)
    return f"Version {answer.version} quotes {price:,.0f}, likely {low:,.0f} to {high:,.0f}{caveats}"


def main(url: str = "http://localhost:8000") -> None:
    with Client(url, os.environ.get("RIDGEBEAM_API_KEY")) as client:
        client.promote(MODEL, train(client))
        print(quote(client, HOUSE))
        print(quote(client, HOUSE | {"sqft": "big"}))

        rival = train(client, basis="linear", features="sqft")
        verdict = client.evaluate(RECENT_SALES, model=f"{MODEL}@{rival}", against=MODEL).comparison
        assert verdict
        print(f"Is it better than the live one? {'Yes' if verdict.better == 'model' else 'No'}")

        print("Promoting it all the same")
        client.promote(MODEL, rival)
        print(quote(client, HOUSE))

        print("Rolling back")
        client.rollback(MODEL)
        print(quote(client, HOUSE))


if __name__ == "__main__":
    main(*sys.argv[1:])
