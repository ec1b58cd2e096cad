"""Users' data: a reader per format makes a `Table`, and `assemble` turns that into `Data`."""
