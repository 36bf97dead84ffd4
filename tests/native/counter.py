"""The smallest model that needs compiling."""

import retick as rt


@rt.component
class Counter:
    value: rt.real = 1.0


def count(step=2.0, *, backend="native", isa=None):
    """Return 1 + step * step, and the back end that worked it out."""

    @rt.system
    def advance(counter: rt.Mut[Counter]) -> None:
        counter.value += counter.value * step * step

    with rt.Engine(rt.Config(math="fp32_pinned"), backend=backend, isa=isa) as engine:
        engine.world.add_system(advance)
        engine.world.spawn(1, Counter())
        engine.step()
        return engine.world.read(Counter).value[0], engine.backend
