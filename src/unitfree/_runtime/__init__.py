"""Process resources: threads, memory limits and the floating-point environment. No mathematics is here.

threads, cgroups   the thread count and the shared pool; the limits of a container
memory, workspace  the size limit of a result; each thread's cache of small workspaces
floating_point     restores gradual underflow
recording          records calls, so that a small batch can repeat them
placement          runs a Dask task on the worker that holds its input
progress           the optional progress bar
"""
