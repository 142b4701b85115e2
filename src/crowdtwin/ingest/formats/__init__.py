"""One module for each sensor format, named after it. A new one needs no entry anywhere else.

Each has `read(payload)`, a pure function that yields readings, and `POSITIONS`, the unit of its positions.
It declares only the fields that it needs, so faces, names, embeddings and crops are never decoded.
It yields `Heartbeat` or `Ignored` for a known message that says nothing of people, and raises ValueError
for one that it does not understand. A message for which it yields nothing is rejected too.
"""
