"""Times paperbot beside its peers, and prints the ratios. Run it on a quiet machine.

    make bench PRICES=FOLDER [ROWS="backtest daily"]

FOLDER holds SYMBOL.csv or SYMBOL.csv.gz for about 100 US stocks, from 2000 to 2022, in Yahoo's columns.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks import backtesting, daily, scaling
from bot.cli.output import print_table

ROWS = ("backtest", "daily", "scaling", "training", "tuning")

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--prices", type=Path, required=True, metavar="FOLDER")
parser.add_argument("--peers", required=True, metavar="PYTHON", help="has benchmarks/peers/requirements.txt")
parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; default: all")
options = parser.parse_args()
prices = options.prices.resolve()
if not any(prices.glob("*.csv*")) or set(options.rows) - set(ROWS):
    parser.error(f"give a folder of prices, and rows from {', '.join(ROWS)}")

for name in options.rows or ROWS:
    print(f"\n{name}", flush=True)
    if name == "backtest":
        print_table(backtesting.compare(prices, options.peers))
    elif name == "daily":
        print_table(daily.compare(prices))
    elif name == "scaling":
        print_table(scaling.compare(prices))
    else:
        peers = ["--peers", options.peers] if name == "training" else []
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", "--prices", prices, *peers], check=True)
