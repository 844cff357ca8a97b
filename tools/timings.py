"""Time the runs that stand beside Tandem on one thread of this processor. Times already taken on it are kept."""

import os
from typing import Any

import pandas as pd
import torch

from esa.plumbing.csvfile import write_csv
from esa.runs import store
from esa.runs.provenance import provenance
from esa.runs.train import make_run
from esa_book.exhibits.tandem import TIMINGS_FILE, read_timings
from esa_book.studies import tandem


def hardware(made_with: dict[str, Any]) -> str:
    names = "processor", "generation", "device", "instructions", "bfloat16", "threads"
    return ", ".join(f"{name} {made_with.get(name)}" for name in names)


def main() -> None:
    here = hardware(provenance(torch.device("cpu")))
    earlier = read_timings().reset_index().to_dict("records") if TIMINGS_FILE.exists() else []
    wanted = [run for runs in tandem.contenders(store.stored).values() for run in runs if run.experiment.seed == 1]
    rows = [row for row in earlier if row["hardware"] == here and row["key"] in {run.key for run in wanted}]
    for stored in wanted:
        if stored.key not in {row["key"] for row in rows}:
            timed = stored if hardware(stored.made_with) == here else make_run(stored.experiment)
            rows.append(
                {
                    "run": str(stored.experiment),
                    "key": stored.key,
                    "hardware": here,
                    "core_minutes": round(timed.processor_seconds / 60, 1),
                    "accuracy": timed.accuracy,
                    "stored_accuracy": stored.accuracy,
                }
            )
            print(f"{timed}, in {rows[-1]['core_minutes']} core-minutes", flush=True)
            write_csv(pd.DataFrame(rows), TIMINGS_FILE)


if __name__ == "__main__":
    os.environ["ESA_DEVICE"] = "cpu"
    torch.set_num_threads(1)
    main()
