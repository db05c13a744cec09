"""The mathematics, on arrays alone. docs/algorithm.md gives the equations and the notation.

Shapes are written as (units, times, effects). A unit is one integral over the random effects, and
`order` is how many derivatives are wanted: 0, 1 or 2.
"""
