"""Schemathesis hooks that aim most generated requests at things that exist.

Left alone, a random id is not found and a random line fits no listing, so little would get past the
first check. Each status is written to $STATUSES, to show afterwards how far the requests got.
"""

import os
import random
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

import requests
import schemathesis

Json = dict[str, Any]

API = os.environ["API_URL"]
SEATS = [str(number) for number in range(1, 501)]
STAY = {"check_in": "2099-06-10", "check_out": "2099-06-12"}
STOCK = {"kind": "stock", "price": 100, "quantity": 10_000}
LISTINGS: dict[str, Json] = {
    "hall": {
        "kind": "seats",
        "sections": [
            {"name": "Stalls", "price": 100, "rows": [{"name": n, "seats": SEATS} for n in "ABCD"]}
        ],
    },
    "hotel": {
        "kind": "nights",
        "time_zone": "UTC",
        "calendar": [{"from": "2099-06-01", "to": "2099-07-01", "rooms": 10_000, "price": 100}],
    },
    "drop": STOCK,
    "room": STOCK | {"admission": {"mode": "waiting_room", "per_second": 100}},
    "waitlist": STOCK | {"admission": {"mode": "waitlist"}},
}
dice = random.Random(1)


def send(method: str, path: str, body: Json) -> Any:
    headers = {"Authorization": "Bearer operator", "Idempotency-Key": uuid.uuid4().hex}
    reply = requests.request(method, API + path, json=body, headers=headers, timeout=30)
    reply.raise_for_status()
    return reply.json()


def fit(line: Json) -> Json:
    """Keeps what one kind of listing takes of a generated line."""
    priced = {name: value for name, value in line.items() if name == "price"}
    seat = {"section": "Stalls", "row": "D", "seat": dice.choice(SEATS)}
    quantity = (line.get("quantity") or 0) % 3 + 1
    kinds: list[Json] = [
        {"listing": "hall", "seats": [seat]},
        {"listing": "hall", "quantity": quantity, "together": line.get("together")},
        {"listing": "drop", "quantity": quantity},
        {"listing": "hotel", "quantity": quantity, **STAY},
    ]
    return priced | dice.choice(kinds)


def aim_path(case: Any, operation: str) -> None:
    if case.path.startswith("/reservations/"):
        lines = [{"listing": "hall", "quantity": 1}, {"listing": "hotel", "quantity": 2, **STAY}]
        pay = operation in ("refund", "redeem", "discard_change", "list_passes", "replace_passes")
        order = {"lines": lines, "pay": pay}
        case.path_parameters = {"id": send("POST", "/reservations", order)["id"]}
    elif case.path.endswith("/queue"):
        case.path_parameters = {"id": dice.choice(["room", "waitlist"])}
        if operation != "join_queue":
            send("POST", "/listings/room/queue", {})
    elif operation == "scan":
        case.path_parameters = {"id": "drop"}
    elif operation == "patch_listing":
        # A change such as a pause would spoil the listings that other operations need.
        case.path_parameters = {"id": "patched"}
    elif operation == "cancel_listing":
        case.path_parameters = {"id": uuid.uuid4().hex}
        send("PUT", f"/listings/{case.path_parameters['id']}", STOCK | {"name": "Cancelled"})
    elif case.path.startswith("/listings/") and operation != "put_listing":
        case.path_parameters = {"id": dice.choice(list(LISTINGS))}
    elif case.path.startswith("/wallets/"):
        case.path_parameters = {"customer": "me"}


def aim_body(body: Json, operation: str) -> Json:
    match operation:
        case "reserve" | "replace_lines":
            return body | {"lines": [fit(line) for line in body["lines"]], "expected_total": None}
        case "extend":
            return {"expires_at": (datetime.now(UTC) + timedelta(hours=1)).isoformat()}
        case "redeem":
            return body | {"line": dice.choice("12"), "seats": None}
        case "scan":
            order = {"lines": [{"listing": "drop", "quantity": 1}], "pay": True}
            sale = send("POST", "/reservations", order)
            passes = send("POST", f"/reservations/{sale['id']}/passes", {})
            return body | {"code": passes["items"][0]["code"]}
        case "charge" | "spend":
            return body | {"amount": body["amount"] % 1000 + 1, "card": None}
        case "pay":
            return body | {"card": None}
        case "put_listing":
            others = {name for it in LISTINGS.values() for name in it} - {"admission"} | {"id"}
            terms = {name: value for name, value in body.items() if name not in others}
            return terms | LISTINGS[dice.choice(["hall", "hotel", "drop"])]
    return body


def before_call(context: Any, case: Any, kwargs: Json) -> None:
    operation = case.operation.definition.raw["operationId"]
    if operation.endswith("_listing") and case.path_parameters.get("id") in LISTINGS:
        case.path_parameters = {"id": "spare"}
    if case.meta.generation.mode.is_negative or dice.random() < 0.25:
        return
    aim_path(case, operation)
    if isinstance(case.body, dict):
        case.body = aim_body(case.body, operation)
    for name, value in (("Idempotency-Key", uuid.uuid4().hex), ("If-Match", "*")):
        if name in case.headers:
            case.headers[name] = value
    if operation in ("replace_lines", "cancel_listing"):
        case.headers["If-Match"] = '"1"'


def after_call(context: Any, case: Any, response: Any) -> None:
    with open(os.environ["STATUSES"], "a") as statuses:
        print(case.operation.definition.raw["operationId"], response.status_code, file=statuses)


def code_is_documented(context: Any, response: Any, case: Any) -> None:
    # A 405 belongs to no operation.
    if response.status_code >= 400 and response.status_code != 405:
        documented = case.operation.definition.raw["responses"].get(str(response.status_code), {})
        code = response.json()["code"]
        assert f"`{code}`" in documented.get("description", ""), f"{code} is not documented"


schemathesis.hook(before_call)
schemathesis.hook(after_call)
schemathesis.check(code_is_documented)

for name, listing in (LISTINGS | {"patched": STOCK}).items():
    send("PUT", f"/listings/{name}", listing | {"name": name})
send("POST", "/wallets/me/charge", {"amount": 10**9})
