"""What the index holds, on both databases. The console's browser tests type into the search box."""

import pytest

from terret.store.listing import Filter
from terret.store.search_terms import terms
from tests.support.chat import assistant, user
from tests.support.records import record

SAID = {
    "turkish": "İSTANBUL'dan Diyarbakır'a",
    "german": "Die Straße in München",
    "decomposed": "cafe\u0301 ＦＵＬＬ",
    "chinese": "请帮我把订单A17退款，谢谢",
    "japanese": "東京行きのチケットを予約して",
    "korean": "서울에서 출발하는 항공편",
    "thai": "ฉันต้องการคืนเงิน",
    "hindi": "मुझे रिफंड चाहिए",
    "long": "filler " * 5000 + "needle",
}
TYPED = {
    "turkish": ["İstanbul", "istanbul", "ISTANBUL", "DİYARBAKIR", "diyarbakir"],
    "german": ["strasse", "STRAẞE", "munchen"],
    "decomposed": ["café", "cafe", "full"],
    "chinese": ["退款", "订单A17", "单", "a17"],
    "japanese": ["チケット", "予約"],
    "korean": ["서울", "항공"],
    "thai": ["คืนเงิน"],
    "hindi": ["रिफंड"],
    "long": ["needle"],
    "": ["款退", "退票"],
}


def test_words_are_found_in_any_script_case_or_spelling_of_accents(serve, store):
    serve([record(name, [user(text)], assistant("Ok.")) for name, text in SAID.items()])
    for name, queries in TYPED.items():
        for typed in queries:
            assert "".join(each.name for each in store.listing(Filter(text=typed)).episodes) == name, typed


def test_a_secret_far_into_a_message_is_not_indexed(serve, store, everything):
    serve([record("e", [user("word " * 500 + "DB_PASSWORD=Zq81xylophone77 and after")], assistant("Ok."))])
    assert store.listing(Filter(text="after")).total == 1 and b"xylophone" not in everything()


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_sqlite_splits_no_term(database):
    """It would take the parts for a phrase, which this kind of index refuses with an error."""
    letters = (chr(code) for code in range(128, 0x3400))
    words = terms(" ".join(f"a{letter}a" for letter in letters if letter.isalnum() and letter.isprintable()))
    with database.reading() as connection:
        for at in range(0, len(words), 500):
            query = " OR ".join(f'"{word}"' for word in words[at : at + 500])
            assert not connection.exec_driver_sql("SELECT rowid FROM search WHERE search MATCH ?", (query,)).all()
