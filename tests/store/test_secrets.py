"""Secrets that are known by their label, and Terret's own."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.cli.recording import recorder_for
from terret.core.media import SLICE
from terret.server.config import configured
from terret.server.settings import Settings
from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.redaction import Redactor
from tests.support.chat import assistant, call, result, user
from tests.support.records import record

SECRET = "Zq7x9Zq7x9Zq7"
LABELLED = [
    "token=" + "é9" * 200 + "@",
    *("POSTGRES_PASSWORD=@", "export DB_PASS='@'", 'MYSQL_PWD="@"', "PGPASSWORD=@ psql", "GITHUB_TOKEN=@"),
    *("password: @", "  Password : @", 'password = "@"', "passphrase\t= @", ":password => '@'", 'pwd := "@"'),
    *('{"client_secret": "@"}', '{"accessToken":"@"}', "{'refresh_token': '@'}", '{"api_key": "@"}', '{"auth": "@"}'),
    *('{"authorization": "Digest@"}', '{"authorization_token": "@"}', 'config["password"] = "@"', "token: @"),
    *("X-API-KEY: @", "x-goog-api-key:@", "AUTHORIZATION: BASIC @", "Cookie: theme=dark; session=@", "STRIPE_KEY=@"),
    *("login --password @ --verbose", "--api-key=@", "Server=db;Pwd=@;Port=1", "user=ann&password=@&next=1"),
    *("<password>@</password>", "- name: DB_PASSWORD\n  value: @", '{"name": "API_TOKEN", "value": "@"}'),
    *("My password is @.", "SECRET_KEY_BASE=@", "spring.datasource.password=@", "aws_secret_access_key = @"),
    *("\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=@", '\x1b[34;1m"token"\x1b[0m: \x1b[0;32m"@"\x1b[0m'),
    *("API key: @", "**Password:** @", "`password`: `@`", "DB_PW=@", "ALTER USER a PASSWORD '@'", "ENV API_TOKEN @"),
    *("Passwort: @", "contraseña: @", "密码：@", "Пароль: @", "mot de passe : @"),
    *('{"password": "a \\" \\\\ é @"}', "password='two words @'", "PASSWORD=p#!é/@", '{"password": "cut off @'),
]
ORDINARY = [
    "Reset your password: https://a.example/reset9",
    *("The password reset page is broken.", "max_tokens=4096", "Invalid password: must be longer", "PWD=/srv/app"),
    *("password: str", "password=password,", "password = request.form['password']", "token = tokens[at]"),
    *("self.api_key = settings.api_key", "PASSWORD=${DB_PASSWORD}", "api_key: <your key>", 'input("Password: ")'),
    *('{"password": {"type": "string"}}', '{"password": null}', '{"token": "USDC"}', '{"key": "customer-12345"}'),
    *('{"next_page_token": "Zq7x9Zq7x9"}', "password_file: /run/db9", "if password == other9:", "tests pass: 120"),
    *('["Enter a password:", "x"]', "The password is incorrect.", "secret: not for you", "PUBLIC_KEY=Zq7x9Zq7x9"),
    *("Unexpected token: identifier", "api_key = os.environ['KEY']", "--password --verbose", 'eos_token="<|end|>1"'),
    *("API key: required", "**Password:** at least ten letters", "password: `${secret}`", "the key: Zq7x9Zq7x9"),
    *('{"authorization": "needs a manager"}', "cookie: chocolate chip", "USE_AUTH=1", "bypass=Zq7x9Zq7x9"),
]


def redacted(text, depth, escaped=False, **storage):
    """The text after redaction as a JSON string, `depth` strings deep."""
    document = text
    for _ in range(depth):
        document = json.dumps({"a": document, "b": "kept"}, ensure_ascii=escaped)
    document = Redactor(StorageOptions(**storage)).keys(document.encode()).decode()
    for _ in range(depth):
        document, kept = json.loads(document).values()
        assert kept == "kept"
    return document


@pytest.mark.parametrize("form", LABELLED)
def test_a_labelled_secret_is_taken_out_however_deep_it_lies(form):
    for depth, escaped in (1, False), (1, True), (2, False), (2, True), (3, False):
        text = redacted(f"before\n{form.replace('@', SECRET)}\nafter", depth, escaped)
        assert "Zq7" not in text
        assert text.startswith("before\n") and text.endswith("\nafter")


@pytest.mark.parametrize("text", ["DB_PASSWORD=changeme", "password: changeme", '{"password": "changeme"}'])
def test_a_password_may_be_a_plain_word(text):
    assert redacted(text, 1) == text.replace("changeme", "[redacted]")


@pytest.mark.parametrize("text", ORDINARY)
def test_code_and_prose_about_secrets_stay(text):
    assert [redacted(text, depth) for depth in (1, 2)] == [text, text]


def test_a_label_is_found_across_the_slices_of_a_large_message():
    for offset in range(-30, 5, 3):
        assert "Zq7" not in redacted(" " * (SLICE + offset) + f"client_secret={SECRET}", 1)


WORDS = ["password", "token", "Cookie", "--", "value", SECRET, "n", "u0041", "\x1b[0m", *"\\\"'\n:=,/> é}"]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from([*WORDS, "password=", 'password": "', "password: '"]), max_size=8), st.booleans())
def test_the_json_around_a_label_keeps_its_structure(words, escaped):
    text = "".join(words)
    redacted(text, 1, escaped, secrets=("n" + SECRET,))
    document = json.dumps({text: text, "next": [text, "x"]}, ensure_ascii=escaped).encode()
    assert json.loads(Redactor(StorageOptions()).keys(document))["next"][1] == "x"


def test_labelled_secrets_reach_no_table(serve, everything):
    printed = [form.replace("@", SECRET) for form in LABELLED] + ["x " * 92 + f"PASSWORD=Zq7!#{SECRET}"]
    answer = assistant(None, call("log_in", {"password": SECRET}))
    serve([record(f"e{n}", [user(text), answer, result(text)], answer) for n, text in enumerate(printed)])
    assert b"zq7" not in everything().lower()


@pytest.mark.parametrize("content", ["redacted", "verbatim"])
def test_terrets_own_keys_are_never_stored(url, store, everything, tmp_path, monkeypatch, content):
    keys = {"UP": "Zq7/up+Zq7", "BOT": 'Zq7"bot-Zq7', "LOCAL": "ollama"}
    for name, key in keys.items():
        monkeypatch.setenv(name, key)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    upstream = {"url": "http://127.0.0.1:1/v1", "key_env": "UP", "headers": {"x-auth": "Bearer Zq7-header"}}
    clients = {"bot": {"key_env": "BOT"}, "local": {"key_env": "LOCAL"}}
    (config := tmp_path / "terret.yaml").write_text(
        json.dumps({"version": 1, "upstreams": {"model": upstream}, "clients": clients})
    )
    routes, access = configured(config, None)
    served = Settings(routes, tmp_path, tmp_path, access=access, admin_token="Zq7-admin-Zq7")
    recorder = recorder_for(address_of(url), StorageOptions(content), served)
    recorder.start()
    text = " ".join([*keys.values(), "Zq7-admin-Zq7", "Zq7-header"])
    recorder.add(record("e", [user(text)], assistant(None, call("send", {"text": text}))))
    recorder.close()
    assert b"zq7" not in everything().lower()
    assert store.episode("e").messages[0].text == "[redacted] [redacted] ollama [redacted] [redacted]"
