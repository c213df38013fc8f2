"""The parsers of the code in calls, and of the data in results."""

import re
from contextlib import suppress
from random import Random

from bench.fuzz import mutation
from terret.core.jsontext import dumps
from terret.policy.parsers.results import parsed_result, python_value, yaml_value
from terret.policy.parsers.shell import commands_in
from terret.policy.parsers.sql import changes_in
from terret.policy.parsers.sql_names import quote_names

_SCRIPTS = [
    'cd "$HOME/app" && for f in *.{c,h}; do sed -i "s/a/b/" "$f" 2>&1 | tee -a log; done',
    "X=build; sudo env A=1 rm -rf ${X:-/} $(find . -name '*.o') `pwd` # clean",
    "cat <<'END' > run.sh\ngit push --force\nEND\nbash -c 'xargs -I{} rm {} < list' &",
    "if [[ -d a ]]; then (cd a; make) || exit $?; fi; case $1 in a|b) echo $'\\x41' $((1 + 2));; esac",
]
_STATEMENTS = [
    "WITH old AS (SELECT id FROM orders WHERE year < 2020) DELETE FROM orders WHERE id IN (SELECT id FROM old)",
    "UPDATE Old Coins SET Face Value = 'a;''b' WHERE 1 = 1; -- all\nDROP TABLE IF EXISTS `logs`",
    'ALTER TABLE t DROP COLUMN a; /*!50000 TRUNCATE t */ INSERT INTO "Old Coins" (Face Value) VALUES (1)',
    "MERGE INTO a USING b ON a.id = b.id WHEN MATCHED THEN DELETE; DO $$ BEGIN EXECUTE 'x'; END $$",
    "SELECT Face Value, count(*) FROM Old Coins AS c WHERE c.Face Value LIKE '%Old Coins%' ORDER BY 2 DESC",
]
_RESULTS = [
    "order_id: 7\nitems:\n  - {sku: a, price: 1.5}\n  - &x [2031-03-04, null]\nnote: |\n  late\n",
    "[{'id': 1, 'tags': ('a', None), 'total': -2.5e3, 'set': {1, 2}}, b'x', True]",
    '{"rows": [[1, "a"]], "more": false}',
]


def shell(random: Random) -> None:
    script = mutation.text(random, _SCRIPTS)
    with suppress(ValueError):
        dumps(commands_in(script, "/app"))
        assert "wipe" in dumps(commands_in(f"wipe now\n{script}")).decode(), "what follows a command cannot hide it"


def sql(random: Random) -> None:
    text = mutation.text(random, _STATEMENTS)
    with suppress(ValueError):
        dumps(changes_in(text))
        assert changes_in(f"DROP TABLE kept;\n{text}"), "what follows a statement cannot hide it"


def sql_names(random: Random) -> None:
    query, complete = mutation.text(random, _STATEMENTS), random.random() < 0.5
    with suppress(ValueError):
        quoted = quote_names(query, ["`Old Coins`", "`Face Value`"], complete)
        assert re.sub(r"[\W_]", "", quoted).lower() == re.sub(r"[\W_]", "", query).lower(), "no word is added or lost"


def results(random: Random) -> None:
    text = mutation.text(random, _RESULTS)
    dumps(parsed_result(text))
    for read in (yaml_value, python_value):
        with suppress(ValueError):
            read(text)
