"""Help for plugin authors: a package to start from, and checks of a method's behaviour."""
