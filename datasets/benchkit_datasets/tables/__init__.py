"""Users' tables and arrays.

A reader in `formats` makes a `Table`. `roles` says what each column is, and `assemble` checks the values
and makes the `Data`. `recipe` records those choices for a saved model, and `reader` replays them on new rows.
"""
