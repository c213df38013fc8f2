"""An empty store of each kind that is at hand."""

import os
import uuid
from contextlib import contextmanager

POSTGRES = os.environ.get("TERRET_TEST_POSTGRES")
KINDS = ["sqlite", "postgresql"] if POSTGRES else ["sqlite"]


@contextmanager
def scratch_store(kind, folder):
    """Gives its URL."""
    if kind == "sqlite":
        yield f"sqlite:///{folder}/store/terret.db"
        return
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {schema}")
        yield f"{POSTGRES}?options=-csearch_path%3D{schema}&application_name={schema}"
        admin.execute(f"DROP SCHEMA {schema} CASCADE")
