"""A reader for each file format. `dispatch` picks one."""
