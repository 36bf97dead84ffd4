"""Chooses how an engine is drawn."""

from retick import Engine
from retick_runner._colony_columns import colony_of
from retick_viewer._colony import ColonySubject
from retick_viewer._shapes import Subject
from retick_viewer._world import WorldSubject


def subject_of(engine: Engine) -> Subject:
    colony = colony_of(engine)
    return WorldSubject(engine) if colony is None else ColonySubject(colony)
