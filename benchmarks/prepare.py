"""Time `prepare` on a generated graph in four text layouts, beside pyarrow's bare streaming parse of the CSV.

    python benchmarks/prepare.py WORK                  100 M ratings; needs 15 GB of disk
    python benchmarks/prepare.py WORK --users 48000    a tenth of that

Every layout holds the same users, items, ratings and dates.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from measure import GAEDIST, generated, measure, show

LAYOUTS = ("numbers.csv", "strings.csv", "netflix-files", "netflix-combined")
COMBINED_FILES = 4
FIRST_DAY, DAYS = 10_900, 2_240  # the Prize's dates, since 1970
BARE_PARSE = """
import json, sys, time, pyarrow.csv
began = time.perf_counter()
rows = sum(len(batch) for batch in pyarrow.csv.open_csv(sys.argv[1]))
print(json.dumps({"rows": rows, "seconds": time.perf_counter() - began}))
"""


def with_dates(rows: pa.Table) -> pa.Table:
    days = (rows["user"].to_numpy() * np.int64(7919) + rows["item"].to_numpy()) % DAYS + FIRST_DAY
    return rows.append_column("date", pa.array(days.astype(np.int32), pa.date32()))


def as_lines(rows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    arrow_csv.write_csv(rows, sink, arrow_csv.WriteOptions(include_header=False, quoting_style="none"))
    return sink.getvalue()


def write_tables(ratings: Path, folder: Path) -> None:
    with (folder / "numbers.csv").open("wb") as numbers, (folder / "strings.csv").open("wb") as strings:
        for file in (numbers, strings):
            file.write(b"user,item,rating,date\n")
        for batch in pq.ParquetFile(ratings).iter_batches(2**20):
            rows = with_dates(pa.table(batch))
            numbers.write(as_lines(rows))
            for at, prefix in enumerate(("user-", "item-")):
                ids = pc.binary_join_element_wise(prefix, rows[at].cast(pa.string()), "")
                rows = rows.set_column(at, rows.column_names[at], ids)
            strings.write(as_lines(rows))


def write_netflix(ratings: Path, folder: Path) -> None:
    for layout in ("netflix-files", "netflix-combined"):
        (folder / layout).mkdir(exist_ok=True)
    items = pc.max(pq.read_table(ratings, columns=["item"])["item"]).as_py() + 1
    for part, movies in enumerate(np.array_split(np.arange(items), COMBINED_FILES), 1):
        rows = pq.read_table(ratings, filters=[("item", ">=", movies[0]), ("item", "<=", movies[-1])])
        rows = with_dates(rows.sort_by("item")).combine_chunks()
        starts = np.searchsorted(rows["item"].to_numpy(), [*movies, items])
        with (folder / f"netflix-combined/combined_data_{part}.txt").open("wb") as combined:
            for movie, start, stop in zip(movies, starts, starts[1:], strict=False):
                if start < stop:
                    block = b"%d:\n" % movie + as_lines(rows[start:stop].drop_columns("item"))
                    combined.write(block)
                    (folder / f"netflix-files/mv_{movie:07}.txt").write_bytes(block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--users", type=int, default=480_189)
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    args = parser.parse_args()
    folder = generated(args.work / f"{args.users}-users", "--users", args.users)
    if not (folder / "layouts-done").exists():
        write_tables(folder / "train.parquet", folder)
        write_netflix(folder / "train.parquet", folder)
        (folder / "layouts-done").touch()

    # The better of two, so that the file is in the system's cache.
    bare = min(measure(sys.executable, "-c", BARE_PARSE, folder / "numbers.csv")["seconds"] for _ in range(2))
    show(layout="pyarrow on numbers.csv", seconds=bare)
    for layout in args.layouts:
        with TemporaryDirectory(dir=args.work) as out:
            prepared = measure(*GAEDIST, "prepare", folder / layout, "--out", f"{out}/graph", "--json")
        seconds, gib = prepared["wall_seconds"], prepared["peak_gib"]
        show(layout=layout, edges=prepared["edges"], seconds=seconds, times_pyarrow=seconds / bare, gib=gib)


if __name__ == "__main__":
    main()
