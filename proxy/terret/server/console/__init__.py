"""The console: the page in `static/`, and the queries behind it. They block, run in threads, and are not public."""
