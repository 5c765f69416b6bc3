"""The models that a process used last, by their artifact's key."""

import threading
from collections import OrderedDict

from ridgebeam.modeling.model import Model
from ridgebeam.settings import Settings
from ridgebeam.store.artifacts import load_model
from ridgebeam.store.files import Folder
from ridgebeam.store.schema import Record


class ModelCache:
    def __init__(self, files: Folder, settings: Settings) -> None:
        self._files, self._settings = files, settings
        self._models: OrderedDict[str, Model] = OrderedDict()  # least recently used first
        self._sizes: dict[str, int] = {}
        self._loading = threading.Lock()

    def recall(self, key: str) -> Model | None:
        """Never blocks."""
        try:
            self._models.move_to_end(key)
            return self._models[key]
        except KeyError:
            return None

    def load(self, version: Record) -> Model:
        key = version.artifacts["model"]["key"]
        if model := self.recall(key):
            return model
        with self._loading:  # many requests for a newly promoted version load it once
            model = self.recall(key) or load_model(self._files, version)
            self._models[key], self._sizes[key] = model, version.artifacts["model"]["bytes"]
            while len(self._models) > 1 and self._overfull():
                oldest, _ = self._models.popitem(last=False)
                del self._sizes[oldest]
        return model

    def _overfull(self) -> bool:
        limits = self._settings
        return len(self._sizes) > limits.cache_models or sum(self._sizes.values()) > limits.cache_bytes
