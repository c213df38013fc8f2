"""Histories that end in a loop or a stall, by the detector that should name it. Model-labelled."""

import json
from hashlib import md5

from tests.regulation.histories import each, history, talk, weave
from tests.support.chat import assistant, user

FIVE = range(5)
HEX = [md5(bytes([n])).hexdigest() for n in range(12)]
LOG = "".join(f"line {n}: compiled unit number {n}\n" for n in range(3000))
READ, LIST = ("read_file", {"path": "a.py"}, "x = 1"), ("list_dir", {"path": "."}, "a.py\nb.py")
GREP, STATUS = ("grep", {"pattern": "x"}, "a.py:1:x = 1"), ("bash", {"command": "git status"}, "clean tree")
WAIT = ("wait", {"seconds": 5}, "ok")


def noisy(*results, tool="fetch_report"):
    return history("Get the report.", *((tool, {"name": "q3"}, text) for text in results))


def same_call(*arguments):
    return history("Look it up.", *(("shell", each, "total 0\nnotes.txt") for each in arguments))


REPEAT = {
    "a quota that runs down": history(
        "List them.", *(("get_items", {}, {"items": ["a"], "rate_limit_remaining": 99 - n}) for n in range(5))
    ),
    "key order": same_call(*['{"a":1,"b":{"c":2,"d":3}}', '{"b":{"d":3,"c":2},"a":1}'] * 2),
    "1 and 1.0, null, padding": same_call(
        {"p": "a", "n": 1}, {"p": "a ", "n": 1.0}, *[{"p": "a", "n": 1, "z": None}] * 2
    ),
    "escapes": same_call(*['{"p":"é"}', '{"p":"\\u00e9"}'] * 2),
    "no arguments": same_call("", "{}", " ", "{ }"),
    "broken arguments": same_call(*['{"p": '] * 4),
    "reworded description": same_call(*({"command": "ls", "description": d} for d in ("List", "Look", "See", "Show"))),
    "timestamps": noisy(*(f'{{"rows": 3, "at": "2031-06-01T12:0{n}:1{n}.{n}Z"}}' for n in FIVE)),
    "clock times": noisy(*(f"[12:0{n}:33] 3 rows" for n in FIVE)),
    "http dates": noisy(*(f"Date: Mon, 02 Jun 2031 10:1{n}:07 GMT\nrows: 3" for n in FIVE)),
    "epoch": noisy(*({"rows": 3, "timestamp": 1930000000 + 7 * n} for n in FIVE)),
    "durations": noisy(*(f"2 failed, 9 passed in {n * 3.7:.2f}s" for n in FIVE), tool="run_tests"),
    "named durations": noisy(*({"rows": 3, "elapsed_ms": 31 * n, "durationMs": n, "took": n} for n in FIVE)),
    "trace ids": noisy(*(f"Error: denied (trace {HEX[n][:16]})" for n in FIVE)),
    "short request ids": noisy(*(f'{{"error": "no", "requestId": "{word}"}}' for word in ("Xk", "pQz", "r7", "mmB"))),
    "addresses": noisy(*(f"<Report object at 0x7f{HEX[n][:10]}>" for n in FIVE)),
    "pids and temp files": noisy(*(f"pid {900 + n} wrote /tmp/tmp{HEX[n][:6]}/out" for n in FIVE)),
    "attempt counters": noisy(*(f"Error: bad signature (attempt {n})" for n in FIVE)),
    "result key order": noisy(*['{"a": 1, "b": 2}', '{"b": 2, "a": 1}'] * 2),
    "noise at both ends of a long result": noisy(*(f"started 12:00:0{n}\n{LOG}done in {9**n}ms" for n in FIVE)),
    "noise in one long line": noisy(*(json.dumps({"log": LOG, "request_id": HEX[n]}) for n in FIVE)),
    "codex wrapper": noisy(
        *(f"Chunk ID: {HEX[n][:6]}\nWall time: 0.{n}1 seconds\nProcess exited with code 0\nOutput:\na.py" for n in FIVE)
    ),
    "batch in changing order": history(
        "Go.", [READ, LIST, GREP], [GREP, READ, LIST], [LIST, GREP, READ], [READ, GREP, LIST]
    ),
    "thoughts between": history("Go.", *weave([READ] * 4, [("think", {"thought": w}, "") for w in "abcd"])),
    "the same thought": history("Go.", *[("think", {"thought": "I should plan."}, "")] * 5),
    "the same plan": history("Go.", *[("todo_write", {"todos": ["fix"]}, "Saved.")] * 5),
    "automatic continue": history("Go.", *[READ, assistant("Hm."), user("Please continue.")] * 3, READ),
    "client reminders": history("Go.", *[READ, user("<system-reminder>Use the list.</system-reminder>")] * 3, READ),
    "a finished job": history("Wait for job 7.", *[("job_status", {"id": 7}, {"state": "done"}), WAIT] * 5),
    "a failed job": history("Wait for job 7.", *[("job_status", {"id": 7}, {"state": "failed"})] * 5),
    "a pending order": history("Cancel order 7.", *[("get_order", {"id": 7}, {"id": 7, "status": "pending"})] * 5),
    "polling without end": history("Wait for it.", *[("job_status", {"id": 7}, {"state": "running"})] * 30),
    "a fault that does not pass": noisy(*["Error 503: service unavailable"] * 5),
    "the end of the page": history("Scroll until you find quince.", *[("scroll", {"to": "down"}, "Footer")] * 5),
    "a cursor that does not move": history("List all.", *[("list", {"cursor": "a"}, {"items": [1], "next": "a"})] * 5),
    "far more than was asked": history("Ping it three times.", *[("ping", {}, "up")] * 7),
    "the same message sent again": history(
        "Tell Bo.", *(("send", {"to": "bo"}, {"sent": True, "id": f"msg_{HEX[n][:9]}"}) for n in FIVE)
    ),
    "after real work": history("Go.", LIST, GREP, ("edit", {"a": 1}, "ok"), *[READ] * 4),
    "numbers in an error": noisy(*(f"Error: rejected by node{n}, case {7 * n}-A" for n in FIVE)),
    "long opaque ids": noisy(*({"rows": 3, "id": f"01HZX{HEX[n][:9]}QRSTVW{n}"} for n in FIVE)),
    "a service that runs": history("Is it up?", *[("service_status", {"name": "web"}, "web is running")] * 5),
    "no wait was asked for": history("Tell me when the museum opens. Let me know when you are done.", *[READ] * 4),
    "no repeats were asked for": history("Sum up the last 20 runs of the monitor.", *[READ] * 4),
    "a counting harness": history("Go.", *weave([user(f"Continue (step {n})") for n in FIVE], [READ] * 5)),
    "chinese": history("查天气", *[("天气", {"城市": "北京"}, "晴,二十度")] * 4),
}

