"""The user's tables: normalised, validated and converted to arrays.

Terms and shapes, throughout the library:

============  ===============================================================================
candidate     A model M that could be deployed. There are N, indexed in the order of their ids.
context       A user or a segment x. There are C, also ordered by id; their weights are p(x).
action        What a candidate decides, a. There are A.
pair          A (context, action).
feedback      One user's outcome, m. Inside the library, higher is always better.
metric        A candidate's expected feedback, v(M): Eq. 3 of the paper.
policy group  Equivalent candidates: those with identical decisions.
trial         One deployment.
cell          The users of one trial, or of the historical log, in one period.
fidelity      The index of a cell size, from the smallest. There are L.
============  ===============================================================================
"""
