"""Where a command puts the picture that it draws for each file."""

from collections import Counter
from pathlib import Path


def picture_paths(files: list[Path], folder: Path) -> dict[Path, Path]:
    """NAME.png for each file, numbered where that would overwrite another picture of this run.

    Where the files themselves lie, nothing is overwritten: it could be an original.
    """
    folder.mkdir(parents=True, exist_ok=True)
    taken = {file.resolve() for file in files}
    if folder.resolve() in {file.parent.resolve() for file in files}:
        taken.update(file.resolve() for file in folder.iterdir())
    repeats: Counter[str] = Counter()
    paths = {}
    for file in files:
        path = folder / f"{file.stem}.png"
        while path.resolve() in taken:
            repeats[file.stem] += 1
            path = folder / f"{file.stem}-{repeats[file.stem] + 1}.png"
        taken.add(path.resolve())
        paths[file] = path
    return paths