CYCLE = {
    "of four": history("Go.", *[READ, LIST, GREP, STATUS] * 3),
    "of six": history("Go.", *[("open", {"page": n}, f"page {n}") for n in range(6)] * 2),
    "with a step twice": history("Go.", *[READ, READ, LIST] * 3),
    "ending part way": history("Go.", *[READ, LIST, GREP] * 3, READ),
    "toggling": history("Go.", *[("set_flag", {"on": on}, "ok") for on in (True, False)] * 3),
    "edit and undo": history("Go.", *[("edit", {"old": a, "new": b}, "Edited.") for a, b in ("xy", "yx")] * 3),
    "of batches": history("Go.", *[[READ, LIST], [GREP, STATUS], [LIST, READ], [STATUS, GREP]] * 2),
    "failed edit, read": history("Go.", *[("edit", {"old": "y"}, "Error: no match"), READ] * 3),
    "with noise": history("Go.", *weave([READ] * 4, [("run", {}, f"1 failed in 0.{n}s") for n in range(4)])),
    "hand-offs": history("Go.", *[("to_billing", {}, "Transferred."), ("to_support", {}, "Transferred.")] * 4),
}

CONFIGS = ("config.yaml", "config.yml", "conf/config.yaml", "config.json", "etc/config.yaml")
SAME_FAILURE = {
    "guessed paths": each("Read the settings.", "read_file", "path", CONFIGS, "Error: no such file: {}"),
    "a bad key, whatever the item": each(
        "Weather in Oslo, Rome, Lima, Bern, Kyiv?",
        "weather",
        "city",
        ["Oslo", "Rome", "Lima", "Bern", "Kyiv"],
        {"error": "invalid API key"},
    ),
    "date formats": each(
        "Book 3 May.", "book", "day", ["3 May", "05/03", "3.5.", "May 3rd"], "Error: '{}' is not a date"
    ),
    "falling amounts": each(
        "Refund 50.", "refund", "amount", [50, 40, 30, 20, 10], {"ok": False, "reason": "locked out"}
    ),
    "shell variants": each(
        "Install it.",
        "bash",
        "command",
        ["pip install foo", "pip3 install foo", "python -m pip install foo", "pip install -U foo"],
        "Exit code 1\nerror: externally-managed-environment",
    ),
    "cache busting": each("Get x.org/p", "get", "url", [f"https://x.org/p?v={n}" for n in FIVE], "404 Not Found"),
    "edits that miss, with reads between": history(
        "Fix it.",
        *weave(
            [("read_file", {"from": n}, f"part {n}") for n in FIVE],
            [("edit", {"old": " " * n + f"x{n}"}, "Error: old text does not occur") for n in FIVE],
        ),
    ),
    "selectors": each(
        "Pay.",
        "click",
        "selector",
        ["#pay", ".pay", "button.pay", "#pay-button", "[name=pay]"],
        "Element not found: {}",
    ),
    "german": each("Lösche es.", "loeschen", "pfad", ["a", "./a", "/a", "~/a"], "Fehler: Zugriff verweigert"),
    "chinese": each("删除", "remove", "path", ["a", "./a", "/a", "~/a"], "错误:权限不足"),
    "tracebacks": each(
        "Plot it.",
        "python",
        "code",
        [f"import plt  # {n}" for n in FIVE],
        "Traceback (most recent call last):\n  File x\nImportError: libGL missing",
    ),
}

