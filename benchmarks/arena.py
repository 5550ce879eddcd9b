"""trustkit beside its peers, on real cases and on simulations, in one run.

python -m benchmarks.arena [SUBJECT | SUBJECT.STUDY] ...

A subject is a module benchmarks/SUBJECT/studies.py. Its `STUDIES` lists functions that take
no argument and return a table, and whose docstrings say what the table holds.
"""

import argparse
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

SUBJECTS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/studies.py"))


def chosen_studies(choice):
    subject, _, name = choice.partition(".")
    if subject not in SUBJECTS:
        raise SystemExit(f"There is no subject {subject!r}. Choose from {SUBJECTS}.")
    studies = {s.__name__: s for s in import_module(f"benchmarks.{subject}.studies").STUDIES}
    if name and name not in studies:
        raise SystemExit(f"{subject} has no study {name!r}. Choose from {list(studies)}.")
    return [studies[name]] if name else list(studies.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("choices", nargs="*", default=SUBJECTS, help=", ".join(SUBJECTS))
    for study in [s for choice in parser.parse_args().choices for s in chosen_studies(choice)]:
        try:
            with threadpool_limits(1):
                table = study().to_string()
        except (ModuleNotFoundError, FileNotFoundError) as error:  # some need peers or data
            table = f"Not run: {error}"
        print(study.__doc__, table, sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
