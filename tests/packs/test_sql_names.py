import pytest

from terret.policy.parsers.sql_names import quote_names

COLUMNS = "Unit Price|From|2007|#|Won|Lost|Won-Lost|Men's team|Area (km²)|Win %|Win|Date|Date from|Total Points"
NAMES = [f"`{name}`" for name in ("Old Coins", *COLUMNS.split("|"))]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("select unit_price from OldCoins c", "select `Unit Price` from `Old Coins` c"),
        ("DELETE FROM t WHERE t.UnitPrice>1", "DELETE FROM t WHERE t.`Unit Price`>1"),
        ("SELECT From, # FROM `old coins`", "SELECT `From`, `#` FROM `Old Coins`"),
        ("SELECT MAX(Area (km²)), Men's team, Win % FROM t", "SELECT MAX(`Area (km²)`), `Men's team`, `Win %` FROM t"),
        ("SELECT 2007 FROM t WHERE 2007 = 2007", "SELECT `2007` FROM t WHERE `2007` = 2007"),
        ("UPDATE 'Old Coins' SET \"Won\" = 'Lost'", "UPDATE `Old Coins` SET `Won` = 'Lost'"),
        ("INSERT INTO t ('Won', 2007) VALUES ('Won', 2007)", "INSERT INTO t (`Won`, `2007`) VALUES ('Won', 2007)"),
    ],
)  # fmt: skip
def test_a_slip_with_one_reading_is_put_right_once(written, meant):
    assert quote_names(written, NAMES, True) == meant == quote_names(meant, NAMES, True)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT Date FROM t WHERE Won IN ('Won', 'Lost') AND Lost BETWEEN 1 AND 2007",
        "SELECT Won-Lost FROM t",
        "SELECT SUM(Won) AS total_points FROM t ORDER BY total_points",
        "SELECT CASE WHEN Won > 1 THEN 'Won' ELSE 'Lost' END, IF(Won, 'Won', 'Lost') FROM t",
        "SELECT 'a, Unit Price, b' /* , Unit Price, */ FROM t -- , Unit Price",
        "SELECT $$, Unit Price, $$",
        "SELECT Unit Price FROM t WHERE Won = 'open",
        "CREATE TABLE OldCoins (a INT, Unit Price)",
    ],
)
def test_what_may_be_meant_as_written_stays(query):
    assert quote_names(query, NAMES, True) == query


@pytest.mark.parametrize(
    "query", ["SELECT UnitPrice FROM t", "SELECT 'Unit Price' FROM t", "SELECT 'a\\', Unit Price, 'b' FROM t"]
)
def test_where_other_names_may_exist_only_bare_words_are_quoted(query):
    assert quote_names(query, ['"Unit Price"']) == query


def test_a_name_that_two_databases_quote_differently_stays():
    assert quote_names("SELECT a b FROM t", ['"a b"', "`a b`"]) == "SELECT a b FROM t"
