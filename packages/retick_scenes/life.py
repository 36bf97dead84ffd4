"""Conway's Game of Life, from a random start on a board that wraps."""

import retick as rt


@rt.resource
class Cell:
    alive: bool = False


@rt.resource
class Census:
    alive: rt.i32 = 0


@rt.system
def live(cell: rt.Site[Cell], board: rt.Grid[Cell], census: rt.Total[Census]) -> None:
    # The board shows the last generation, whatever other cells have written in this one.
    around = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if dx != 0 or dy != 0:
                around += rt.i32(board[cell.x + dx, cell.y + dy].alive)
    cell.alive = around == 3 or (around == 2 and cell.alive)
    census.alive.add(rt.i32(cell.alive))


def build(context: rt.Context) -> rt.Engine:
    shape = context.parameter("width", 128, lowest=1), context.parameter("height", 128, lowest=1)
    density = context.parameter("density", 0.3, lowest=0, highest=1)

    engine = context.engine()
    world = engine.world
    world.add_grid(Cell, shape=shape, edges="wrap")
    world.add_system(live)
    world.write(Cell, alive=context.generator.random(shape) < density)
    engine.measure(Census)
    return engine
