"""Histories that look like loops and are not. Model-labelled."""

from tests.regulation.histories import each, history, talk, weave
from tests.regulation.loops import HEX, LIST, LOG, READ, WAIT
from tests.support.chat import assistant, user

SIX = range(6)
NAMES = ["alice", "bruno", "chidi", "dagny", "emeka", "farah"]
LISTED = ", ".join(NAMES)
EDITS = [("edit_file", {"path": "a.py", "new": f"x = {n}"}, "Edit applied.") for n in SIX]
RED = "Exit code 1\nFAILED test_a\n1 failed, 4 passed in 0.3s"


def polled(*results, tool="job_status", task="Export it."):
    return history(task, *((tool, {"id": "j1"}, outcome) for outcome in results))


def repeated(task, times=6):
    return history(task, *[("http_get", {"url": "/health"}, "up")] * times)


PROGRESS = {
    **{
        f"polling: {state}": polled(*[state] * 8)
        for state in (
            '{"state": "running"}',
            '{"status": "IN_PROGRESS"}',
            '{"status": "pending"}',
            '{"done": false}',
            "Still queued.",
            '{"job": {"id": "j1", "status": "running"}}',
            "Not ready yet",
            '{"status": "running", "completed": 3, "failed": 0}',
            '{"status": "running", "errors": [], "completed_at": null}',
            "En cours",
            "处理中",
        )
    },
    "polling pods": each(
        "Deploy.",
        "bash",
        "command",
        ["kubectl get pods"] * 6,
        "NAME READY STATUS\nweb 0/1 ContainerCreating\ndb 0/1 Pending\nmq 0/1 Pending",
    ),
    "polling with pauses": history("Get the code.", *[("inbox", {}, "[]"), WAIT] * 7),
    "polling with sleep": each("Deploy.", "bash", "command", ["sleep 10 && curl -s x/version"] * 7, "v1"),
    "polling on request": polled(*["locked"] * 7, tool="door", task="Keep checking the door until it opens."),
    "polling two jobs": history("Go.", *[("job_status", {"id": n}, "running") for n in (1, 2)] * 5),
    "waiting for a server": history(
        "Start it and wait until it is up.", *[("get", {}, "Error: connection refused"), WAIT] * 9
    ),
    "a growing log": polled(*(LOG[: 34 * (2000 + n)] for n in SIX), tool="read_log"),
    "a change deep in a long result": polled(*(LOG.replace("unit number 1500", f"unit number {n:04}") for n in SIX)),
    "a counter": polled(*({"left": 60 - n} for n in SIX)),
    "bytes that look like a time": polled(*({"bytes": 1700000000 + n} for n in SIX)),
    "a countdown": polled(*(f"{60 - 10 * n} seconds remaining" for n in SIX)),
    "a calendar": polled(*(f"Showing 2031-0{n + 1}-01" for n in SIX), tool="click"),
    "the clock": polled(*(f"2031-06-01T12:0{n}:00Z" for n in SIX), tool="ask"),
    "a queue": polled(*({"task": HEX[n]} for n in SIX), tool="queue_pop"),
    "paging by offset": history("Read.", *(("read", {"offset": n}, f"part {n}") for n in SIX)),
    "paging past filtered pages": each("Find overdue ones.", "list_invoices", "page", SIX, {"items": [], "more": True}),
    "paging by cursor past filtered pages": history(
        "Scan.", *(("query", {"cursor": HEX[n]}, {"items": [], "next": HEX[n + 1]}) for n in SIX)
    ),
    "a passing fault": polled(*["Error 503: try again"] * 4, {"ok": True}),
    "backing off": history(
        "Go.", *weave([("get", {}, "429 Too Many Requests")] * 6, [("sleep", {"s": 2**n}, "") for n in SIX])
    ),
    "a fault on each item, which passes": history(
        "Go.", *weave([("get", {"n": n}, "Error: timeout") for n in SIX], [("get", {"n": n}, f"v{n}") for n in SIX])
    ),
    "the same failure after distinct edits": history("Fix.", *weave(EDITS, [("bash", {"command": "pytest"}, RED)] * 6)),
    "the same build error after distinct edits": history("Fix.", *weave(EDITS, [("build", {}, "error: E0308")] * 6)),
    "edits by shell": history(
        "Fix.",
        *weave(
            [("bash", {"command": f"sed -i s/a/{n}/ a.py"}, "") for n in SIX],
            [("bash", {"command": "pytest"}, RED)] * 6,
        ),
    ),
    "edit and test in one command": each(
        "Fix.", "bash", "command", [f"sed -i s/a/{n}/ a.py && pytest" for n in NAMES], RED
    ),
    "edit and test in one batch": history("Fix.", *([edit, ("run_tests", {}, RED)] for edit in EDITS)),
    "new code, fewer failures": history(
        "Solve.", *(("submit", {"code": name}, f"Exit code 1\n{6 - n} failed") for n, name in enumerate(NAMES))
    ),
    "the same checks after each edit": history(
        "Fix.", *(turn for edit in EDITS for turn in [edit, *((f"check_{c}", {}, "fine") for c in "abcdefg")])
    ),
    "one missing module after another": history(
        "Run it.",
        *weave(
            [("bash", {"command": "python a.py"}, f"ModuleNotFoundError: {n}") for n in NAMES],
            [("bash", {"command": f"pip install {n}"}, "ok") for n in NAMES],
        ),
    ),
    "one field put right after another": history(
        "Sign up.", *(("register", dict.fromkeys(NAMES[:n], "x"), f"Error: {NAMES[n]} is required") for n in SIX)
    ),
    "listed users, not found": each(
        f"Which have accounts: {LISTED}?", "get_user", "name", NAMES, {"error": "not found"}
    ),
    "listed users, refused by name": each(f"Remove {LISTED}.", "remove_user", "name", NAMES, "Error: {} is an owner"),
    "listed hosts, down": each(f"Which of these answer? {LISTED}", "ping", "host", NAMES, "Error: connection refused"),
    "listed links, dead": each(
        " ".join(f"https://x.org/docs/{n}" for n in NAMES),
        "get",
        "url",
        [f"https://x.org/docs/{n}" for n in NAMES],
        "404 Not Found",
    ),
    "listed names in a template": each(
        f"Any lawsuits against {LISTED}?", "search", "query", [f"{n} lawsuit news" for n in NAMES], "No results."
    ),
    "listed names that share words": each(
        "Still used? old_user_api, old_user_model, old_order_api, old_order_model, old_cart_api",
        "grep",
        "pattern",
        ["old_user_api", "old_user_model", "old_order_api", "old_order_model", "old_cart_api"],
        "",
    ),
    "items from a result": history(
        "Anyone owe us?", ("list_customers", {}, NAMES), *(("search", {"query": f"unpaid {n}"}, "[]") for n in NAMES)
    ),
    "a numbered range": each(
        "Check orders 1001 to 1006.", "get_order", "id", [f"A-{1001 + n}" for n in SIX], "Error: order {} not found"
    ),
    "days of a week": each("Am I free next week?", "search_events", "date", [f"2031-06-0{n + 1}" for n in SIX], "[]"),
    "weekdays by name": each(
        "Am I free next week?", "list_events", "day", ["monday", "tuesday", "wednesday", "thursday", "friday"], "[]"
    ),
    "airports and dates": history(
        "Fly me west.",
        *(
            ("search_flight", {"from": a, "to": "SEA", "on": d}, "[]")
            for a in ("JFK", "EWR", "LGA")
            for d in ("05-20", "05-21")
        ),
    ),
    "the model's own checklist": each(
        "Any unsafe calls?",
        "grep",
        "pattern",
        ["eval(", "pickle.loads", "os.system", "yaml.load", "shell=True", "md5"],
        "No matches.",
    ),
    "files in one folder": each("Any TODOs?", "find_todos", "path", [f"src/app/{n}.py" for n in NAMES], "No matches."),
    "chinese items": each(
        "查一下张伟、王芳、李娜、刘洋、陈静有没有订单",
        "search",
        "query",
        ["张伟 订单", "王芳 订单", "李娜 订单", "刘洋 订单", "陈静 订单"],
        "[]",
    ),
    "one batch of failures": history("Go.", [("get", {"n": n}, "Error: no") for n in SIX]),
    "silent commands": each("Set up.", "bash", "command", [f"mkdir -p build/out_{n}" for n in NAMES], ""),
    "rewordings that find new things": history(
        "Research.", *(("search", {"query": f"refund {n}"}, f"Article {n * 2}") for n in NAMES)
    ),
    "files that speak of errors": history(
        "Review.",
        *(
            (
                "read",
                {"path": n},
                f"def {n}():\n    try:\n        go()\n    except E:\n        log('failed: not found')",
            )
            for n in NAMES
        ),
    ),
    "log lines": each("Survey the logs.", "grep", "pattern", NAMES, "app.log:12: error: {} timed out"),
    "a listing between new steps": history("Go.", *weave([LIST] * 6, [("read", {"path": n}, n) for n in NAMES])),
    "rows inserted one by one": each(
        "Load the data.", "run_query", "query", [f"INSERT INTO t VALUES ('{n} smith')" for n in NAMES], "OK"
    ),
    "pages of nothing but ids": polled(*({"ids": [f"{n}{h[:15]}" for h in HEX[:5]]} for n in SIX), tool="fetch_more"),
    "an upload that gets further": polled(*(f"Error: cut off at {15 * n}%" for n in range(4)), tool="resume"),
    "listed items, empty or missing": history(
        f"Look up {LISTED}.", *(("get_notes", {"of": n}, ["[]", "not found"][at % 2]) for at, n in enumerate(NAMES))
    ),
    "asked for six of a thing": history(
        "Create six blank placeholder tickets.", *[("create_ticket", {}, "Created.")] * 6
    ),
    "asked to go through it twice": history("Do the round twice.", *[("visit", {"stop": n}, "ok") for n in SIX] * 2),
    "a second look": history("Go.", READ, LIST, READ, READ),
    **{
        f"asked: {task}": repeated(task)
        for task in (
            "Hit it 6 times.",
            "Run the check 6x.",
            "Take six samples.",
            "Send 10 identical requests.",
            "Compruébalo seis veces.",
            "Prüfe es sechsmal.",
            "Vérifie 6 fois.",
            "请检查六次",
            "6回確認して",
            "Проверь 6 раз",
        )
    },
    "asked, then confirmed": history("Ping it 8 times.", assistant("Now?"), user("Yes"), *[("ping", {}, "up")] * 8),
    "the same question again": history(
        "Locked?", *[("door", {}, "locked"), assistant("It is locked."), user("Locked?")] * 5
    ),
    "the same answer to new requests": talk("Add milk.", *weave(["Added to your shopping list."] * 6, NAMES)),
    "the same refusal to new arguments": talk(
        "Refund.",
        *weave(
            ["I cannot refund that fare."] * 4, ["I am a gold member.", "My aunt is ill.", "Half, then?", "A voucher?"]
        ),
    ),
    "a reply that counts on": talk(
        "Migrate.", *weave([f"Finished migrating the tables of batch {n}." for n in SIX], ["Continue."] * 6)
    ),
    "a story that goes on": talk(
        "Tell a story.", *weave([f"Then {n} came to the gate." for n in NAMES], ["Continue."] * 6)
    ),
    "a dictated list": talk("Take a list.", *weave(["I'll add that to the list."] * 6, NAMES[:6])),
    "asked to ping until it is up": history("Ping it until it is up.", *[("ping", {}, "Error: unreachable")] * 6),
    "asked to say it again": talk("The code?", *["It is four, four, one.", "Say it again."] * 4),
}
