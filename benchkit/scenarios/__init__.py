"""The built-in scenarios, which turn a data set into trials."""

from benchkit import hookimpl
from benchkit.scenarios.continual import Continual
from benchkit.scenarios.domains import Domains
from benchkit.scenarios.episodes import Episodes
from benchkit.scenarios.holdout import Holdout
from benchkit.scenarios.incremental import Incremental
from benchkit.scenarios.mteb import MTEB
from benchkit.scenarios.multitask import Multitask
from benchkit.scenarios.novel_task import NovelTask


@hookimpl
def benchkit_scenarios() -> list[type]:
    return [Incremental, Multitask, NovelTask, Holdout, Continual, Episodes, Domains, MTEB]
