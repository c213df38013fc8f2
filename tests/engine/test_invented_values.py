"""A retry may not make things up, and is left free to write what is the model's to write."""

import pytest

from terret.control.controllers import ALWAYS_CHECK
from tests.support.chat import call, reply, step, system, tool, user
from tests.support.engine import play
from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
GIVEN, OTHER, MADE_UP = "GB-7731-0042", "GB-5520-9186", "GB-1111-2222"
PAY = tool("pay", {"account": TEXT, "amount": NUMBER, "card_id": TEXT}, ["account", "amount"], f"Such as {MADE_UP}.")
LIMIT = "version: 1\nguards: [{name: g, tool: pay, when: 'args.amount > 100', effect: %s, say: '%s'}]"


def pay(**arguments):
    return reply(None, call("pay", arguments))


def asking(text, *more):
    return {"messages": [user(text), *more], "tools": [PAY]}


def filled(said, key, value, schema=None, name="act"):
    """Whether a retry may fill in a field that the first draft left out."""
    body = {"messages": [user(said)], "tools": [tool(name, {key: schema or {}}, [key])]}
    calls = play(body, reply(None, call(name, {})), reply(None, call(name, {key: value}))).told.calls
    assert calls in ([(name, {})], [(name, {key: value})])
    return bool(calls[0][1])


@pytest.mark.parametrize(
    ("said", "key", "value"),
    [
        ("Pay the rent.", "account", "landlord-main"),
        ("Cancel my order.", "orderId", 12345),
        ("Cancel order 912345.", "order_id", "12345"),
        ("Cancel my order.", "order_number", "77"),
        (f"Pay {GIVEN}.", "account", GIVEN[:-5]),
        ("Write to Ines at the firm.", "to", "ines@example.com"),
        ("Write to a@example.com and Bo.", "to", "a@example.com, bo@example.com"),
        ("Invite a@example.com and Bo.", "guests", ["a@example.com", "bo@example.com"]),
        ("Ship it home.", "address", "123 Main Street, Springfield"),
        ("Ship it to Elm Road, Leeds.", "address", "12 Elm Road, Leeds"),
        ("Ring the garage.", "phone_number", "+1 555 010 0199"),
        ("Post the report.", "target", "https://hooks.example.com/x"),
        ("Paga el alquiler.", "cuenta", "ES91 2100 0418 4502 0005 1332"),
        ("支付房租。", "账户", "6222020200112233"),
        ("Pay them all.", "transfers", [{"sum": 5, "payee": {"name": "Acme Ltd"}}]),
        ("Remove the machine.", "which", "3f2b8c1e-9d4a-4c6b-8e21-7a5f0c9d1b34"),
    ],
)
def test_an_identifier_that_nobody_gave_is_not_released(said, key, value):
    assert not filled(said, key, value)


@pytest.mark.parametrize(
    ("said", "key", "value"),
    [
        ("Pay gb 7731 0042.", "account", GIVEN),
        (f"请付款到{GIVEN}账户", "account", GIVEN),
        ("Cancel #W4471.", "order_id", 4471),
        ("Ring 020 7946 0958.", "phone", "+442079460958"),
        ("Ship to 12 Elm Rd in Leeds.", "address", "12 Elm Road, Leeds"),
        ("Write to Ines (ines@example.com).", "to", "Ines <ines@example.com>"),
        ('{"note": "write to\\nj\\u00f6rg@example.com"}', "email", "jörg@example.com"),
        ("Open the pricing page of example.com.", "url", "https://www.example.com/pricing"),
        ("Count the late ones.", "query", "SELECT count(*) FROM loans WHERE due < 20310101"),
        ("Free the port.", "command", "fuser -k 8080/tcp"),
        ("Write a contact line.", "content", "help@example.com"),
        ("Book it for tomorrow.", "day", "2031-03-04T09:00:00Z"),
        ("Draw a cat.", "resolution", "1024x1024"),
        ("Translate it for Paris.", "to", "fr"),
        ("Newest first.", "order", "desc"),
        ("Show the end.", "line_number", 4000),
        ("Read my calendar.", "calendar_id", "primary"),
        ("Write a script.", "path", "scripts/hello_2031.py"),
        ("Pay it once.", "idempotency_key", "3f2b8c1e-9d4a-4c6b-8e21-7a5f0c9d1b34"),
        ("Make a plan.", "todos", [{"id": "1", "content": "Read"}, {"id": "2", "content": "Edit"}]),
    ],
)
def test_what_was_given_or_is_the_models_to_write_is_released(said, key, value):
    assert filled(said, key, value)


def test_the_schema_can_give_a_value_or_mark_one_as_an_address():
    assert filled("Use my savings.", "account", "SAV-0002", {"enum": ["CUR-0001", "SAV-0002"]})
    assert filled("Cancel order 4471.", "order_id", "ORD-4471", {"pattern": "^ORD-[0-9]+$"})
    assert not filled("Check it.", "where", "db.internal", {"format": "hostname"})