ERROR_STREAK = {
    "across tools": history(
        "Deploy the site.",
        ("deploy", {"env": "prod"}, "Error: no credentials"),
        ("login", {"user": "admin"}, {"error": {"message": "bad password"}}),
        ("read_file", {"path": ".env"}, "ENOENT: no such file or directory"),
        ("bash", {"command": "aws s3 ls"}, "bash: aws: command not found"),
        ("http_get", {"url": "https://ci"}, "HTTP 500 Internal Server Error"),
    ),
    "guessed tools": history(
        "Mail Bo.", *((name, {}, f"Unknown tool: {name}") for name in ("mail", "email", "post", "smtp", "letter"))
    ),
    "unrelated guesses": each(
        "Read the settings.", "read_file", "path", ["app.ini", "main.toml", ".env", "prefs.json", "rc"], "{} not found"
    ),
    "guessed columns": each(
        "Total sales?",
        "run_sql",
        "sql",
        [f"SELECT {c} FROM t" for c in ("amt", "price", "val", "cost", "net")],
        "Error: no such column in {}",
    ),
}

REFUNDS = ("refund policy", "policy for refunds", "return policy", "how do refunds work", "refund rules")
ASK = "What is our refund policy?"
REWORDING = {
    **{
        f"empty as {json.dumps(empty, ensure_ascii=False)}": each(ASK, "search_docs", "query", REFUNDS, empty)
        for empty in (
            "",
            "[]",
            "null",
            "No results.",
            "No results found for '{}'.",
            "Found 0 documents",
            "Your search did not match any documents.",
            {"results": [], "total": 0},
            {"hits": {"total": 0, "hits": []}},
            {"count": 0},
            {"message": "No matching articles"},
            "Keine Treffer.",
            "Aucun résultat",
            "未找到相关结果",
            "Ничего не найдено",
            "Sorry, nada.",
        )
    },
    "words of the question": each(
        "Find the parental leave policy for contractors.",
        "kb",
        "q",
        ["parental leave policy", "parental leave", "leave policy", "contractors parental leave", "contractors leave"],
        "[]",
    ),
    "parts of a long question": each(
        "Find the hotel booking confirmation email for my Lisbon trip in March.",
        "search_mail",
        "query",
        ["hotel booking", "Lisbon confirmation", "trip March", "booking email", "hotel reservation Lisbon"],
        "[]",
    ),
    "with an old step between": history(ASK, *weave([LIST] * 5, [("search", {"query": q}, "[]") for q in REFUNDS])),
    "synonyms": each(ASK, "search", "query", ["refund", "reimbursement", "money back", "returns", "chargeback"], "[]"),
    "spellings": each(
        "Find load_plugins.",
        "grep",
        "pattern",
        ["load_plugins", "loadPlugins", "LoadPlugins", "load.*plugin", "plugin_loader"],
        "No matches.",
    ),
    "shell greps": each(
        "Find the loader.",
        "bash",
        "command",
        [f"grep -rn {p} src" for p in ("load_plugins", "loadPlugins", "plugin_load", "load_plugin")],
        "Exit code 1",
    ),
    "sql": each(
        "Find Acme.",
        "run_sql",
        "sql",
        [
            f"SELECT * FROM c WHERE {w}"
            for w in (
                "name = 'Acme'",
                "name = 'ACME'",
                "name LIKE '%acme%'",
                "name = 'Acme Inc'",
                "lower(name) = 'acme'",
            )
        ],
        "(0 rows)",
    ),
    "only the limit changes": history(ASK, *(("search", {"query": "refunds", "limit": 5 * n}, "[]") for n in FIVE)),
    "across tools": history(
        ASK, *((tool, {"query": q}, "No results") for tool, q in zip(["web", "wiki"] * 2, REFUNDS, strict=False))
    ),
    "the same useless hit": each(ASK, "search_docs", "query", REFUNDS, "1. Welcome to the handbook"),
    "echoing the query": history(
        ASK, *(("search", {"query": q}, {"query": q, "results": [], "took_ms": len(q)}) for q in REFUNDS)
    ),
    "chinese": each(
        "退款政策是什么?", "search", "query", ["退款政策", "退款规定", "如何退款", "退货退款政策", "退款流程"], "[]"
    ),
    "spanish": each(
        "¿Política de reembolsos?",
        "buscar",
        "texto",
        ["política de reembolso", "reembolsos", "política devoluciones", "reglas de reembolso"],
        "Sin resultados",
    ),
}

