"""The schemes. Each is a function ``(rows, rng, *, options) -> Design``.

A scheme's keyword parameters are the options that it accepts; any other is refused.
"""

from collections.abc import Callable

from stcv.folds.design import Design
from stcv.folds.schemes.blocked import lblo, lblto, lbto
from stcv.folds.schemes.forward import forward
from stcv.folds.schemes.knndm import knndm
from stcv.folds.schemes.matched import matched
from stcv.folds.schemes.nndm import nndm
from stcv.folds.schemes.simple import lolo, lolto, loto, predefined, random

SCHEMES: dict[str, Callable[..., Design]] = {
    scheme.__name__: scheme
    for scheme in (
        random,
        lolo,
        loto,
        lolto,
        lblo,
        lbto,
        lblto,
        forward,
        nndm,
        knndm,
        matched,
        predefined,
    )
}
