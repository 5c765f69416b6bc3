"""Wherever pandas happens to be installed, pyarrow loads it on first use: half a second, for nothing."""

import sys


class _WithoutPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("This process does without pandas.", name=name)


def do_without_pandas() -> None:
    """For our own processes, but no Dask client: that compares its packages with the cluster's."""
    sys.meta_path.insert(0, _WithoutPandas())
