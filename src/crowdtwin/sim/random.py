"""Counter-based random numbers: a hash of a person's seed and the step, whatever the order of work."""

import math

from crowdtwin.sim.jit import f32, scalar

_MASK = 0xFFFFFFFF


@scalar
def mix(seed: int, value: int) -> int:
    """Fold `value` into a 31-bit seed, with the finaliser of MurmurHash3."""
    bits = (seed * 0x01000193 + value * 0x61C88647 + 1) & _MASK
    bits = ((bits ^ (bits >> 16)) * 0x85EBCA6B) & _MASK
    bits = ((bits ^ (bits >> 13)) * 0xC2B2AE35) & _MASK
    return (bits ^ (bits >> 16)) >> 1


@scalar
def uniform(seed: int, step: int, stream: int) -> float:
    """A number in (0, 1). Each use in the project takes a `stream` of its own."""
    return (f32(mix(mix(seed, stream), step) >> 8) + f32(0.5)) * f32(2.0**-23)


@scalar
def normal(seed: int, step: int, stream: int) -> float:
    """A standard normal number (Box and Muller)."""
    radius = math.sqrt(f32(-2) * math.log(uniform(seed, step, stream)))
    return radius * math.cos(f32(math.tau) * uniform(mix(seed, stream), step, stream))
