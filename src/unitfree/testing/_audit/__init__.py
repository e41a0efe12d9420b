"""Audit a model: present the same data in another form, and test whether its outputs change.

    tables        the user's arrays and frames, with the edits that the trials need
    answers       a model's outputs, and their comparison within a tolerance
    models        one calling convention for estimators and functions
    experiment    a model with its data; the transformations of the data and the controls
    trials        which transformations each check applies
    runner        runs the trials, and attributes each difference to a cause
    report        the public result

A difference is attributed to a check only after the controls have excluded state, ties, the solver's
tolerance and the amplification of rounding errors.
"""
