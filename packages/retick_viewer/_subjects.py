"""Chooses how an engine is drawn."""

from retick import Engine
from retick_viewer._shapes import Subject
from retick_viewer._world import WorldSubject


def subject_of(engine: Engine) -> Subject:
    return WorldSubject(engine)
