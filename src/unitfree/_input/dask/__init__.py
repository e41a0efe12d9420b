"""Dask collections as row blocks of tables. This package contains none of the mathematics.

dispatch   the decorator that lets a method accept a collection; it imports Dask only when it receives one
blocks     the task graphs that map a function over row blocks, or reduce them
graphs     keeps rows paired with their targets through shuffles and partition fusion
dtypes     the declared dtypes of a lazily imputed table
rows       fetches rows by their positions
results    converts a lazy result to a Dask frame
"""
