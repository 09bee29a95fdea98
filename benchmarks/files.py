"""Reading LIBSVM text, and the command line from file to accuracy.

python benchmarks/files.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import data
from harness import Verdicts, best_time, isolated, print_setting
from results import Table

FLAGS = "-c 1 -g 0.05 -m 2000 -q"
LIBSVM_JOB = f"""
from libsvm.svmutil import *
svm_save_model("theirs", svm_train(*svm_read_problem("a9a"), "{FLAGS}"))
svm_predict(*svm_read_problem("a9a.t"), svm_load_model("theirs"))
"""


def parse(engine, path):
    if engine == "ksparse":
        from ksparse.io import load_svmlight as load
    else:
        from sklearn.datasets import load_svmlight_file as load
    return best_time(lambda: load(path))[0]


def command_line(folder, *commands):
    """Seconds for the commands, and what the last one prints."""

    def run():
        return [
            subprocess.check_output([sys.executable, *command], cwd=folder, text=True)
            for command in commands
        ]

    seconds, printed = best_time(run)
    return seconds, printed[-1].strip()


def main(folder):
    from ksparse.io import dump_svmlight

    for name in ("news20", "a9a", "a9a.t"):
        (folder / name).write_bytes(data.text_of(name))
    dump_svmlight(*data.news20(), folder / "news20 as tf-idf, 17 digits")
    print_setting("libsvm-official", "scikit-learn")
    table = Table("files", "Job", "ksparse, s", "Peer, s", "Ratio")
    ratios = []
    for name in ("news20", "a9a", "news20 as tf-idf, 17 digits"):
        ours, theirs = (
            isolated(parse, e, str(folder / name)) for e in ("ksparse", "sklearn")
        )
        ratios.append(theirs / ours)
        table.add(f"Read {name} (scikit-learn)", ours, theirs, ratios[-1])
    ours, our_accuracy = command_line(
        folder,
        f"-m ksparse train {FLAGS} a9a ours".split(),
        ["-m", "ksparse", "predict", "a9a.t", "ours", "out"],
    )
    theirs, their_accuracy = command_line(folder, ["-c", LIBSVM_JOB])
    table.add("Train on a9a, predict a9a.t (LIBSVM)", ours, theirs, theirs / ours)
    print(f"\nksparse: {our_accuracy}\nLIBSVM:  {their_accuracy}")
    verdicts = Verdicts()
    verdicts.at_least("reading, worst ratio", min(ratios), 5)
    verdicts.at_least("command line", theirs / ours, 10)
    verdicts.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