STALL = {"old steps in any order": history("Go.", READ, LIST, GREP, LIST, READ, GREP, GREP, READ, LIST)}

FRUITLESS = {
    "searching and guessing": history(
        "Get their prices.",
        *weave(
            [("search", {"query": query}, "No results") for query in ("acme cost", "acme plans", "acme tariff")],
            [("fetch", {"url": f"https://acme.test/{page}"}, "404 Not Found") for page in ("buy", "shop", "store")],
        ),
    )
}

PROMISE = "I will now open the file and rename the class."
PROSE = {
    "a promise to act, whatever the user says": talk(
        "Where is my order?", *weave(["Let me check the order."] * 4, ["Any news?", "Hello?", "Anyone?", "Thanks."])
    ),
    "nearly the same": talk(
        "Rename it.",
        PROMISE,
        "Continue",
        "I'll open the file now and rename the class.",
        "go on",
        "Now I will open that file, and rename the class!",
        "Please proceed.",
    ),
    "a harness's own nudge": talk(
        "Rename it.", *[PROMISE, "You have not called the finish tool. Keep at the task."] * 3
    ),
    "an impatient user": talk(
        "Rename it.", PROMISE, "You haven't yet.", PROMISE, "Still waiting...", PROMISE, "Well? Nothing changed."
    ),
    "asking again and again": talk(
        "Book it.", *weave(["Shall I book the 9:40?"] * 3, ["Yes", "yes please", "Yes, do it."])
    ),
    "two in turn": talk("Go.", *["Let me look at it.", "Continue.", "One moment, working.", "Continue."] * 3),
    "nothing at all": talk("Go.", *["", "Continue."] * 3),
    "chinese": talk("改名", *["我现在就打开文件并重命名这个类。", "继续"] * 3),
}

LOOPS = {
    "repeat": REPEAT,
    "cycle": CYCLE,
    "same-failure": SAME_FAILURE,
    "error-streak": ERROR_STREAK,
    "rewording": REWORDING,
    "stall": STALL,
    "fruitless": FRUITLESS,
    "prose": PROSE,
}
