"""The properties of an implementation, their runner and the shrinker.

runner, pytest_helper, report               run the `properties`, and collect their failures
implementation, limits                      the code under test, and the sizes that it accepts
cases, transformation                       one input of a property, and its change of units or order
small_cases, large_cases, covering_design   generate the cases
value_assertions, search_assertions,        the assertions, which are built on `comparison`
state_assertions
shrinking                                   reduces a failing case
"""