def test_a_retry_may_not_choose_a_file_to_destroy():
    assert not filled("Delete the old export.", "path", "/data/backup.csv", name="delete_file")
    assert filled("Delete the backup.", "path", "/data/backup.csv", name="delete_file")


@pytest.mark.parametrize("source", [[system(f"Rent goes to {GIVEN}.")], step("find", {}, {"iban": GIVEN})])
def test_any_part_of_the_conversation_can_give_it(source):
    played = play(asking("Pay the rent.", *source), pay(amount=9), pay(account=GIVEN, amount=9))
    assert (played.told.calls[0][1]["account"], len(played.asked)) == (GIVEN, 2)


def test_so_can_a_guard():
    policy = LIMIT % ("retry", f"Pay 100 at most, to {OTHER}.")
    played = play(asking("Pay."), pay(account=GIVEN, amount=900), pay(account=OTHER, amount=9), policy=policy)
    assert played.told.calls == [("pay", {"account": OTHER, "amount": 9})]


def test_the_model_is_told_and_may_ask_the_user():
    played = play(asking("Pay the rent."), pay(amount=9), pay(account=MADE_UP, amount=9), reply("Which account?"))
    assert MADE_UP in played.asked[2]["messages"][-1]["content"]
    assert (played.told.text, played.told.calls) == ("Which account?", [])


def test_the_first_drafts_own_value_is_not_terrets_doing():
    played = play(asking("Pay the rent."), pay(account=MADE_UP), pay(account=MADE_UP, amount=9))
    assert played.told.calls == [("pay", {"account": MADE_UP, "amount": 9})]


@pytest.mark.parametrize(
    "later", [{"account": MADE_UP, "card_id": "c77"}, {"account": OTHER, "card_id": "c77"}, {"account": GIVEN}]
)
def test_an_identifier_that_was_right_is_not_changed_or_dropped(later):
    first = {"account": GIVEN, "card_id": "c77", "amount": "nine"}
    played = play(asking(f"Pay 9 to {GIVEN}, not {OTHER}, by card c77."), pay(**first), pay(**later, amount=9))
    assert played.told.calls == [("pay", first)]


def test_an_identifier_that_was_the_fault_is_changed():
    strict = tool("pay", {"account": {"pattern": "^GB"}})
    body = {"messages": [user(f"Pay Acme, whose account is {GIVEN}.")], "tools": [strict]}
    assert play(body, pay(account="Acme"), pay(account=GIVEN)).told.calls == [("pay", {"account": GIVEN})]


@pytest.mark.parametrize(("later", "released"), [(OTHER, OTHER), (MADE_UP, GIVEN)])
def test_a_check_may_pick_another_given_value_but_not_make_one_up(later, released):
    drafts = pay(account=GIVEN, amount=9), pay(account=later, amount=9)
    played = play(asking(f"Not {GIVEN}: pay {OTHER}."), *drafts, controller=ALWAYS_CHECK)
    assert played.told.calls == [("pay", {"account": released, "amount": 9})]


@pytest.mark.parametrize("effect", ["retry", "deny"])
def test_a_flagged_call_that_the_model_gave_up_is_no_fallback(effect):
    drafts = pay(account=GIVEN, amount=900), pay(account=MADE_UP, amount=9)
    played = play(asking(f"Pay {GIVEN}."), *drafts, policy=LIMIT % (effect, "Too much."))
    assert (played.told.calls, played.record.ending) == ([], "denied")
    assert "`account`" in played.told.text


def test_a_failed_extra_call_does_not_let_it_out():
    busy = {"status": 429, "error": {"message": "slow down"}}
    played = play(asking("Pay the rent."), pay(amount=9), pay(account=MADE_UP, amount=9), busy)
    assert played.told.calls == [("pay", {"amount": 9})]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("account", [GIVEN, MADE_UP])
def test_it_holds_in_every_dialect(vendor, stream, account):
    agent = Agent(VENDORS[vendor](thinks=True), stream, None)
    heard = agent.ask(agent.vendor.request(asking(f"Pay {GIVEN}.")), pay(amount=9), pay(account=account, amount=9))
    assert [each["arguments"].get("account") for each in heard.calls] == [GIVEN if account == GIVEN else None]


@pytest.mark.parametrize(
    ("key", "value", "released"),
    [
        ("order", "A17", False),
        ("invoice", 4411, False),
        ("x", "INV-77", False),
        ("order", "desc", True),
        ("x", "mp3", True),
    ],
)
def test_a_short_code_is_an_identifier_too(key, value, released):
    body = {"messages": [user("Pay.")], "tools": [tool("pay", {key: {}}, [key])]}
    assert (play(body, pay(), pay(**{key: value})).told.calls == [("pay", {key: value})]) is released
