from benchkit.registry.discovery import has_plain_classes  # noqa: F401
from benchkit.registry.discovery import runs_in as belongs  # noqa: F401


def resolve_names(names, built_in, registry):
    return registry.resolve_scenarios(names, built_in)


def list_kin(name, info, built_in, registry):
    return registry.list_compatible(name, info, built_in)


def list_homes(method, built_in, registry):
    return registry.list_method_scenarios(method, built_in)
