"""The default belief: a hierarchical model of every user's feedback, with crossed random effects.

Eq. 3 is linear in the expected feedback of the (context, action) pairs, so the model gives all
candidates' metrics one joint posterior. The book's chapter on the model has the equations.
"""
