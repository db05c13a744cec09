"""python -m validation [ROW ...]: writes each row's rates to output/validation/ and prints them."""

import argparse
from pathlib import Path

from joblib import cpu_count

from jmreport.cli.progress import progress_bars
from jmreport.parallel import Workers
from validation.rows import ROWS
from validation.study import warp_speed, whole_runs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all)")
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=cpu_count())
    parser.add_argument("--out", type=Path, default=Path("output/validation"))
    parser.add_argument(
        "--replicates",
        type=int,
        help="give each study this many refits of its own, with no pooling",
    )
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    options.out.mkdir(parents=True, exist_ok=True)
    for row in options.rows or ROWS:
        with progress_bars() as progress:
            workers = Workers(options.jobs, progress)
            if options.replicates:
                table = whole_runs(row, options.studies, options.replicates, workers)
            else:
                table = warp_speed(row, options.studies, workers)
        suffix = ".unpooled" if options.replicates else ""
        table.round(4).to_csv(options.out / f"{row}{suffix}.csv", index=False)
        print(f"{row}: {ROWS[row].departure}")
        print(ROWS[row].of_interest(table).round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
