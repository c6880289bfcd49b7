"""The dimming of each band by the Milky Way's dust."""

__all__ = ["EXTINCTION"]

# A / E(B-V) for R_V = 3.1. VIS spans r, i and z.
EXTINCTION = {"u": 4.24, "g": 3.30, "r": 2.31, "i": 1.71, "z": 1.29, "y": 1.06}
EXTINCTION |= {"vis": 1.9, "j": 0.64, "h": 0.42}
