"""Prints the steps per second of one DBOS workflow on SQLite in WAL mode: dbos_chain.py FILE STEPS."""

import sqlite3
import sys
import time

try:
    from dbos import DBOS
except ImportError:
    print("missing")
    sys.exit()

file, steps = sys.argv[1], int(sys.argv[2])
sqlite3.connect(file).execute("PRAGMA journal_mode = WAL").connection.close()
DBOS(config={"name": "chain", "system_database_url": f"sqlite:///{file}", "log_level": "ERROR"})


@DBOS.step()
def increment(number):
    return number + 1


@DBOS.workflow()
def chain(length):
    number = 0
    for _ in range(length):
        number = increment(number)
    return number


DBOS.launch()
chain(20)
start = time.perf_counter()
assert chain(steps) == steps
print(steps / (time.perf_counter() - start))
DBOS.destroy()
