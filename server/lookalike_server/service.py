"""The service of one collection, which gRPC, HTTP and ``import lookalike`` all call."""

import logging
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from lookalike.v1 import collage_pb2, mask_pb2, picture_pb2, search_pb2
from lookalike_core.errors import LookalikeError
from lookalike_server.calls.copies import CopyCalls
from lookalike_server.calls.evaluation import EvaluationCalls
from lookalike_server.calls.pictures import PictureCalls
from lookalike_server.calls.records import RecordCalls
from lookalike_server.calls.searches import SearchCalls
from lookalike_server.calls.syncing import SyncCalls
from lookalike_server.calls.tuning import TuningCalls
from lookalike_vision.encoding import encode


class Service(SearchCalls, CopyCalls, EvaluationCalls, PictureCalls, RecordCalls, SyncCalls, TuningCalls):
    """Has a method for each RPC of ``service.proto``, which takes and returns that RPC's messages."""

    def method(self, rpc: str) -> Callable[[Any], Any]:
        """The method for an RPC's name, such as ``BatchSearch``."""
        found: Callable[[Any], Any] = getattr(self, method_name(rpc))
        return found

    def warm_up(self) -> None:
        """Load the search index, the networks and the layout solver, so that no caller waits for them."""
        image = encode(np.zeros((64, 64, 3), np.uint8), "png")
        sent = picture_pb2.Source(image=image)
        try:
            self.mask(mask_pb2.MaskRequest(source=sent))
            canvas = collage_pb2.CollageOptions(width=64, height=64)
            self.collage(collage_pb2.CollageRequest(sources=[sent] * 3, options=canvas))
            settings = self.collection.settings
            if not settings.default_weights.keys() & settings.caller_features and settings.specs:
                self.search(search_pb2.SearchRequest(examples=[search_pb2.Example(image=image)]))
        except LookalikeError as error:
            logging.getLogger(__name__).warning("%s", error)


@cache
def method_name(rpc: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", rpc).lower()
